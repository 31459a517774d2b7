"""Reads `llvm-cov export`. Fails unless enough lines were reached, and every rule of `enforce`."""
import bisect
import collections
import json
import pathlib
import re
import sys

LEAST_PERCENT = 85
# A call that decides or refuses, and not the function's own definition.
RULE = re.compile(r"\b(?:decide|decide_limit|refuse)\(e,|\bfail\(err,")


def show_lines(files):
    reached, lines = collections.Counter(), collections.Counter()
    for path, file in files.items():
        for folder in (str(path.parent), "all"):
            reached[folder] += file["summary"]["lines"]["covered"]
            lines[folder] += file["summary"]["lines"]["count"]
    for folder in sorted(lines, key=lambda name: (name == "all", name)):
        print(f"{folder:34}{reached[folder]:6} of {lines[folder]:5} lines {100 * reached[folder] / lines[folder]:6.1f}%")
    return 100 * reached["all"] / lines["all"]


def rules_in(path, segments):
    """Each rule's place, and how often it was reached. A segment gives the count from its place on."""
    places = [segment[:2] for segment in segments]
    for number, line in enumerate(path.read_text().splitlines(), 1):
        for call in RULE.finditer(line):
            before = bisect.bisect_right(places, [number, call.start() + 1])
            yield f"{path}:{number}", segments[before - 1][2] if before else 0


def main():
    files = {pathlib.Path(file["filename"]).resolve().relative_to(pathlib.Path.cwd()): file
             for file in json.load(sys.stdin)["data"][0]["files"]}
    percent = show_lines(files)
    rules = [rule for path in sorted(pathlib.Path("spec/enforce").glob("*.c"))
             for rule in rules_in(path, files[path]["segments"])]
    missed = [place for place, count in rules if count == 0]
    print(f"{len(rules) - len(missed)} of {len(rules)} rules of enforce were reached")
    for place in missed:
        print(f"FAILED: no test reaches the rule at {place}")
    if percent < LEAST_PERCENT:
        print(f"FAILED: fewer than {LEAST_PERCENT}% of the lines were reached")
    return bool(missed or not rules or percent < LEAST_PERCENT)


sys.exit(main())
