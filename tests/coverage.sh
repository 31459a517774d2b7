#!/usr/bin/env bash
# Runs the tests on the build that counts, and judges the counts. `make coverage` builds that first.
# The counters are a shared mapping of a file, so a process loses none by pivot, execve, _exit or SIGKILL.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/.."
((EUID == 0)) || exec sudo env "PATH=$PATH:/usr/sbin:/sbin" "$PWD/tests/coverage.sh" "$@"
export RUNCAGE_TEST_BUILD=build/coverage
build=$RUNCAGE_TEST_BUILD
status=0

# Each program makes its file now, so that a test can run it as any user.
begin_counting() {
    local program
    rm -rf $build/counts
    mkdir $build/counts
    for program in $build/runcage "$build"/libexec/runcage/runcage-*; do
        if grep -q __llvm_prf_cnts "$program"; then "$program" </dev/null &>/dev/null || true; fi
    done
    chmod 666 $build/counts/*
}

# The guest's image is the plain build's. Where none can be made, microvm.sh skips.
run_tests() {
    CMOCKA_MESSAGE_OUTPUT=TAP $build/unit || status=1
    tests/run.sh behaviour + servers || status=1
    tests/host.sh env BACKEND=gvisor BATS_TEST_TIMEOUT=300 bats --tap --print-output-on-failure \
        tests/gvisor/backend.bats </dev/null || status=1
    ln -srf build/libexec/runcage/microvm-{kernel,initrd} $build/libexec/runcage/
    tests/microvm.sh own </dev/null || status=1
}

if [[ ${1:-} != --report ]]; then
    begin_counting
    run_tests
fi

# By object and not by program, so that what no program links or no test can watch counts too.
mapfile -t sources < <(find base spec hooks libcontainer-c cmd -name '*.c' | sort)
objects=("${sources[@]/%.c/.o}")
llvm-profdata merge -o $build/counts.profdata $build/counts/*.profraw
view=(-instr-profile "$build/counts.profdata" "$build/runcage" "${objects[@]/#/-object=$build/objects/}")
llvm-cov show "${view[@]}" >$build/lines.txt
llvm-cov export -skip-functions -skip-expansions "${view[@]}" | python3 tests/instrumented/judge_coverage.py || status=1
echo "Each line's count is in $build/lines.txt."
exit $status
