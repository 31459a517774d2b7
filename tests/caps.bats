#!/usr/bin/env bats
# Hard caps and the warden. Every hog is bounded, in case its cap fails.
# shellcheck disable=SC2016

load helpers

# assert_stopped ENDING KEY MESSAGE
assert_stopped() {
    assert_equal "${stderr_lines[-1]?}" "runcage: stopped: $3 (limits.$2)"
    assert_equal "$(receipt '[.ending, .exitCode, .key, .teardown]')" "[\"$1\",137,\"limits.$2\",\"clean\"]"
    assert_contains "$(receipt .capsHit)" "\"$2\""
    assert_nothing_left
}

cgroup_value() {
    local controller=${2%%.*} path
    is_cgroup_v2 && controller=
    path=$(grep -E "^[0-9]+:([a-z_]+,)*$controller(,[a-z_]+)*:" "/proc/$(state_of "$1" pid)/cgroup" | cut -d: -f3)
    cat "/sys/fs/cgroup/$controller$path/$2"
}

limits_of() {
    if is_cgroup_v2; then
        echo "$(cgroup_value "$1" memory.max) $(cgroup_value "$1" cpu.max) $(cgroup_value "$1" pids.max)"
    else
        echo "$(cgroup_value "$1" memory.limit_in_bytes) $(cgroup_value "$1" cpu.cfs_quota_us) $(cgroup_value "$1" cpu.cfs_period_us) $(cgroup_value "$1" pids.max)"
    fi
}

# bats test_tags=native
@test "missing limits are set, higher ones clamped, and lower ones kept" {
    create missing
    config '.linux.resources += {memory: {limit: 8000000000, swap: -1, disableOOMKiller: true}, cpu: {quota: 400000}, pids: {limit: -1}}'
    create higher
    config '.linux.resources += {memory: {limit: 67108864}, cpu: {quota: 10000, period: 50000}, pids: {limit: 9}}'
    create lower
    assert_equal "$(limits_of missing)" "536870912 100000 100000 128"
    assert_equal "$(limits_of higher)" "536870912 100000 100000 128"
    assert_equal "$(limits_of lower)" "67108864 10000 50000 9"
    if is_cgroup_v2; then
        assert_equal "$(cgroup_value higher memory.swap.max)" 0
    else
        assert_equal "$(cgroup_value higher memory.memsw.limit_in_bytes)" 536870912
        assert_contains "$(cgroup_value higher memory.oom_control)" "oom_kill_disable 0"
    fi
}

@test "open files, file size and core dumps are limited" {
    config '.process.rlimits = [{type: "RLIMIT_NOFILE", soft: 9999, hard: 9999}]'
    script 'ulimit -Hn; ulimit -Hf; ulimit -Hc'
    assert_equal "$(runcage run c | xargs)" "1024 524288 0"
}

@test "an annotation lowers a limit, and cannot raise one" {
    limit pids 129
    assert_refused "above the profile's 128 (to allow it: limits.pids)"
    limit pids none
    assert_refused "above the profile's"
    limit pids many
    assert_refused "expected a whole number"
}

@test "a busy loop ends at the wall time" {
    limit wallTime 300ms
    script 'printf unfinished >&2; probe spin 20'
    run -137 --separate-stderr runcage run c
    assert_stopped wall-time wallTime "wall time limit of 300ms reached"
    (($(receipt .usage.wallMs) >= 300))
}

@test "the wall time counts from start" {
    limit wallTime 3s
    create c
    sleep 3.1
    runcage start c
    eventually has_status c stopped
    assert_equal "$(receipt .ending)" exited
}

@test "a busy loop ends at the CPU time, counted over all processes, and a sleeper does not" {
    limit cpuTime 1s
    script 'probe spin 20 & probe spin 20'
    run -137 --separate-stderr runcage run c
    assert_stopped cpu-time cpuTime "CPU time limit of 1s reached"
    (($(receipt .usage.cpuMs) >= 1000))
    args sleep 1.2
    runcage run c
}

@test "a memory hog ends the whole run, whether it is init or a child" {
    limit memory 32MiB
    for command in 'exec probe hog 200' 'probe hog 200; sleep 20'; do
        script "$command"
        run -137 --separate-stderr runcage run c
        assert_stopped memory memory "memory limit of 32MiB reached"
    done
    args probe hog 8
    runcage run c
    assert_equal "$(receipt .capsHit)" "[]"
}

