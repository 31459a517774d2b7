#!/usr/bin/env bats
# The six OCI hook points.
# shellcheck disable=SC2016

load helpers

log_hooks() {
    for point in prestart createRuntime createContainer poststart poststop; do
        hook $point "echo $point \$(jq -r .status) \$(readlink /proc/self/ns/mnt) >>$WORK/hooks"
    done
    hook startContainer 'grep -o "\"status\":\"[a-z]*\"" >/tmp/from-hook'
    args cat /tmp/from-hook
}

@test "every hook runs at its point, in its namespace, with the state" {
    log_hooks
    create c
    host=$(readlink /proc/self/ns/mnt)
    inside=$(readlink "/proc/$(state_of c pid)/ns/mnt")
    assert_equal "$(cat "$WORK/hooks")" "prestart created $host
createRuntime created $host
createContainer created $inside"
    runcage start c
    eventually has_status c stopped
    runcage delete c
    assert_equal "$(tail -n 2 "$WORK/hooks")" "poststart running $host
poststop stopped $host"
    assert_equal "$(cat "$WORK/c.out")" '"status":"created"'
}

@test "a foreground run has the same hooks" {
    log_hooks
    runcage run c
    assert_equal "$(cut -d' ' -f1 "$WORK/hooks" | xargs)" "prestart createRuntime createContainer poststart poststop"
}

@test "a createContainer hook finds the container's mounts at the rootfs's path, and works there" {
    hook createContainer "echo planted >$PWD/rootfs/run/file; echo here >>run/file"
    args cat /run/file
    run -0 runcage run c
    assert_equal "$output" $'planted\nhere'
}

@test "a hook that fails stops the container, says why, and poststop still runs" {
    for point in prestart createRuntime createContainer startContainer poststart; do
        reset_config
        args sleep 30
        hook $point 'echo no good >&2; exit 3'
        hook poststop "touch $WORK/$point"
        run -1 runcage run c
        assert_contains "$output" "error running $point hook #0: exit status 3, output: no good"
        assert_equal "$(receipt .ending)" failed
        [[ -e $WORK/$point ]]
        assert_nothing_left
    done
}

@test "a poststop hook that fails is a warning, and the next still runs" {
    hook poststop 'exit 1'
    hook poststop "touch $WORK/second"
    run -0 runcage run c
    assert_contains "$output" "warning: error running poststop hook #0"
    [[ -e $WORK/second ]]
}

@test "a hook is killed at its timeout" {
    hook prestart 'exec sleep 30'
    config '.hooks.prestart[0].timeout = 1'
    run -1 runcage run c
    assert_contains "$output" "timeout of 1s"
    assert_nothing_left
}

@test "a startContainer hook is the image's code, so it is confined and gets none of the host's environment" {
    hook startContainer '{ env; grep -E "CapEff|Seccomp:" /proc/self/status; } >/tmp/seen'
    args cat /tmp/seen
    HOST_SECRET=made-up run -0 runcage run c
    assert_lacks "$output" made-up
    assert_contains "$output" $'CapEff:\t0000000000000000\nSeccomp:\t2'
}

@test "a startContainer hook is under the config's seccomp filter, which need not allow what starts the hook" {
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [{names: ["mkdir", "mkdirat", "memfd_create"], action: "SCMP_ACT_ERRNO"}]}'
    hook startContainer 'mkdir /tmp/made 2>/tmp/seen; true'
    args cat /tmp/seen
    run -0 runcage run c
    assert_contains "$output" "Operation not permitted"
    config 'del(.linux.seccomp)'
    run -0 runcage run c
    assert_equal "$output" ""
}

@test "a slow poststart hook does not stop the clock" {
    hook poststart "until grep -q . $WORK/dead; do sleep 0.05; [ -e /proc/\$(cat $WORK/pid)/cwd ] || echo yes >$WORK/dead; done"
    config '.hooks.poststart[0].timeout = 10'
    limit wallTime 200ms
    args sleep 30
    run -137 runcage run --pid-file "$WORK/pid" c
    assert_equal "$(receipt .ending)" wall-time
}
