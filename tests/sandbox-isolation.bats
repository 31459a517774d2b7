#!/usr/bin/env bats
# A lasting sandbox's commands are confined as `once` confines its own, and cannot reach the agent or the reaper.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load sandbox

LIMITS=(--limit cpus=1 --limit memory=384MiB --limit pids=48)

setup_file() {
    # A socket of the host's in a read-only mount.
    export SHOWN
    SHOWN=$(mktemp -d /var/tmp/shown.XXXXXX)
    chmod 755 "$SHOWN"
    share_sandbox "${LIMITS[@]}" --input "$PROBE" --mount "$SHOWN"
}
setup() { use_shared_sandbox; }
teardown() { runcage sandbox list -q | grep -vx "$SHARED_ID" | xargs -r runcage sandbox destroy; }
teardown_file() { teardown_sandboxes && rm -r "$SHOWN"; }

agent_of() { pgrep -x -P "$(warden_of "$1")" runcage-agent; }
spawner_of() { pgrep -x -P "$(agent_of "$1")" runcage-spawner; }
field_of() { awk -v name="$2:" '$1 == name { print $NF }' "/proc/$1/status"; }
counts() { [[ $(inside pgrep -cx "$1") == "$2" ]]; }
is_empty() { [[ $(inside_sh 'exec ps -eo comm=' | xargs) == "runcage-reaper ps" ]]; }
kill_all_inside() { eventually inside_sh 'kill -KILL -1; true' && eventually is_empty; }
has_output() { [[ -s $1 ]]; }

# bats test_tags=guest
@test "a command is confined as that of once is, and sees the same share of the machine" {
    local survey='
        grep -E "^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp|Seccomp_filters|SigBlk|SigIgn|Umask):" /proc/self/status
        ulimit -a; ls /proc/self/fd; cat /proc/self/cgroup 2>&1; nproc; getconf _PHYS_PAGES; head -1 /proc/meminfo
        for call in "unshare 0x10000000" "setns 0" mount keyctl bpf clone3 "socket 17 3" "ioctl 0 0x5412" getpgid; do
            /input/probe call $call
        done
        /input/probe no-new-privileges; /input/probe thread; echo reopened >/dev/stdout'
    run -0 --separate-stderr runcage --profile agent once "${LIMITS[@]}" --input "$PROBE" -- bash -c "$survey" </dev/null
    local expected=$output
    assert_contains "$expected" EPERM
    run -0 --separate-stderr inside bash -c "$survey"
    diff <(echo "$expected") <(echo "$output")
    on_microvm || assert_equal "$(inside nproc)" 1
}

@test "the workload sees only the reaper beside itself, and signals to everyone end neither it nor the sandbox" {
    is_empty
    runcage sandbox exec --detach "$ID" -- sleep 600
    inside_sh 'for signal in TERM INT HUP STOP KILL; do kill -$signal 1; kill -$signal -1; done 2>/dev/null; true'
    eventually is_empty
}

# bats test_tags=native
@test "commands can look into each other, but not into the reaper or an operation" {
    pid=$(runcage sandbox exec --detach "$ID" -- sleep 600)
    inside_sh "cat /proc/$pid/environ >/dev/null && readlink /proc/$pid/fd/1 && kill $pid"

    # A forwarded connection is an operation for as long as it is open.
    inside /input/probe listen 127.0.0.1 8765
    address=$(runcage sandbox forward "$ID" 8765)
    exec {connection}<>"/dev/tcp/127.0.0.1/${address##*:}"
    eventually counts runcage-spawner 1
    for hidden in 1 "$(inside pgrep -x runcage-spawner)"; do
        for file in environ mem fd/0; do
            run -1 inside cat "/proc/$hidden/$file"
            assert_contains "$output" "Permission denied"
        done
    done
    exec {connection}>&-
    kill_all_inside
}

# bats test_tags=native
@test "a host's socket in a read-only mount is out of reach, and another command's is not" {
    (("$("$PROBE" landlock)" >= 9)) || skip "Landlock cannot shut sockets before Linux 7.1"
    "$PROBE" unix-listen "$SHOWN/socket" </dev/null
    chmod 666 "$SHOWN/socket"
    run inside /input/probe unix "$SHOWN/socket"
    "$PROBE" unix "$SHOWN/socket"
    kill "$(pgrep -f "^$PROBE unix-listen $SHOWN/")"
    assert_equal "$output" EACCES

    inside /input/probe unix-listen /tmp/own
    inside /input/probe unix /tmp/own
    kill_all_inside
}

