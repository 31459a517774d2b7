#!/usr/bin/env bats
# Under once and serve the sandbox is an ordinary Linux machine: signals, root, and a size that is its share.
# shellcheck disable=SC2016,SC2154

load helpers
load service/service

teardown() {
    stop_server
    teardown_bundle
}

once() { runcage once "$@" </dev/null; }
python() { once -- /usr/bin/python3 -c "$1"; }
is_stopped() { [[ $(cut -d' ' -f3 "/proc/$1/stat") == T ]]; }
has_lines() { (($(wc -l <"$1") >= $2)); }

# ticking OPTION...: in the background, and in a process group of its own, as a shell's job is.
ticking() {
    set -m
    runcage once "$@" -- sh -c 'while echo tick; do sleep 0.02; done' </dev/null >ticks 2>said 3>&- &
    set +m
    eventually has_lines ticks 1
}

# bats test_tags=guest
@test "a signal that has no handler ends the command, and the receipt names it" {
    run -142 python 'import signal, time; signal.alarm(1); time.sleep(30)'
    run -134 python 'import os; os.abort()'
    assert_equal "$(receipt '[.ending, .reason]')" '["signaled","ended by signal 6"]'
    run -143 once -- sh -c 'kill $$; echo survived'
    assert_equal "$output" ""
    run -143 once -- sh -c 'exit 143'
    assert_equal "$(receipt .ending)" exited
}

@test "orphans are reaped, and the command may start a process group" {
    run -0 python '
import os, subprocess, time
os.setpgrp()
orphan = int(subprocess.check_output("sleep 0.05 >/dev/null & echo $!", shell=True))
while os.path.exists(f"/proc/{orphan}"): time.sleep(0.02)
print("reaped")'
    assert_equal "$output" reaped
}

@test "what a command leaves at work finishes, however slow the reader, and what it leaves idle is killed and named" {
    for _ in 1 2 3 4 5; do
        assert_equal "$(once -- bash -c 'exec > >(tee /tmp/log) 2>&1; echo one; echo two' | xargs)" "one two"
    done
    assert_equal "$(once -- sh -c 'seq 100000 &' | (sleep 1 && tail -n 1))" 100000
    once --artifacts out -- bash -c 'seq 100000 | tee >(sort -R | gzip -9 >/output/all.gz) >/dev/null'
    assert_equal "$(zcat out/all.gz | wc -l)" 100000
    run -3 once -- sh -c 'sleep 600 & exit 3'
    assert_equal "$output" "runcage: warning: killed what the command left running: sleep"
}

@test "killing what may have had work left fails the run, and killing a server does not" {
    run -1 once --artifacts out -- sh -c '(sleep 600; echo late >/output/file) &'
    assert_contains "$output" "incomplete: background jobs: they were killed in their sleep"
    assert_equal "$(receipt '"\(.exitCode) \(.incomplete[].subject)"')" "0 background jobs"
    run -3 once -- sh -c '(sleep 600; echo late) & exit 3'
    run -0 once -- sh -c 'sleep 600 &'
    for address in 'AF_INET); s.bind(("127.0.0.1", 8000))' 'AF_UNIX); s.bind("/tmp/socket")'; do
        server="from socket import *; s = socket($address; s.listen(); print(); s.accept()"
        start='mkfifo ready; (/usr/bin/python3 -c "$0" >ready; echo ended) & read x <ready'
        run -0 once -- sh -c "$start" "$server"
        assert_contains "$output" "killed what the command left running"
        run -1 once -- sh -c "$start; (sleep 600; echo late) &" "$server"
    done
}

@test "the wait for what a command leaves at work ends with the wall time, or a signal" {
    # The job says nothing until the command has been reaped, so that the signal cannot still be the command's.
    spin='(while kill -0 $$; do :; done 2>/dev/null; echo ready; while :; do :; done) &'
    run -137 once --limit wallTime="$(by_backend 500ms 1s 10s)" -- sh -c "$spin"
    runcage once -- sh -c "$spin" </dev/null >ready 3>&- &
    eventually test -s ready
    kill -TERM $!
    assert_status 143 wait $!
}

