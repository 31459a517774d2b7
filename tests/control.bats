#!/usr/bin/env bats
# pause, resume, ps, update and events, and verbs that race.
# shellcheck disable=SC2016

load helpers

setup() {
    setup_bundle
    args sleep 60
}

stat_of() { runcage events --stats "$1" | jq -c ".data | $2"; }
memory_limit_of() { if on_microvm; then runcage exec "$1" cat /sys/fs/cgroup/memory.max; else stat_of "$1" .memory.usage.limit; fi; }
pids_limit_of() { if on_native; then stat_of "$1" .pids.limit; else runcage exec "$1" sh -c "$(by_backend - "ulimit -u" "cat /sys/fs/cgroup/pids.max")"; fi; }

# bats test_tags=guest
@test "a paused container stands still until it is resumed, and can be killed" {
    script 'while :; do echo tick; sleep 0.02; done'
    start_detached c
    runcage pause c
    has_status c paused
    before=$(stat_of c .cpu.usage.total)
    sleep 0.2
    assert_equal "$(stat_of c .cpu.usage.total)" "$before"
    runcage resume c
    ticks=$(wc -l <"$WORK/c.out")
    eventually bash -c "((\$(wc -l <$WORK/c.out) > $ticks))"
    runcage pause c
    runcage kill c KILL
    eventually has_status c stopped
}

@test "time spent paused counts" {
    limit wallTime 3s
    start_detached c
    runcage pause c
    eventually has_status c stopped
    assert_equal "$(receipt .ending)" wall-time
}

# bats test_tags=native
@test "ps lists the container's processes and no others" {
    script 'sleep 61 & echo ready; exec sleep 62'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    assert_equal "$(runcage ps --format json c | jq -c '[length, min]')" "[2,$(state_of c pid)]"
    eventually bash -c 'runcage ps c -e -o pid,args | grep -q "[0-9] sleep 61$"'
    assert_equal "$(runcage ps c | wc -l)" 3
}

# bats test_tags=guest,native
@test "update changes limits within the profile, takes none for the profile's, and is recorded" {
    config '.linux.resources += {memory: {limit: 67108864}, pids: {limit: 10}}'
    start_detached c
    runcage update --memory 128m --pids-limit 20 c
    assert_equal "$(stat_of c .memory.usage.limit) $(pids_limit_of c)" "134217728 20"
    runcage update --resources - c <<<'{"memory": {"limit": -1, "swap": -1}, "pids": {"limit": -1}, "cpu": {"quota": -1}}'
    assert_equal "$(stat_of c .memory.usage.limit) $(pids_limit_of c)" "536870912 128"
    assert_equal "$(grep '"event":"update"' "$AUDIT" | tail -n 1 | jq -c '[.event, .resources.cpu.quota, .decisions[0].action, .decisions[0].key]')" '["update",100000,"set","limits.memory"]'
}

@test "update cannot pass an annotation's limit, takes 0 as unchanged, and is refused realtime" {
    limit memory 100MiB
    config '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup", source: "cgroup", options: ["ro"]}]'
    start_detached c
    run -1 runcage update --memory 200m c
    assert_contains "$output" "above the annotation's 100MiB"
    runcage update --pids-limit 9 c
    runcage update -r - c <<<'{"memory": {"limit": 0, "swap": 0}, "cpu": {"shares": 0, "quota": 0, "period": 0}, "blockIO": {"weight": 0}}'
    assert_equal "$(memory_limit_of c) $(pids_limit_of c)" "104857600 9"
    run -1 runcage update --cpu-rt-runtime 100 c
    assert_contains "$output" 'refused by profile "default"'
}

@test "an update that cannot be applied changes nothing" {
    start_detached c
    before=$(stat_of c '[.pids.limit, .cpuset.cpus, .memory.usage.limit]')
    run -1 runcage update --pids-limit 5 --cpuset-cpus 0 --memory 50m --cpu-quota 5 c
    assert_equal "$(stat_of c '[.pids.limit, .cpuset.cpus, .memory.usage.limit]')" "$before"
    run -1 runcage update -r - c <<<'{"memory": {"limit": 4096, "checkBeforeUpdate": true}}'
    assert_contains "$output" "rejecting memory limit"
}

# bats test_tags=guest
@test "events streams statistics, reports running out of memory, and ends with the container" {
    start_detached c
    runcage update --memory 32m c
    runcage events --interval 50ms c >"$WORK/events" 3>&- &
    eventually grep -q '"stats"' "$WORK/events"
    run -137 runcage exec c probe hog 200
    wait $!
    assert_contains "$(cat "$WORK/events")" '{"type":"oom","id":"c"}'
    eventually has_status c stopped
    assert_equal "$(receipt .reason)" "memory limit of 32MiB reached"
}

@test "checkpoint and restore say that they are not supported, and every verb has help" {
    for verb in checkpoint restore; do
        run -1 runcage $verb --image-path /x c
        assert_contains "$output" "not supported"
    done
    for verb in $(runcage --help | awk '/^Verbs/ {on = 1; next} /^$/ {on = 0} on {print $1}'); do
        assert_contains "$(runcage "$verb" --help)" "Usage: runcage $verb"
    done
}

# bats test_tags=bulk
@test "racing verbs on one ID cannot corrupt its state" {
    for _ in {1..12}; do
        racers=()
        for line in "create c" "create c" "start c" "pause c" "resume c" "exec c true" "update --pids-limit 9 c" "kill c KILL" "state c" "delete --force c" "delete c"; do
            # shellcheck disable=SC2086 # a verb and its arguments
            (for _ in 1 2 3; do timeout 20 runcage $line && true; echo "status $? of $line"; done) </dev/null &>>"$WORK/said" 3>&- &
            racers+=($!)
        done
        # An exec that lost a race with pause waits for a resume.
        eventually bash -c "runcage resume c; for pid in ${racers[*]}; do [[ ! -e /proc/\$pid/cwd ]] || exit 1; done" 2>/dev/null
        wait "${racers[@]}"
        runcage delete --force c
        assert_nothing_left
    done

    # An exec dies with its container, so 137 is a true answer for that verb alone.
    sed -i '/status 137 of exec/d' "$WORK/said"
    run -1 grep -E 'status (1[0-9][0-9])|state\.json|terms\.json' "$WORK/said"
    assert_equal "$(jq -s 'group_by(.execution) | all(map(select(.event == "end")) | length == 1)' "$AUDIT")" true
}

# bats test_tags=no-microvm
@test "on cgroup v1, an update keeps the TCP limit in step, and a quota within its pod's" {
    is_cgroup_v2 && skip "these are files of cgroup v1"
    mkdir /sys/fs/cgroup/cpu/half-pod
    echo 50000 >/sys/fs/cgroup/cpu/half-pod/cpu.cfs_quota_us
    config '.linux.cgroupsPath = "/half-pod/c" | .linux.resources += {memory: {limit: 67108864}, cpu: {quota: 10000}}'
    start_detached c
    run -0 runcage update --memory 90m --cpu-quota 90000 c
    assert_contains "$output" "lowered the CPU quota from 90000 to 50000, the parent cgroup's"
    assert_equal "$(stat_of c .memory.kernelTCP.limit) $(cat /sys/fs/cgroup/cpu/half-pod/c/cpu.cfs_quota_us)" "94371840 50000"
}