# bats test_tags=native,guest
@test "the agent is not the host's root, may only signal, and is outside the sandbox's cgroup and pid namespace" {
    agent=$(agent_of "$ID") spawner=$(spawner_of "$ID") init=$(jq .init.pid "/run/runcage/$ID/state.json")
    assert_equal "$(field_of "$agent" Uid) $(field_of "$spawner" Uid)" "$(field_of "$init" Uid) $(field_of "$init" Uid)"
    (($(field_of "$agent" Uid) > 0))
    assert_equal "$(field_of "$agent" CapPrm) $(field_of "$agent" NoNewPrivs) $(field_of "$spawner" Seccomp)" "0000000000000020 1 2"
    assert_equal "$(<"/proc/$agent/cgroup")" "$(<"/proc/$(warden_of "$ID")/cgroup")"
    assert_equal "$(<"/proc/$spawner/cgroup")" "$(<"/proc/$init/cgroup")"
    for process in "$agent" "$spawner"; do
        assert_equal "$(readlink "/proc/$process/ns/"{pid,user,net,mnt})" "$(readlink /proc/self/ns/pid "/proc/$init/ns/"{user,net,mnt})"
    done
}

# bats test_tags=guest
@test "at the pids limit a new command is refused by name, and a command that hogs the CPU can still be killed" {
    runcage sandbox exec "$ID" -- bash -c '/input/probe spin 20 & /input/probe forks 100; exec sleep 600' </dev/null >made 3>&- &
    local full=$!
    eventually has_output made
    (($(<made) < 48))

    # The probe has exited by now, which leaves room for one process.
    is_full() { ! runcage sandbox exec --detach "$ID" -- sleep 600 >>pids 2>refusal; }
    eventually is_full
    assert_contains "$(<refusal)" limits.pids
    kill -TERM "$full"
    assert_status 143 wait "$full"
    kill_all_inside
}

# bats test_tags=native
@test "a command that fails at the pids limit, or outlives a child that is killed for memory, is told of the cap" {
    run -3 inside python3 -c 'import os, threading
threading.stack_size(1 << 18)
try:
    for _ in range(100): threading.Thread(target=threading.Event().wait, daemon=True).start()
except RuntimeError:
    os._exit(3)'
    assert_contains "$output" limits.pids
    run -0 inside_sh '/input/probe hog 1024 | cat'
    assert_contains "$output" "a process was killed (limits.memory)"
    run -1 inside false
    assert_equal "$output" ""
}

# bats test_tags=guest
@test "a command that passes the memory cap ends alone, with the reason" {
    bystander=$(runcage sandbox exec --detach "$ID" -- sleep 600)
    run -137 inside /input/probe hog 1024
    assert_contains "$output" limits.memory
    run -137 inside_sh 'kill -KILL $$'
    assert_lacks "$output" limits.memory
    inside kill "$bystander"
    on_gvisor || (($(inside cat /proc/self/oom_score_adj) > $(inside cat /proc/1/oom_score_adj)))
}

# bats test_tags=native
@test "the sandbox ends when its agent or its spawner dies, and they die with the warden" {
    local ours=() ids=()
    for victim in agent_of spawner_of warden_of; do
        new_sandbox
        runcage sandbox exec --detach "$ID" -- sleep 600
        ids+=("$ID")
        ours+=("$(agent_of "$ID")" "$(spawner_of "$ID")" "$(pgrep -x -P "$(agent_of "$ID")" sleep)")
        kill -KILL "$($victim "$ID")"
    done
    for id in "${ids[@]}"; do eventually has_ended "$id"; done
    for process in "${ours[@]}"; do eventually is_gone "$process"; done
    runcage gc
}

# The kernel charges them to the owner of the user namespace. Using up root's would disturb the machine that runs the test.
# bats test_tags=native,guest
@test "a sandbox's inotify instances count against a user of its own, and not against the host's root" {
    local agent owner
    agent=$(agent_of "$ID")
    owner=$(/usr/bin/python3 -c 'import fcntl, sys
NS_GET_OWNER_UID = 0xb704
print(int.from_bytes(fcntl.ioctl(0, NS_GET_OWNER_UID, bytes(4)), sys.byteorder))' <"/proc/$agent/ns/user")
    assert_equal "$owner" "$(field_of "$agent" Uid)"
    ((owner > 0))
}
