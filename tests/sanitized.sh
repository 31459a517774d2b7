#!/usr/bin/env bash
# Builds the programs under ASan and UBSan, runs the behaviour tests on them, and prints TAP. A report from any
# process is a failure, whatever became of its test. A test that cannot work so is tagged "no-asan", and one that
# takes long to run the same code many times "bulk".
#   sanitized.sh [FILE...]
set -uo pipefail

self=$(realpath "$0")
cd "$(dirname "$self")/.." || exit
export RUNCAGE_TEST_BUILD=build/asan TEST_HOST_SECONDS=${TEST_HOST_SECONDS:-1500}

# tests/instrumented/reports.c has the other end.
reports=/run/sanitizer-reports
clear_reports() { install -m 666 /dev/null $reports && truncate -s 1M $reports; }

# The api program's coroutines make ASan print a notice, which is no finding.
read_reports() { tail -c +9 $reports | tr -d '\0' | sed "/WARNING: ASan doesn't fully support makecontext/d"; }

# The runtime runs from a mount that has no name, so a frame's file may not say which program it was.
explain_reports() {
    local line program
    read_reports | grep -av '^  0x\|^=>0x\|^  [A-Z]' | head -n 200 | while IFS= read -r line; do
        if [[ $line =~ ^(\ +#[0-9]+)\ .*\(([^\(]*)\+(0x[0-9a-f]+)\) ]]; then
            program=${BASH_REMATCH[2]}
            [[ -f $program ]] || program=$RUNCAGE_TEST_BUILD/runcage
            line="${BASH_REMATCH[1]} $(llvm-symbolizer --pretty-print --obj "$program" "${BASH_REMATCH[3]}" </dev/null | head -n 1)"
        fi
        echo "# $line"
    done
}

check_canaries() {
    local fault status=0
    for fault in overrun underrun spare-room overflow; do
        clear_reports
        $RUNCAGE_TEST_BUILD/canary $fault
        read_reports | grep -ac 'ERROR: AddressSanitizer\|runtime error' >/dev/null || { status=1 && printf 'not '; }
        echo "ok - a deliberate $fault is reported from a process with no descriptor and no file system"
    done
    return $status
}

run_files() {
    local status=0
    clear_reports
    BATS_TEST_TIMEOUT=120 bats --tap --print-output-on-failure --filter-tags '!no-asan,!bulk' "$@" || status=1
    [[ -z $(read_reports) ]] || { status=1 && printf 'not '; }
    echo "ok - no sanitizer reported anything during" "${@##*/}"
    explain_reports
    return $status
}

case ${1:-} in
--canaries) tests/guard.sh && check_canaries; exit ;;
--inside) tests/guard.sh && run_files "${@:2}"; exit ;;
esac

make --no-print-directory -s sanitized-programs >&2 || exit
files=("$@")
# For their cost, these three run only when they are named.
((${#files[@]} > 0)) || mapfile -t files < <(printf '%s\n' tests/*.bats | grep -vE '/(check|crash|workloads)\.bats')

# Several hosts side by side, so that one works while the others wait.
hosts=3 jobs=() status=0
said=$(mktemp -d)
trap 'rm -rf "$said"' EXIT
tests/host.sh "$self" --canaries </dev/null || status=1
for ((host = 0; host < hosts && host < ${#files[@]}; host++)); do
    share=()
    for ((index = host; index < ${#files[@]}; index += hosts)); do share+=("${files[index]}"); done
    tests/host.sh "$self" --inside "${share[@]}" </dev/null >"$said/$host" 2>&1 &
    jobs+=($!)
done
for job in "${jobs[@]}"; do wait "$job" || status=1; done
cat "$said"/*
exit $status
