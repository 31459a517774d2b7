#!/usr/bin/env bash
# Tests E2B's API with the unmodified SDKs, and prints TAP.
#   run.sh [NAME...]    runs tests/e2b/NAME.test.mjs, by default all of them, in a test host for each back end
# BACKENDS ("native gvisor") and SDKS ("new old") narrow the run, SKIPPED lists NAMEs to leave out, and ONLY_TESTS is a
# pattern for the tests' names.
set -euo pipefail

self=$(realpath "$0")
here=$(dirname "$self")

if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh" e2b
    status=0
    for backend in ${BACKENDS:-native gvisor}; do
        "$here/../host.sh" env BACKEND="$backend" SDKS="${SDKS:-}" ONLY_TESTS="${ONLY_TESTS:-}" "$self" "$@" || status=1
    done
    exit $status
fi

exec "$here/node.sh" --test-reporter=tap --test-force-exit ${ONLY_TESTS:+--test-name-pattern="$ONLY_TESTS"} main.mjs "$@"
