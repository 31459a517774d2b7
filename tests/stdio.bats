#!/usr/bin/env bats
# Standard input, output and error, and what runcage says there when something goes wrong.
# shellcheck disable=SC2016,SC2030,SC2031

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
    run -1 sh -c 'runcage mcp >/dev/full' <<<'{"jsonrpc": "2.0", "id": 1, "method": "ping"}'
    assert_contains "$output" "no space left on device"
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

sha() { printf %b "$1" | sha256sum | cut -d' ' -f1; }
losses() { receipt '.incomplete | map("\(.subject): \(.reason)") | join("; ")'; }

# script_on_cue SCRIPT: it says "up" on stderr, and runs once $WORK/data/go exists.
script_on_cue() {
    script "echo up >&2; until [ -e /data/go ]; do sleep 0.02; done; $1"
    mkdir "$WORK/data"
    bind_mount "$WORK/data" /data
}

# Runs that script in the background, to its end, while its warden is stopped.
end_unwatched() {
    local pid
    runcage run c </dev/null >out 2>err 3>&- &
    eventually test -s err
    pid=$(state_of c pid)
    kill -STOP $!
    touch "$WORK/data/go"
    eventually is_gone "$pid"
    kill -CONT $!
}

# from_socket TEXT COMMAND...
from_socket() {
    /usr/bin/python3 -c '
import os, socket, sys
ours, theirs = socket.socketpair()
ours.sendall(sys.argv[1].encode())
ours.close()
os.dup2(theirs.fileno(), 0)
os.execvp(sys.argv[2], sys.argv[2:])' "$@"
}

@test "output that cannot be written fails once, run and exec, and is in their records" {
    full="stdout: it could not be written: No space left on device"
    run -1 sh -c 'runcage once --rootfs rootfs -- echo hi >/dev/full'
    assert_equal "$output | $(losses) | $(receipt .exitCode)" "runcage: incomplete: $full | $full | 0"
    assert_contains "$(runcage audit show "$(receipt .execution)")" "$full"
    run -1 sh -c 'runcage once --rootfs rootfs -- sh -c "echo hi >&2" 2>/dev/full'
    assert_equal "$(losses)" "${full/stdout/stderr}"
    args echo hi
    run -1 sh -c 'runcage run c >/dev/full'
    assert_equal "$output" "runcage: incomplete: $full"
    args sleep 30
    start_detached c
    run -1 sh -c 'runcage exec c echo hi >/dev/full'
    assert_equal "$output $(tail -n 1 "$AUDIT" | jq -c '[.event, .incomplete[].subject]')" \
        "runcage: incomplete: $full [\"exec-end\",\"stdout\"]"
    runcage exec c true >/dev/full
}

@test "so does a file that fills up, and a descriptor that was closed" {
    mkdir small
    mount -t tmpfs -o size=8k tmpfs small
    run -1 sh -c 'runcage once --rootfs rootfs -- dd if=/dev/zero bs=9000 count=1 status=none >small/out'
    assert_equal "$(losses)" "stdout: it could not be written: No space left on device"
    run -1 sh -c 'runcage once --rootfs rootfs -- echo hi >&- 2>/dev/null'
    assert_equal "$(losses)" "stdout: it could not be written: Bad file descriptor"
    once -- echo hi >/dev/null 2>&-
    once -- true >&- 2>&- <&-
}

@test "a detached container's loss is on its stderr and in its receipt" {
    args echo hi
    runcage run -d c </dev/null >/dev/full 2>err 3>&-
    eventually test -s err
    assert_equal "$(cat err)" "runcage: incomplete: $(losses)"
}

@test "a reader that goes away is no loss, and the next write fails as it does outside" {
    once -- yes 2>err | head -n 1 >out
    assert_equal "$(cat out) $(losses)" "y "
    assert_lacks "$(cat err)" runcage
    # A microVM learns of it only from a write.
    if on_microvm; then return; fi
    mkfifo gone
    exec {gone}<>gone
    local until_unread='import select; poll = select.poll(); poll.register(1, 0); poll.poll()'
    runcage once -- sh -c 'trap "" PIPE; echo first; read -r _; python3 -c "$0"; echo second 2>/dev/null || exit 7' "$until_unread" <gone |
        { read -r _ && exec <&- && echo >&"$gone"; }
    assert_equal "$(receipt '[.exitCode, .incomplete]')" '[7,[]]'
}

# bats test_tags=no-microvm
@test "output that is cut just as the command ends gives 137 all the same" {
    limit output 13
    script_on_cue 'probe flood 100'
    end_unwatched
    assert_status 137 wait $!
    assert_equal "$(cat out) $(tail -n +2 err)" "xxxxxxxxxx runcage: stopped: output limit of 13B reached (limits.output)"
    assert_equal "$(receipt '[.ending, .exitCode, .incomplete[].key]')" '["output",137,"limits.output"]'
}

@test "what the command does not read stays in a pipe, a file or a socket, and what it reads is hashed" {
    printf 'a\nb\nc\n' >lines
    steps='runcage once --rootfs rootfs -- true; runcage once --rootfs rootfs -- sh -c "read -r x; echo got \$x"; cat'
    for source in 'cat lines |' '<lines' 'from_socket "$(cat lines)"'; do
        assert_equal "$(eval "$source sh -c \"\$steps\"" | xargs)" "got a b c"
        assert_equal "$(receipt .stdin)" "{\"bytes\":2,\"sha256\":\"$(sha 'a\n')\"}"
    done
}