@test "a signal from the host reaches a command that has become another user, once" {
    runcage once -- /usr/bin/python3 -c '
import os, signal, time
os.setuid(7)
got = []
signal.signal(signal.SIGTERM, lambda *_: got.append(1))
print("ready")
while not got: time.sleep(0.02)
time.sleep(0.2)
exit(40 + len(got))' </dev/null >ready 3>&- &
    eventually test -s ready
    kill -TERM $!
    assert_status 41 wait $!
}

# bats test_tags=native
@test "the reaper shows nothing of the host, takes none of the workload's pids, and is out of its reach" {
    run -0 once --principal made-up-name -- sh -c 'tr -d "\0" </proc/1/cmdline; echo; kill -KILL 1; kill -STOP 1
        for file in environ maps mem exe; do head -c 1 /proc/1/$file >/dev/null 2>&1 && echo $file; done; grep CapPrm /proc/self/status'
    assert_equal "${lines[*]}" $'runcage-reaper CapPrm:\t00000000000004fb'
    once --limit pids=1 -- true
    run ! once --limit pids=1 -- sh -c 'true & wait'
}

@test "Ctrl-Z stops the command with once, and fg lets both go on" {
    ticking
    kill -TSTP $!
    eventually is_stopped $!
    assert_equal "$(state_of "$(runcage list -q)")" paused
    kill -CONT $!
    eventually has_lines ticks $(($(wc -l <ticks) + 10))
    kill -TERM $!
    assert_status 143 wait $!
    assert_nothing_left
}

@test "the caps end a run whose once is stopped, by Ctrl-Z or by SIGSTOP" {
    for signal in TSTP STOP; do
        ticking --limit wallTime="$(by_backend 3s 4s 10s)"
        kill -$signal $!
        eventually is_gone $!
        assert_contains "$(cat said)" "(limits.wallTime)"
        rm ticks
    done
    runcage once --limit cpuTime="$(by_backend 300ms 1s 10s)" -- sh -c 'echo ready; while :; do :; done' </dev/null >ticks 2>said 3>&- &
    eventually has_lines ticks 1
    kill -STOP $!
    eventually is_gone $!
    assert_equal "$(receipt .ending)" cpu-time
}

@test "a once that is killed while it is stopped takes its command with it" {
    ticking
    init=$(state_of "$(runcage list -q)" pid)
    kill -TSTP $!
    eventually is_stopped $!
    kill -KILL $!
    eventually is_gone "$init"
}

@test "user 0 keeps a tar's owners, overwrites a read-only file and listens on port 80" {
    mkdir tree && echo old >tree/file && chmod 444 tree/file && chown -R 1234:5678 tree && tar cf tree.tar tree
    work='tar xf /input/tree.tar && echo new >tree/file && find tree/file -printf "%U:%G %m " && cat tree/file'
    listen='import socket; socket.create_server(("127.0.0.1", 80))'
    assert_equal "$(once --input tree.tar -- sh -c "$work")" "1234:5678 444 new"
    python "$listen"
    assert_equal "$(once -- su nobody -s /bin/sh -c 'id -u')" 65534

    policy '{"default": {"capabilities": []}}'
    run ! once --input tree.tar -- sh -c "$work"
    assert_contains "$output" "Cannot change ownership"
}

@test "an engine's container has root inside only with a unique identity" {
    script 'touch /tmp/file && chown 7 /tmp/file'
    run ! runcage run c
    policy '{"default": {"identity": "unique"}, "shared": {"identity": "bundle"}}'
    runcage run c
    run ! runcage --profile shared run c
    assert_contains "$output" "not permitted"
}

