#!/usr/bin/env bash
# Runs the named suites (the suite_ functions below), and ends with one line that counts them.
# Each "+" begins a lane, which runs beside the first and is shown after it.
# Each leaves its TAP in build/results, and `run.sh total` counts all that is there.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/.."
mkdir -p build/results
export TEST_HOST_SECONDS=${TEST_HOST_SECONDS:-1500}

suite_unit() {
    CMOCKA_MESSAGE_OUTPUT=TAP build/unit && CMOCKA_MESSAGE_OUTPUT=TAP build/unit-sanitized
}

in_one_host() { tests/host.sh env BATS_TEST_TIMEOUT=120 bats --tap --timing --print-output-on-failure "$@"; }

# The quick tests are dealt out so that their three hosts take about equally long.
with_servers=(tests/{credentials,egress,gateway-supervisor,host-base,machine,mcp,network,serve}.bats tests/engines)
with_storage=(tests/{artifacts,audit*,changes,check,delivery,guard,image-*,keys,publish,sandbox*,snapshots,workspace}.bats)

suite_behaviour() {
    local file files=()
    for file in tests/*.bats; do [[ " ${with_servers[*]} ${with_storage[*]} " == *" $file "* ]] || files+=("$file"); done
    in_one_host "${files[@]}"
}

suite_servers() {
    in_one_host "${with_servers[@]}"
}

suite_storage() {
    in_one_host "${with_storage[@]}"
}

suite_compat() {
    tests/peers.sh && tests/host.sh env BATS_TEST_TIMEOUT=300 bats --tap --timing --print-output-on-failure tests/compat
}

# These install things and start daemons, so each file gets a host of its own.
each_in_own_host() {
    local file status=0
    for file; do
        tests/host.sh env BATS_TEST_TIMEOUT=600 bats --tap --timing --print-output-on-failure "$file" || status=1
    done
    return $status
}

suite_ordinary() {
    local bats=(env BATS_TEST_TIMEOUT=600 bats --tap --timing --print-output-on-failure) status=0
    tests/host.sh "${bats[@]}" tests/ordinary || status=1
    tests/host.sh env BACKEND=gvisor "${bats[@]}" --filter-tags '!native' tests/ordinary || status=1
    return $status
}

suite_engines() {
    tests/peers.sh runtimes engines kubernetes debian && each_in_own_host tests/engines/slow/*.bats
}

suite_mcp() {
    tests/peers.sh mcp && each_in_own_host tests/service/sdk.bats
}

suite_e2b() {
    local status=0
    tests/e2b/run.sh || status=1
    each_in_own_host tests/e2b/readme.bats || status=1
    return $status
}

suite_e2b-load() {
    LOAD_CLIENTS=100 LOAD_SANDBOXES=200 LOAD_COMMANDS=20000 BACKENDS=native tests/e2b/run.sh load &&
        BIG_FILE_BYTES=$((2 << 30)) ONLY_TESTS="a big file" tests/e2b/run.sh files
}

suite_packaging() {
    tests/peers.sh arm64 && each_in_own_host tests/packaging/*.bats
}

suite_debian() {
    tests/peers.sh debian-tools sudo registry e2b && each_in_own_host tests/debian/*.bats
}

suite_upgrade() {
    tests/peers.sh earlier && in_one_host tests/upgrade
}

suite_gvisor() {
    tests/gvisor.sh
}

suite_microvm() {
    tests/microvm.sh own
}

suite_microvm-shared() {
    tests/microvm.sh shared
}

suite_crash() {
    each_in_own_host tests/crash/*.bats
}

suite_crash-full() {
    CRASH_KILLS=300 CHANGES_ROUNDS=30 each_in_own_host tests/crash/apply.bats tests/changes.bats || return
    CRASH_KILLS=500 each_in_own_host tests/crash/lasting.bats tests/crash/slow/*.bats &&
        CRASH_KILLS=100 each_in_own_host tests/crash/snapshots.bats &&
        tests/host.sh env SNAPSHOT_SEED=2 SNAPSHOT_ROUNDS=200 bats --tap -f "random edits" tests/crash/rewinds.bats
}

suite_images() {
    tests/peers.sh registry && each_in_own_host tests/images/*.bats
}

suite_images-full() {
    tests/peers.sh registry && IMAGE_KILLS=300 in_one_host --filter kills tests/images
}

suite_fuzz() {
    tests/fuzz/replay.sh
}

suite_sanitized() {
    tests/sanitized.sh
}

suite_guest() {
    tests/peers.sh engines kubernetes && tests/guest/boot.sh tests/guest/suite.sh systemd
}

suite_cgroup2() {
    tests/guest/boot.sh tests/guest/suite.sh core
}

suite_cgroup2-gvisor() {
    GUEST_SECONDS=7200 tests/guest/boot.sh tests/guest/suite.sh gvisor
}

suite_cgroup2-e2b() {
    tests/peers.sh e2b && tests/guest/boot.sh tests/guest/suite.sh e2b
}

suite_cgroup2-rest() {
    GUEST_SECONDS=14400 tests/guest/boot.sh tests/guest/suite.sh rest
}

count() {
    awk '/^not ok / {failed++} /^ok .* # (skip|SKIP)/ {skipped++; next} /^ok / {passed++}
        END {printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped; exit failed > 0 || passed == 0}' "$@"
}

if [[ $1 == total ]]; then
    count build/results/*.tap
    exit
fi

run_in_turn() {
    local suite result began
    for suite; do
        result=build/results/$suite.tap began=$SECONDS
        # A suite that dies without naming a failed test has failed all the same, and so has one that skipped everything.
        if ! "suite_$suite" </dev/null 2>&1 | tee "$result" && ! grep -q '^not ok ' "$result"; then
            echo "not ok - the $suite suite did not finish" | tee -a "$result"
        elif ! grep -q '^not ok ' "$result" && ! count "$result" >/dev/null; then
            echo "not ok - the $suite suite passed no test" | tee -a "$result"
        fi
        echo "# the $suite suite took $((SECONDS - began)) s" | tee -a "$result"
    done
}

IFS=+ read -ra lanes <<<"$*"
read -ra suites <<<"${lanes[*]}"
results=()
for suite in "${suites[@]}"; do results+=("build/results/$suite.tap"); done
rm -f "${results[@]}"

for lane in "${lanes[@]:1}"; do
    read -ra beside <<<"$lane"
    run_in_turn "${beside[@]}" >/dev/null &
done
read -ra shown <<<"${lanes[0]}"
run_in_turn "${shown[@]}"
wait
for result in "${results[@]:${#shown[@]}}"; do cat "$result"; done
count "${results[@]}"
