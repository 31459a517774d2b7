#!/usr/bin/env bash
# Runs the named suites (the suite_ functions below), and ends with one line that counts them.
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

# These install things and start daemons, so each file gets a host of its own.
each_in_own_host() {
    local file status=0
    for file; do
        tests/host.sh env BATS_TEST_TIMEOUT=600 bats --tap --print-output-on-failure "$file" || status=1
    done
    return $status
}

suite_engines() {
    tests/peers.sh engines kubernetes && each_in_own_host tests/engines/slow/*.bats
}

suite_mcp() {
    tests/peers.sh mcp && each_in_own_host tests/service/sdk.bats
}

suite_packaging() {
    tests/peers.sh arm64 && each_in_own_host tests/packaging/*.bats
}

suite_gvisor() {
    tests/gvisor.sh
}

suite_guest() {
    tests/peers.sh engines kubernetes && tests/guest/boot.sh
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
