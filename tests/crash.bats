#!/usr/bin/env bats
# What docs/recovery.md promises after a kill, a full disk, a damaged store or a restart. The rounds of kills and
# faults, and the cases that have a long wait, are in crash/.
# shellcheck disable=SC2016

load helpers

STATE=/run/runcage/c/state.json

edit_state() { jq -c "$@" <$STATE >"$WORK/state" && cp "$WORK/state" $STATE; }
watchdog_of() { pgrep -P "$(warden_of "$1")" -x runcage-tether; }
started() { grep -q ok "$WORK/$1.out"; }
last_exec_end() { jq -rcs "map(select(.event == \"exec-end\")) | last | $1" "$AUDIT"; }

# small_disk FOLDER, and later fill FOLDER
small_disk() { mkdir -p "$1" && mount -t tmpfs -o size=256k tmpfs "$1"; }
fill() { run ! dd if=/dev/zero of="$1/filler" bs=4k count=100 oflag=append conv=notrunc; }

teardown() {
    rm -f /run/runcage/filler
    if mountpoint -q "${AUDIT%/*}"; then umount "${AUDIT%/*}"; fi
    teardown_bundle
    if mountpoint -q /run/runcage; then umount -l /run/runcage; fi
}

# bats test_tags=native
@test "all of a container dies with its warden, though it is paused or shares its pid namespace" {
    args sleep 60
    start_detached pod
    join_namespace pid "/proc/$(state_of pod pid)/ns/pid"
    script 'probe outlive 60 & exec sleep 60'
    start_detached c
    eventually started c
    pids=$(runcage ps --format json c | jq '.[]')
    assert_equal "$(wc -l <<<"$pids")" 2
    runcage pause c
    kill_warden c
    for pid in $pids; do eventually is_gone "$pid"; done
    has_status pod running
}

# bats test_tags=native
@test "a container ends if its watchdog is killed, and gc ends one whose watchdog died with its warden" {
    args probe outlive 60
    start_detached c
    kill -KILL "$(watchdog_of c)"
    eventually has_status c stopped
    assert_equal "$(receipt '[.ending, .reason]')" "[\"lost\",\"the warden's watchdog died\"]"
    start_detached d
    eventually started d
    pid=$(state_of d pid) watchdog=$(watchdog_of d)
    kill -STOP "$(warden_of d)"
    eventually grep -q 'T (stopped)' "/proc/$(warden_of d)/status"
    kill -KILL "$watchdog"
    kill_warden d
    run ! is_gone "$pid"
    runcage gc
    eventually is_gone "$pid"
    assert_equal "$(receipt '[.container, .ending]') $(state_of d)" '["d","lost"] stopped'
}

@test "an exec whose warden is killed gets one record of its end, from gc or from delete" {
    args sleep 60
    start_detached c
    for mender in gc "delete --force c"; do
        runcage exec c probe outlive 60 </dev/null >"$WORK/$mender.out" 2>&1 3>&- &
        eventually started "$mender"
        before=$(events)
        runcage gc
        assert_equal "$(events)" "$before"
        kill -KILL $!
        assert_status 137 wait $!
        # shellcheck disable=SC2086
        runcage $mender
        assert_equal "$(last_exec_end .ending)" lost
    done
    assert_equal "$(events)" "start exec exec-end exec end exec-end"
    assert_nothing_left
}

@test "a receipt that has no room even at delete frees the ID, fails the delete, and is written by gc" {
    small_disk "${AUDIT%/*}"
    args sleep 60

    # A decision for each of these makes the receipt too long for the log's last page.
    config '.process.env += [range(100) | "DROPPED_\(.)=x"]'
    start_detached c
    fill "${AUDIT%/*}"
    run -1 runcage delete --force c
    assert_contains "$output" 'its end is not recorded yet ("runcage --root /run/runcage gc" tries again)'
    assert_equal "$(runcage list -q 2>&1)$(find /sys/fs/cgroup -name 'runcage-*')" ""
    runcage delete --force c
    run -1 runcage gc
    rm "${AUDIT%/*}/filler"
    args true
    runcage run c
    runcage gc
    runcage gc
    assert_equal "$(runcage audit list --json | jq -r '.[].ending' | xargs)" "exited killed"
    runcage audit verify
    assert_nothing_left
}

