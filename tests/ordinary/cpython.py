"""Runs modules of CPython's regression tests, and prints "TEST OUTCOME" for each test, sorted by name.

Why a test did not pass goes to stderr.
"""
import os
import signal
import sys
import unittest
from test import support


class Outcomes(unittest.TestResult):
    def __init__(self):
        super().__init__()
        self.by_test = {}

    def note(self, test, outcome, why=None):
        self.by_test[test.id().split(" ")[0].removeprefix("test.")] = outcome
        if why:
            print(test.id(), outcome, why, file=sys.__stderr__)

    def addSuccess(self, test):
        self.note(test, "passed")

    def addSkip(self, test, reason):
        self.note(test, "skipped", reason)

    def addFailure(self, test, err):
        self.note(test, "failed", repr(err[1]))

    addError = addFailure

    def addSubTest(self, test, subtest, err):
        if err:
            self.addFailure(test, err)


# A shell's background job starts with these ignored.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)

# No test may use the network, and none may write among the outcomes.
support.use_resources = []
support.verbose = 0
report = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)

outcomes = Outcomes()
unittest.defaultTestLoader.loadTestsFromNames("test." + name for name in sys.argv[1:]).run(outcomes)
report.writelines(f"{test} {outcome}\n" for test, outcome in sorted(outcomes.by_test.items()))
report.close()

# A test that failed may have left a thread waiting.
os._exit(0)