@test "an output flood is cut at the cap exactly" {
    args probe flood 1000000000
    assert_status 137 runcage run c >"$WORK/out" 2>"$WORK/err"
    assert_equal "$(stat -c %s "$WORK/out") $(receipt .usage.outputBytes)" "10485760 10485760"
    mapfile -t stderr_lines <"$WORK/err"
    assert_stopped output output "output limit of 10MiB reached"
}

@test "stdout and stderr share the cap, and output up to it is no hit" {
    limit output 1000
    script 'probe flood 500; probe flood 500 >&2'
    run -0 --separate-stderr runcage run c
    assert_equal "$(receipt '[.capsHit, .usage.outputBytes]')" "[[],1000]"
    script 'probe flood 500; probe flood 501 >&2; sleep 20'
    run -137 --separate-stderr runcage run c
    assert_stopped output output "output limit of 1000B reached"
}

@test "if a detached init has exited by itself, its status stands and the cut is a loss" {
    limit output 10
    script 'until [ -e /data/go ]; do sleep 0.02; done; probe flood 100; exit 3'
    mkdir "$WORK/data"
    bind_mount "$WORK/data" /data
    start_detached c
    pid=$(state_of c pid)
    kill -STOP "$(warden_of c)"
    eventually grep -q 'T (stopped)' "/proc/$(warden_of c)/status"
    touch "$WORK/data/go"
    eventually is_gone "$pid"
    kill -CONT "$(warden_of c)"
    eventually has_status c stopped
    runcage delete c
    assert_equal "$(receipt '[.ending, .exitCode, .capsHit]')" '["exited",3,["output"]]'
    assert_equal "$(cat "$WORK/c.out")" xxxxxxxxxx
    assert_equal "$(cat "$WORK/c.err")" "runcage: incomplete: output: it was cut at the limit of 10B (limits.output)"
}

@test "forks fail at the pids cap, which shows in capsHit" {
    args probe forks 300
    assert_equal "$(runcage run c)" 127
    assert_equal "$(receipt .ending)" exited
    # gVisor may miss a hit that lasts only a moment.
    on_gvisor || assert_equal "$(receipt .capsHit)" '["pids"]'
    assert_nothing_left
}

@test "a fork bomb is held at the cap until its time is up" {
    limit wallTime 2s
    limit pids 32
    args probe fork-bomb 9
    run -137 --separate-stderr runcage run c
    assert_stopped wall-time wallTime "wall time limit of 2s reached"
    assert_equal "$(receipt .capsHit)" '["pids","wallTime"]'
}

@test "a disk filler runs out of scratch, which all the writable places share" {
    limit scratch 4MiB
    script 'dd if=/dev/zero of=/tmp/a bs=1M count=3 && dd if=/dev/zero of=/workspace/b bs=1M count=3'
    run -1 runcage run c
    assert_contains "$output" "No space left on device"
    assert_equal "$(receipt '[.ending, .capsHit, .teardown]')" '["exited",["scratch"],"clean"]'
    args dd if=/dev/zero of=/root/one bs=1M count=64
    run -1 runcage run c
    assert_contains "$output" "No space left on device"
    assert_nothing_left
}

@test "the number of files in scratch is capped" {
    limit scratchFiles 100
    script 'i=0; while [ $i -lt 500 ] && true 2>/dev/null >/tmp/$i; do i=$((i + 1)); done; echo $i'
    made=$(runcage run c)
    ((made > 50 && made < 100))
    assert_equal "$(receipt .capsHit)" '["scratchFiles"]'
}

@test "a reader that stops reading does not defeat the deadline" {
    limit wallTime 500ms
    args probe flood 9000000
    mkfifo "$WORK/c.out"
    exec {reader}<>"$WORK/c.out"
    start_detached c {reader}>&-
    eventually has_status c stopped
    assert_equal "$(receipt .ending)" wall-time
}

@test "the warden's memory stays flat under an output flood" {
    policy '{"default": {"limits": {"output": "none"}}}'
    script "probe flood 1000000; echo first >&2; read -r _; probe flood $(by_backend 500 500 20)000000; echo second >&2; read -r _"
    mkfifo "$WORK/in"
    exec {input}<>"$WORK/in"
    runcage run c <"$WORK/in" >/dev/null 2>"$WORK/err" 3>&- &
    eventually grep -q first "$WORK/err"
    before=$(awk '/VmHWM/ {print $2}' "/proc/$!/status")
    echo >&"$input"
    eventually grep -q second "$WORK/err"
    after=$(awk '/VmHWM/ {print $2}' "/proc/$!/status")
    echo >&"$input"
    wait $!
    ((after - before < 256))
}

