#!/usr/bin/env bash
# Tests E2B's API with the unmodified SDKs, and prints TAP.
#   run.sh [NAME...]    runs tests/e2b/NAME.test.mjs, by default all of them, in a test host for each back end
# BACKENDS ("native gvisor") and SDKS ("new old") narrow the run, SKIPPED lists NAMEs to leave out, and ONLY_TESTS is a
# pattern for the tests' names.
set -euo pipefail

self=$(realpath "$0")
here=$(dirname "$self")

if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh" e2b registry
    # The tests wait more than they work, so the back ends run side by side.
    results=$(mktemp -d)
    trap 'rm -r "$results"' EXIT
    for backend in ${BACKENDS:-native gvisor}; do
        "$here/../host.sh" env BACKEND="$backend" SDKS="${SDKS:-}" SKIPPED="${SKIPPED:-}" ONLY_TESTS="${ONLY_TESTS:-}" \
            "$self" "$@" &>"$results/$backend" &
        hosts+=($!)
    done
    status=0
    for host in "${hosts[@]}"; do wait "$host" || status=1; done
    cat "$results"/*
    exit $status
fi

exec "$here/node.sh" --test-reporter=tap --test-force-exit ${ONLY_TESTS:+--test-name-pattern="$ONLY_TESTS"} main.mjs "$@"