@test "a state store that is full starts nothing, and defeats neither a deadline nor delete" {
    small_disk /run/runcage
    limit wallTime 1s
    args sleep 60
    start_detached c
    fill /run/runcage
    script 'echo ran'
    eventually has_status c stopped
    fill /run/runcage
    run -1 runcage run d
    assert_contains "$output" "no space left on device"
    assert_lacks "$output" ran
    runcage delete --force c
    assert_equal "$(jq -r 'select(.container == "c") | .ending // .event' "$AUDIT" | xargs)" "start wall-time"
    rm /run/runcage/filler
    assert_nothing_left
}

@test "a state file that is cut short, empty, garbled or gone does not defeat delete --force" {
    args sleep 60
    for damage in "truncate -s 100" "truncate -s 0" "cp /bin/true" rm; do
        start_detached c
        warden=$(warden_of c)
        $damage $STATE
        run -1 runcage state c
        [[ $damage != rm ]] || { kill -KILL "$warden" && eventually is_gone "$warden"; }
        runcage delete --force c
        assert_nothing_left
    done
    assert_equal "$(jq -r '.ending // .event' "$AUDIT" | xargs)" "start killed start killed start killed start lost"
}

@test "with no readable state at all the deadline holds, and delete --force says what it could not do" {
    limit wallTime 500ms
    args sleep 60
    create c
    warden=$(warden_of c)
    cgroups=$(jq -r '.cgroup[].path' $STATE)
    runcage start c
    truncate -s 10 /run/runcage/c/*.json
    eventually is_gone "$warden"
    assert_equal "$(receipt .ending)" wall-time
    truncate -s 10 /run/runcage/c/*.json
    run -0 runcage delete --force c
    assert_contains "$output" "whatever it named is left"
    xargs rmdir <<<"$cgroups"
    assert_nothing_left
}

@test "state from an earlier boot touches nothing that now has its pids or its cgroup, and gets a receipt" {
    args sleep 60
    start_detached now
    cp -r /run/runcage/now /run/runcage/c
    edit_state '.boot = "00000000-0000-4000-8000-000000000000" | .provenance.execution = "earlier"'
    has_status c stopped
    run -1 runcage kill c KILL
    runcage delete --force c
    assert_equal "$(receipt '[.execution, .ending, .reason]')" '["earlier","lost","the host was restarted"]'
    has_status now running
}

@test "a process that has since been given the warden's or init's pid is left alone" {
    args sleep 60
    start_detached c
    pid=$(state_of c pid)
    kill_warden c
    eventually is_gone "$pid"
    sleep 60 3>&- &
    eventually grep -qx sleep /proc/$!/comm
    edit_state '.warden.pid = $pid | .init.pid = $pid | .warden.startTime -= 1 | .init.startTime -= 1' --argjson pid $!
    has_status c stopped
    run -1 runcage kill c KILL
    runcage delete --force c
    kill -TERM $!
    assert_status 143 wait $!
    assert_nothing_left
}

@test "a cgroup that was frozen from outside, or a child of it, defeats neither a deadline nor delete --force" {
    freeze_within() {
        local folder
        folder=$(jq -r '.cgroup | (map(select(.controllers == "freezer"))[0] // .[0]).path' $STATE)/child
        mkdir "$folder"
        state_of c pid >"$folder/cgroup.procs"
        if is_cgroup_v2; then echo 1 >"$folder/cgroup.freeze"; else echo FROZEN >"$folder/freezer.state"; fi
    }
    args sleep 60
    start_detached c
    freeze_within
    runcage delete --force c
    assert_nothing_left
    limit wallTime 300ms
    create c
    freeze_within
    timeout 20 runcage start c || true
    eventually has_status c stopped
    assert_equal "$(receipt .ending)" wall-time
}

# bats test_tags=no-asan
@test "a clock that jumps moves no deadline, and doubles no receipt" {
    local fake=(env "LD_PRELOAD=$(echo /usr/lib/*/faketime/libfaketime.so.1)" FAKETIME_TIMESTAMP_FILE="$WORK/time"
        FAKETIME_NO_CACHE=1 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1)
    limit wallTime 500ms

    # The clock jumps once the start is recorded, and the output then has the warden look at its deadline.
    script 'until [ -e /shared/jumped ]; do sleep 0.01; done; echo; sleep 60'
    mkdir "$WORK/shared"
    bind_mount "$WORK/shared" /shared
    for jump in +400d -400d; do
        echo +0 >"$WORK/time"
        rm -f "$WORK/shared/jumped"
        "${fake[@]}" runcage create c </dev/null &>/dev/null 3>&-
        cp $STATE "$WORK/before"
        runcage start c
        echo "$jump" 1<>"$WORK/time"
        touch "$WORK/shared/jumped"
        eventually is_gone "$(warden_of c)"
        cp "$WORK/before" $STATE
        runcage delete --force c
        assert_equal "$(receipt '[.ending, .usage.wallMs >= 500]')" '["wall-time",true]'
    done
    [[ $("${fake[@]}" date -u +%Y) != "$(date -u +%Y)" ]]
    assert_equal "$(events)" "start end start end"
}