@test "bulk input arrives whole, and is split exactly where the command stops" {
    seq 700000 >numbers
    steps='runcage once --rootfs rootfs -- dd bs=1000 count=4321 iflag=fullblock status=none; cat'
    sh -c "$steps" <numbers | cmp - <(seq 700000)
    seq 700000 | sh -c "$steps" | cmp - numbers
    assert_equal "$(receipt '.stdin | "\(.bytes) \(.sha256)  -"')" "4321000 $(head -c 4321000 numbers | sha256sum)"
    assert_equal "$(seq 700000 | once -- md5sum)" "$(md5sum <numbers)"
}

@test "run and exec leave stdin alone too, and an exec's record has its hash" {
    args true
    assert_equal "$(echo kept | { runcage run c && cat; })" kept
    args sleep 30
    start_detached c
    assert_equal "$(printf 'a\nb\n' | { runcage exec c sh -c 'read -r _' && cat; })" b
    assert_equal "$(tail -n 1 "$AUDIT" | jq -r .stdin.sha256)" "$(sha 'a\n')"
}

@test "the warden sleeps while input waits to be read" {
    args sleep 30
    echo unread | runcage run -d c >/dev/null 2>&1 3>&-
    is_asleep() {
        local before
        before=$(grep ctxt "/proc/$(warden_of c)/status")
        sleep 0.3
        [[ $(grep ctxt "/proc/$(warden_of c)/status") == "$before" && $(cut -d' ' -f3 "/proc/$(warden_of c)/stat") == S ]]
    }
    eventually is_asleep
}

@test "stdin that cannot be read does not pass for empty" {
    run -1 once -- cat </
    assert_equal "$output" "runcage: incomplete: stdin: it could not be read: Is a directory"
    # This is the stdin that nohup leaves.
    once -- true 0>/dev/null
    if on_microvm; then return; fi
    run -1 once -- cat 0>/dev/null
    assert_contains "$output" "Bad file descriptor"
}

# bats test_tags=no-microvm
@test "input that another process takes at the same time is a loss" {
    script_on_cue 'read -r _'
    mkfifo shared
    exec {shared}<>shared
    echo line >&"$shared"
    runcage run c <shared >out 2>&1 3>&- &
    eventually test -s out
    read -r _ <&"$shared"
    touch "$WORK/data/go"
    assert_status 1 wait $!
    assert_equal "$(losses)" "stdin: another process read from it at the same time"
}

# typed_at_terminal TEXT SCRIPT: prints what the script leaves in "out".
typed_at_terminal() {
    /usr/bin/python3 -c '
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execvp("bash", ["bash", "-mc", sys.argv[2]])
os.write(terminal, sys.argv[1].encode())
os.waitpid(child, 0)' "$@"
    cat out
}

# bats test_tags=no-microvm
@test "a terminal is read at most one line ahead, which is said, and not at all from the background" {
    run -0 typed_at_terminal $'a\nb\n' 'runcage once --rootfs rootfs -- sleep 0.1 &>out; read -r x; echo $x >>out'
    assert_equal "$output" $'runcage: warning: the command did not read 2 bytes of stdin, which cannot be put back\nb'
    assert_equal "$(receipt .stdin)" null
    run -0 typed_at_terminal $'a\n' 'runcage once --rootfs rootfs -- sleep 0.1 &>out & wait $!; echo $? $(head -n 1) >>out'
    assert_equal "$output" "0 a"
}

@test "a cap that the run survives gets a line with its key" {
    run -0 once --limit scratch=1MiB -- sh -c 'for f in a b; do head -c 700000 /dev/zero >/tmp/$f; done 2>/dev/null; :'
    assert_equal "$output" "runcage: warning: scratch limit of 1MiB reached, or a smaller tmpfs is full (limits.scratch)"
    run -0 once --limit scratchFiles=100 -- sh -c 'cd /tmp; touch $(seq 200) 2>/dev/null; :'
    assert_equal "$output" "runcage: warning: scratch file limit of 100 reached, past which no file can be made (limits.scratchFiles)"
    run -153 once --limit scratch=1MiB -- sh -c 'dd if=/dev/zero of=/tmp/sparse bs=1 count=1 seek=2M; exit'
    assert_equal "${lines[-1]}" "runcage: warning: file size limit reached, which is 1MiB at most (limits.scratch)"
    run -0 once --limit pids=16 -- sh -c 'probe forks 40; kill -KILL -1'
    assert_equal "${lines[-1]}" "runcage: warning: process limit reached, past which no process or thread can start (limits.pids)"
    run -1 once --limit pids=16 -- probe forks 5
    assert_equal "${lines[*]:0:2}" "5 runcage: warning: killed what the command left running: probe"
    assert_lacks "$output" limits.pids
}

# bats test_tags=native
@test "so does a child that the kernel kills for memory, if the command exits before the warden acts" {
    is_cgroup_v2 && skip "cgroup v2 kills the whole container at once"
    limit memory 32MiB
    script_on_cue 'probe hog 200; :'
    end_unwatched
    wait $!
    assert_equal "$(tail -n 1 err)" "runcage: warning: memory limit reached, and a process was killed (limits.memory)"
}
