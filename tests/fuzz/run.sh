#!/usr/bin/env bash
# run.sh SECONDS [TARGET...]: fuzzes each target in turn for that much CPU time, and prints TAP.
# With 0 it only replays the seeds. What it learns stays in build/fuzz/corpus, and findings go to build/fuzz/found.
set -uo pipefail

cd "$(dirname "$(realpath "$0")")/../.." || exit
seconds=$1
shift
targets=("$@")
((${#targets[@]} > 0)) || mapfile -t targets < <(basename -s .c tests/fuzz/*.c)

TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR UBSAN_OPTIONS=print_stacktrace=1
mkdir -p build/fuzz/found

# Given files and no folder, libFuzzer runs each once, and fails on one that is missing.
replay() {
    local seeds=("tests/fuzz/corpus/$1"/*)
    summary="${#seeds[@]} seeds"
    "build/asan/fuzz-$1" -timeout=60 -artifact_prefix="build/fuzz/found/$1-" "${seeds[@]}"
}

fuzz() {
    mkdir -p "build/fuzz/corpus/$1"
    local TIMEFORMAT='CPU time %U %S'
    time FUZZ_CPU_SECONDS=$seconds "build/asan/fuzz-$1" -timeout=60 -print_final_stats=1 \
        -artifact_prefix="build/fuzz/found/$1-" "build/fuzz/corpus/$1" "tests/fuzz/corpus/$1" || return
    summary=$(awk '/^stat::number_of_executed_units/ {inputs = $2} /^CPU time/ {cpu = $3 + $4}
        END {printf "%d inputs in %.0f s", inputs, cpu}' "$log")
}

try() { if ((seconds > 0)); then fuzz "$1"; else replay "$1"; fi; }

action=fuzz
((seconds > 0)) || action=replay
number=0 status=0
echo "1..${#targets[@]}"
for target in "${targets[@]}"; do
    log=build/fuzz/$target.$action.log
    if try "$target" </dev/null >"$log" 2>&1; then
        echo "ok $((++number)) - $action $target: $summary"
    else
        echo "not ok $((++number)) - $action $target: see $log"
        grep -av '^#[0-9]' "$log" | tail -n 60 | cut -c-2000 | sed 's/^/# /'
        status=1
    fi
done
exit $status