@test "a teardown that fails shows in the status, the log and the stats, and gc tries again" {
    hook poststop "mkdir -p /run/runcage/c/obstacle; [ ! -e $WORK/mended ] || rmdir /run/runcage/c/obstacle"
    run -1 runcage run c
    assert_contains "$output" "remove /run/runcage/c/obstacle"
    run -1 runcage gc
    assert_equal "$(events) $(runcage audit stats --json | jq .failedTeardowns)" "start end teardown teardown 2"
    touch "$WORK/mended"
    assert_equal "$(runcage gc)" "removed container c"
    assert_nothing_left
}

@test "a receipt that is in the log is not written again, though the state store never heard of it" {
    args sleep 60
    start_detached c
    cp /run/runcage/c/state.json "$WORK/before"
    warden=$(warden_of c)
    runcage kill c KILL
    eventually is_gone "$warden"
    cp "$WORK/before" /run/runcage/c/state.json
    runcage delete --force c
    assert_equal "$(events) $(receipt .ending)" "start end killed"
}

@test "gc removes the bare folder of a once that was killed before its first record" {
    mkdir -p /run/runcage/once-4194304-1
    runcage gc
    assert_nothing_left
}

# bats test_tags=no-asan
# ASan cannot run under strace.
@test "a warden that cannot be looked for is not taken for dead" {
    args sleep 60
    start_detached c
    blinded() { strace -qq -o /dev/null -e inject=pidfd_open:error=ENOMEM runcage "$@"; }
    assert_equal "$(blinded state c | jq -r .status)" running
    blinded gc
    run -1 blinded delete c
    run -1 blinded kill c KILL
    assert_contains "$output" "cannot allocate memory"
    assert_equal "$(state_of c) $(events)" "running start"
}

@test "gc writes the receipt of a container whose warden is dead and whose state is garbled" {
    args sleep 60
    start_detached c
    kill_warden c
    echo garbled >$STATE
    runcage gc
    assert_equal "$(events) $(receipt .ending)" "start end lost"
}

@test "gc leaves another runtime's containers alone, and makes no folder for an engine that is not there" {
    args sleep 60
    runc --root /run/shared create theirs </dev/null &>/dev/null 3>&-
    assert_equal "$(runcage --root /run/shared gc 2>&1)$(runcage --root /run/no/engine gc 2>&1)" ""
    assert_equal "$(runc --root /run/shared state theirs | jq -r .status)" created
    runc --root /run/shared delete --force theirs
    [[ ! -e /run/no ]]
}