@test "the container dies with its warden, and delete writes the receipt" {
    args sleep 30
    start_detached c
    pid=$(state_of c pid)
    kill_warden c
    eventually is_gone "$pid"
    has_status c stopped
    runcage delete c
    assert_equal "$(events) $(receipt '[.ending, .exitCode]')" 'start end ["lost",null]'
    assert_nothing_left
}

@test "a container that shakes off its parent-death signal still dies with its warden" {
    args probe outlive 30
    start_detached c
    pid=$(state_of c pid)
    eventually grep -q ok "$WORK/c.out"
    kill -KILL "$(warden_of c)"
    eventually is_gone "$pid"
}

@test "killed at any moment, run leaves nothing that delete --force cannot remove" {
    args sleep 30
    for delay in {5..150..3}; do
        timeout -s KILL "0.$(printf %04d $((delay * ${SLOWDOWN:-1})))" runcage run c </dev/null &>/dev/null 3>&- || true
        runcage delete --force c
        assert_nothing_left
    done
}

@test "an occupied cgroup is refused, and its processes are left alone" {
    config '.linux.cgroupsPath = "/runcage-shared"'
    args sleep 30
    start_detached first
    assert_refused "the cgroup /runcage-shared is occupied"
    run -1 runcage-trusted run second
    assert_contains "$output" "cgroup is not empty"
    has_status first running
    config '.linux.cgroupsPath = "/runcage-shared/below"'
    assert_refused "lies within another container's"
    config '.linux.cgroupsPath = "/a/.."'
    assert_refused "is occupied"
}

@test "a limit that cannot be applied stops the start" {
    is_cgroup_v2 && skip "a v2 controller cannot be hidden by unmounting it"
    script 'echo ran'
    run -1 unshare --mount sh -c 'umount /sys/fs/cgroup/pids && runcage run c'
    assert_contains "$output" "no pids cgroup controller"
    assert_lacks "$output" ran
    assert_nothing_left
}

@test "a pod with less CPU than the profile still starts" {
    is_cgroup_v2 && skip "only v1 rejects a quota above the parent's"
    mkdir /sys/fs/cgroup/cpu/small-pod
    echo 20000 >/sys/fs/cgroup/cpu/small-pod/cpu.cfs_quota_us
    config '.linux.cgroupsPath = "/small-pod/c"'
    runcage run c
}

# bats test_tags=native
@test "socket buffers cannot grow far past the memory limit" {
    limit memory 16MiB
    args probe hog-tcp 60
    unlimited=$(runcage-trusted run c)
    run runcage run c
    ((unlimited > 100 && (status == 137 || output < 32)))
}

@test "delete does not discard output that is still to be read, unless forced" {
    args probe flood 100000
    mkfifo "$WORK/c.out"
    exec {reader}<>"$WORK/c.out"
    start_detached c {reader}>&-
    eventually has_status c stopped
    run -1 runcage delete c
    assert_contains "$output" "output that nobody is reading"
    assert_equal "$(head -c 100000 <&"$reader" | wc -c)" 100000
    runcage delete c
}

@test "a foreground run that only waits for its reader can be interrupted" {
    args probe flood 100000
    mkfifo "$WORK/out"
    exec {reader}<>"$WORK/out"
    runcage run c >"$WORK/out" 2>"$WORK/err" {reader}>&- 3>&- &
    eventually has_status c stopped
    kill -TERM $!
    assert_status 1 wait $!
    assert_contains "$(cat "$WORK/err")" "bytes were not delivered: runcage was told to stop"
    assert_equal "$(events) $(tail -n 1 "$AUDIT" | jq -r '.incomplete[].subject')" "start end incomplete stdout"
    assert_nothing_left
}

@test "bulk output through a pipe arrives whole and in order, and stops exactly at the cap" {
    script 'seq 1500000'
    limit output 9MiB
    runcage run c 2>"$WORK/err" | { sleep 0.2 && cat; } >"$WORK/out"
    cmp "$WORK/out" <(seq 1500000 | head -c $((9 << 20)))
    assert_equal "$(receipt '[.capsHit, .usage.outputBytes]')" '[["output"],9437184]'
    script 'seq 1000000'
    runcage run c | cmp - <(seq 1000000)
    assert_equal "$(receipt '[.capsHit, .usage.outputBytes]')" '[[],6888896]'
}