SIZE='import os, re
print(len(os.sched_getaffinity(0)), os.cpu_count(), open("/proc/cpuinfo").read().count("processor\t"),
      len(re.findall(r"^cpu\d", open("/proc/stat").read(), re.M)), os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20)'

# bats test_tags=no-microvm,guest
@test "programs see the sandbox's CPUs and memory, as any user" {
    assert_equal "$(python "$SIZE")" "1 1 1 1 512"
    run -0 once --limit cpus=0.5 --limit memory=300MiB -- setpriv --reuid 7 sh -c 'nproc; free -m | grep Mem:; busybox free -m | grep Mem:'
    assert_equal "$(awk '{print $NF == $1 ? $1 : $2}' <<<"$output" | xargs)" "1 300 300"
}

# bats test_tags=no-microvm
@test "a limit that is lifted, or above what the host has, shows the host" {
    host=$(/usr/bin/python3 -c "$SIZE")
    assert_equal "$(once --limit cpus=none --limit memory=none -- /usr/bin/python3 -c "$SIZE" | cut -d' ' -f1,5)" "$(cut -d' ' -f1,5 <<<"$host")"
    assert_equal "$(once --limit cpus=8000 --limit memory=900000GiB -- /usr/bin/python3 -c "$SIZE" | cut -d' ' -f1,5)" "$(cut -d' ' -f1,5 <<<"$host")"
}

# bats test_tags=native,no-microvm
@test "a sandbox may run on every CPU, and the next is shown another" {
    (($(nproc) > 1)) || skip "there is one CPU"
    assert_equal "$(once -- grep Cpus_allowed_list /proc/self/status)" "$(grep Cpus_allowed_list /proc/self/status)"
    shown='import os; print(*os.sched_getaffinity(0))'
    [[ $(python "$shown") != "$(python "$shown")" ]]
    assert_equal "$(python "import os; os.sched_setaffinity(0, {0}); $shown")" 0
}

# bats test_tags=no-microvm
@test "a request that lowers the limits is shown the lower ones" {
    policy '{"default": {"limits": {"cpus": 2}}}'
    serve
    execute_warm 'nproc; getconf _NPROCESSORS_ONLN; grep MemTotal /proc/meminfo' '{limits: {cpus: 1, memory: "128MiB"}}'
    assert_equal "$(body .stdout | xargs)" "1 1 MemTotal: 131072 kB"
}

# bats test_tags=no-microvm
@test "Node sizes its heap within the memory limit, on gVisor under an engine too" {
    heap='console.log(v8.getHeapStatistics().heap_size_limit < 2 ** 29)'
    assert_equal "$(once -- /usr/bin/node -e "$heap")" true
    on_gvisor || return 0
    bind_mount /usr /usr
    args /usr/bin/node -e "$heap"
    assert_equal "$(runcage run c 2>/dev/null)" true
}

@test "/dev/shm is as large as limits.scratch, and /var/tmp is there for all" {
    once -- sh -c 'head -c 70M /dev/zero >/dev/shm/large'
    run ! once --limit scratch=1MiB -- sh -c 'head -c 600K /dev/zero >/dev/shm/a && head -c 600K /dev/zero >/dev/shm/b'
    assert_contains "$output" "No space left"
    once -- setpriv --reuid 7 sh -c 'echo a >/tmp/file && echo b >/var/tmp/file && grep -q a /tmp/file'
}

# bats test_tags=native,no-microvm
@test "a directory has the same inode number in a listing and in stat" {
    for profile in default agent; do
        once --profile $profile -- /usr/bin/python3 -c 'import os; os.mkdir("new"); exit(next(os.scandir()).inode() != os.stat("new").st_ino)'
    done
}

@test "what Python printed before a cap ended it arrives" {
    run -137 --separate-stderr once --limit wallTime="$(by_backend 3s 5s 20s)" -- /usr/bin/python3 -c 'import time; print("so far"); time.sleep(60)'
    assert_equal "$output" "so far"
}
