#!/usr/bin/env bats
# What hangs, and so takes a bound's worth of waiting. The cases run side by side.

load ../helpers

# hanging POINT: a bundle of that name, whose hook there leaves its pid and hangs.
hanging() {
    reset_config
    args sleep 300
    hook "$1" "echo \$\$ >$WORK/$1.pid; exec sleep 300"
    [[ $1 != poststart ]] || limit wallTime 200ms
    mkdir "$WORK/$1"
    jq --arg rootfs "$PWD/rootfs" '.root.path = $rootfs' config.json >"$WORK/$1/config.json"
}

hangs_in_prestart() {
    create --bundle "$WORK/prestart" prestart &
    eventually test -s "$WORK/prestart.pid"
    runcage delete --force prestart
    assert_status 1 wait $!
}

hangs_in_poststart() { assert_status 137 runcage run --bundle "$WORK/poststart" poststart; }

hangs_in_poststop() {
    start_detached --bundle "$WORK/poststop" poststop
    assert_contains "$(runcage delete --force poststop 2>&1)" "timeout of 20s"
}

is_not_read() {
    local reader
    mkfifo "$WORK/unread.out"
    exec {reader}<>"$WORK/unread.out"
    start_detached unread {reader}>&-
    eventually has_status unread stopped
    runcage delete --force unread
}

# In cgroup v1 nothing dies while a cgroup above it is frozen.
is_frozen_from_above() {
    local freezer=/sys/fs/cgroup/freezer/above/freezer.state
    start_detached --bundle "$WORK/frozen" frozen
    echo FROZEN >$freezer
    runcage delete --force frozen 2>"$WORK/frozen.err" || echo failed >>"$WORK/frozen.err"
    echo THAWED >$freezer
    [[ $(cat "$WORK/frozen.err") == *"would not die"*failed ]]
    assert_contains "$(runcage gc)" "removed container frozen"
    find /sys/fs/cgroup -maxdepth 2 -name above -delete
}

@test "no hook that hangs, reader that stops or frozen parent holds up a deadline, a receipt or delete --force for good" {
    local cases=(hangs_in_{prestart,poststart,poststop} is_not_read) jobs=() point name job
    is_cgroup_v2 || cases+=(is_frozen_from_above)
    for point in prestart poststart poststop; do hanging $point; done
    mkdir "$WORK/frozen"
    jq 'del(.hooks) | .linux.cgroupsPath = "/above/runcage-frozen"' "$WORK/prestart/config.json" >"$WORK/frozen/config.json"
    reset_config
    args probe flood 100000
    for name in "${cases[@]}"; do
        (trap - ERR DEBUG && set -e && "$name") </dev/null 3>&- &
        jobs+=($!)
    done
    for job in "${jobs[@]}"; do wait "$job"; done
    for point in prestart poststart poststop; do eventually is_gone "$(cat "$WORK/$point.pid")"; done
    assert_equal "$(jq -r 'select(.event == "end" and .container != "frozen") | "\(.container):\(.ending)"' "$AUDIT" | sort | xargs)" \
        "poststart:wall-time poststop:killed prestart:lost unread:exited"
    assert_nothing_left
}

@test "delete --force lets a foreground run finish a slow poststop hook, which so runs once" {
    args sleep 300
    hook poststop "echo ran >>$WORK/ran; sleep 7"
    runcage run c </dev/null &>/dev/null 3>&- &
    eventually has_status c running
    runcage delete --force c
    assert_status 137 wait $!
    assert_equal "$(cat "$WORK/ran") $(events)" "ran start end"
}
