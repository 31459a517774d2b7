#!/usr/bin/env bash
# Runs the named suites (unit, behaviour, compat, guest), and ends with one line that counts them.
# Each leaves its TAP in build/results, and `run.sh total` counts all that is there.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/.."
mkdir -p build/results

suite_unit() {
    CMOCKA_MESSAGE_OUTPUT=TAP build/unit && CMOCKA_MESSAGE_OUTPUT=TAP build/unit-sanitized
}

suite_behaviour() {
    tests/host.sh env BATS_TEST_TIMEOUT=120 bats --tap --print-output-on-failure tests/*.bats tests/engines
}

suite_compat() {
    tests/peers.sh && tests/host.sh env BATS_TEST_TIMEOUT=300 bats --tap --print-output-on-failure tests/compat
}

suite_guest() {
    tests/guest/boot.sh
}

count() {
    awk '/^not ok / {failed++} /^ok .* # (skip|SKIP)/ {skipped++; next} /^ok / {passed++}
        END {printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 || passed + skipped == 0}' "$@"
}

if [[ $1 == total ]]; then
    count build/results/*.tap
    exit
fi

results=()
for suite; do
    results+=("build/results/$suite.tap")
    # A suite that dies without naming a failed test has failed all the same.
    if ! "suite_$suite" </dev/null 2>&1 | tee "${results[-1]}" && ! grep -q '^not ok ' "${results[-1]}"; then
        echo "not ok - the $suite suite did not finish" | tee -a "${results[-1]}"
    fi
done
count "${results[@]}"
