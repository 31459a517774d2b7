#!/usr/bin/env bats
# Standard input, output and error, and what runcage says there when something goes wrong.
# shellcheck disable=SC2016

load helpers

once() { runcage once --rootfs rootfs "$@"; }

# through_slow_pipe COMMAND...: its stdout is a non-blocking pipe, which is not read until it is full.
through_slow_pipe() {
    /usr/bin/python3 -c '
import fcntl, os, select, subprocess, sys, time
ours, theirs = os.pipe()
fcntl.fcntl(theirs, fcntl.F_SETPIPE_SZ, 4096)
os.set_blocking(theirs, False)
child = subprocess.Popen(sys.argv[1:], stdout=theirs)
while select.select([], [theirs], [], 0)[1] and child.poll() is None:
    time.sleep(0.01)
time.sleep(0.1)
os.close(theirs)
sys.stdout.buffer.write(os.fdopen(ours, "rb").read())
sys.exit(child.wait())' "$@"
}

@test "a non-blocking pipe gets all of the output, of --json and of the audit log" {
    through_slow_pipe runcage once --rootfs rootfs -- seq 30000 >out
    cmp out <(seq 30000)
    through_slow_pipe runcage once --rootfs rootfs --json -- seq 30000 >out
    cmp <(jq -j .stdout out) <(seq 30000)
    once -- true
    once -- true
    through_slow_pipe runcage audit list --json >out
    (($(stat -c %s out) > 4096))
    cmp out <(runcage audit list --json)
}

@test "every verb that prints fails if its output cannot be written" {
    args sleep 30
    start_detached c
    for verb in --version --help list 'state c' 'ps c' 'events --stats c' features explain 'audit list' 'audit verify' \
        'once --rootfs rootfs --json -- true'; do
        run -1 sh -c "runcage $verb >/dev/full"
        assert_contains "$output" "no space left on device"
    done
    run -1 sh -c 'runcage list >&-'
    assert_equal "$output" "runcage: write to stdout: bad file descriptor"
}

# assert_cause CONTENT CAUSE
assert_cause() {
    printf %b "$1" >rootfs/bin/job
    chmod +x rootfs/bin/job
    run -126 once -- /bin/job
    assert_contains "$output" "exec /bin/job: "
    assert_contains "$output" "$2"
}

@test "a program that cannot be executed has its cause named" {
    assert_cause '#!/bin/sh\r\necho ran\r\n' "no such file or directory (its #! line ends in a carriage return"
    assert_cause '#! /bin/nosuch -x\n' "no such file or directory (its #! line names /bin/nosuch, which is not in the container)"
    assert_cause '#!/etc/passwd\n' "(its #! line names /etc/passwd, which cannot be executed)"
    assert_cause '\xef\xbb\xbf#!/bin/sh\necho ran\n' "exec format error (it starts with a byte order mark"
    assert_cause '\xff\xfe#\0!\0/\0' "exec format error (it is UTF-16"
    assert_cause 'echo ran\n' "exec format error (it does not start with #!"
    assert_cause '\x7fELF and no more' "exec format error (it is damaged"
    cp /usr/bin/true rootfs/bin/job
    run -126 once -- job
    assert_contains "$output" "no such file or directory (the dynamic loader"
}

@test "a carriage return that reaches env is named before env fails on it" {
    printf '#!/bin/env sh\r\necho ran\r\n' >rootfs/bin/job
    chmod +x rootfs/bin/job
    run -127 once -- job
    assert_contains "${lines[0]}" "runcage: warning: /bin/job: its #! line ends in a carriage return"
    sed -i 's/\r//' rootfs/bin/job
    run -0 once -- job
    assert_equal "$output" ran
}
