#!/usr/bin/env bats
# The checks that other tests rely on can fail.
# shellcheck disable=SC2016,SC2154

load helpers

# assert_noticed TEXT: what is left here stays, so there is no need to wait for it to go.
assert_noticed() {
    PATIENCE=0 run -1 assert_nothing_left
    assert_contains "$output" "$1"
}

@test "assert_nothing_left notices a state, a cgroup and a mount" {
    assert_nothing_left
    cgroup=/sys/fs/cgroup/pids/runcage-left
    if is_cgroup_v2; then cgroup=/sys/fs/cgroup/runcage-left; fi
    for directory in /run/runcage/left $cgroup; do
        mkdir -p "$directory"
        assert_noticed "$directory"
        rmdir "$directory"
    done
    mount -t tmpfs left rootfs/root
    assert_noticed "$WORK/bundle/rootfs/root"
    umount rootfs/root
    assert_nothing_left
}

@test "assert_nothing_left notices a helper process, even a stopped one" {
    for name in runcage runcage-{tether,gateway,keeper,disk,relay}; do
        cp /bin/sleep "$name"
        "./$name" 60 3>&- &
        eventually grep -qx "$name" /proc/$!/comm
        assert_noticed "$! ./$name"
        kill -STOP $!
        assert_noticed "$! ./$name"
        kill -KILL $!
        assert_status 137 wait $!
    done
    assert_nothing_left
}

# bats test_tags=native
@test "assert_nothing_left knows a real container's helpers by their names" {
    policy '{"default": {"network": {"allow": ["web.test:80"]}}}'
    args sleep 60
    start_detached c
    runcage exec c sh -c 'sleep 60 &' </dev/null >"$WORK/exec.out" 2>&1 3>&-
    # The warden, the watchdog, the gateway's supervisor and the relay of the exec's background process.
    sees_them() { (($(runtime_processes | wc -l) >= 4)); }
    eventually sees_them
    runcage delete --force c
    assert_nothing_left
}

# run_suite SCRIPT: tests/run.sh, in a tree whose gvisor suite is that script.
run_suite() {
    install -D "$PROJECT/tests/run.sh" tests/run.sh
    install <(printf '#!/bin/sh\n%s\n' "$1") tests/gvisor.sh
    install <(printf '#!/bin/sh\necho ok 1 another\n') tests/sanitized.sh
    tests/run.sh "${@:2}"
}

@test "a suite fails if it skips every test, runs none or dies, though another passes" {
    run -0 run_suite 'echo "ok 1 one # skip"; echo ok 2 two' gvisor + sanitized
    assert_equal "${lines[-1]}" "2 passed, 0 failed, 1 skipped"
    for suites in "gvisor + sanitized" "sanitized + gvisor"; do
        for case in 'echo "ok 1 one # skip why"; echo "ok 2 # SKIP"|passed no test' 'echo 1..0|passed no test' 'echo ok 1; exit 1|did not finish'; do
            # shellcheck disable=SC2086 # it is a list of words
            run -1 run_suite "${case%|*}" $suites
            assert_contains "$output" "not ok - the gvisor suite ${case#*|}"
            run -1 tests/run.sh total
        done
    done
}
