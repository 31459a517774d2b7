#!/usr/bin/env bats
# Capabilities, system calls, devices, and the bundles that are refused outright.
# shellcheck disable=SC2016

load helpers

status_lines() {
    args grep -E "^($1):" /proc/self/status
    "${2:-runcage}" run c | cut -f2- | xargs
}

refuses() {
    reset_config
    config "$1"
    assert_refused "$2"
}

@test "capabilities are dropped and no new privileges can be gained" {
    config '.process.noNewPrivileges = false'
    args probe no-new-privileges
    assert_equal "$(runcage run c)" 1
    assert_equal "$(status_lines 'CapEff|CapBnd')" "0000000000000000 0000000000000000"
    assert_decision dropped capabilities capabilities
    assert_equal "$(status_lines 'CapEff|CapBnd|NoNewPrivs' runcage-trusted)" "00000000a80425fb 00000000a80425fb 0"
}

@test "a profile's capabilities are the most that a bundle keeps, and are never added" {
    policy '{"default": {"capabilities": ["CAP_CHOWN", "CAP_IPC_LOCK"]}}'
    assert_equal "$(status_lines CapEff)" 0000000000000001
}

@test "the user, groups, umask and ambient capabilities are the bundle's" {
    config '.process.user = {uid: 1000, gid: 50, additionalGids: [7, 8], umask: 63}
        | .process.capabilities += {inheritable: ["CAP_KILL"], ambient: ["CAP_KILL"]}'
    assert_equal "$(status_lines 'Umask|Uid|Gid|Groups|CapEff' runcage-trusted)" "0077 1000 1000 1000 1000 50 50 50 50 7 8 0000000000000020"
}

# bats test_tags=native
@test "the workload starts with no signal blocked or ignored" {
    args grep -E '^Sig(Blk|Ign):' /proc/self/status
    assert_equal "$(trap '' PIPE CHLD USR1 && runcage run c | cut -f2 | xargs)" "0000000000000000 0000000000000000"
}

# bats test_tags=guest
@test "dangerous system calls are shut, though the bundle has no seccomp profile" {
    # The arguments are invalid or harmless, so that a call which gets through does nothing.
    calls=('call unshare 0' 'call setns -1' 'call mount' 'call open_tree -1' 'call bpf -1' 'call io_uring_setup'
        'call keyctl -1' 'call add_key' 'call perf_event_open' 'call userfaultfd 1' 'clone 0x10000000'
        'call socket 17 3' 'call socket 0x100000011 3' 'call socket 2 3 1' 'call ioctl -1 0x5412' 'call ioctl -1 0x100005412'
        'call ioctl -1 0x541c')
    script "$(printf 'probe %s;' "${calls[@]}")"
    assert_equal "$(runcage run c | sort | uniq -c | xargs)" "${#calls[@]} EPERM"
    run runcage-trusted run c
    assert_equal "${#lines[@]}" "${#calls[@]}"
    assert_lacks "$output" EPERM
}

@test "calls outside the list seem not to exist, so threads fall back from clone3" {
    script 'probe call clone3; probe call pidfd_getfd -1; probe thread; probe call socket 16 3 0; probe call socket 16 3 15'
    assert_equal "$(runcage run c | xargs)" "ENOSYS ENOSYS ok ok EPROTONOSUPPORT"
    assert_equal "$(runcage-trusted run c | xargs)" "EINVAL EBADF ok ok ok"
}

# bats test_tags=native
@test "a foreign ABI is killed" {
    [[ $(uname -m) == x86_64 ]] && "$PROBE" foreign-abi || skip "this machine does not run i386 code"
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", architectures: ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86"]}'
    args probe foreign-abi
    run -159 runcage run c
    assert_equal "$(receipt .ending)" signaled
    run -0 runcage-trusted run c
}

@test "a bundle's seccomp rules apply as well, with arguments and errno values" {
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [
        {names: ["getpgid", "no_such_call"], action: "SCMP_ACT_ERRNO", errnoRet: 18, args: [{index: 0, value: 5, op: "SCMP_CMP_EQ"}, {index: 0, value: 6, op: "SCMP_CMP_EQ"}]},
        {names: ["personality"], action: "SCMP_ACT_ERRNO", args: [{index: 0, value: 255, valueTwo: 8, op: "SCMP_CMP_MASKED_EQ"}]},
        {names: ["unshare"], action: "SCMP_ACT_ALLOW"}]}'
    script 'for pid in 0 5 6; do probe call getpgid $pid; done; probe call personality 8; probe call personality 0; probe call unshare 0'
    assert_equal "$(runcage run c | xargs)" "ok EXDEV EXDEV EPERM $(by_backend ok EINVAL ok) EPERM"
    config '.process.noNewPrivileges = false | .linux.seccomp.syscalls[0].errnoRet = 28'
    assert_equal "$(runcage-trusted run c | xargs)" "ok ENOSPC ENOSPC EPERM ok ok"
}

@test "an allowlist allows exactly the calls that it names, and keeps a condition on one of them" {
    numbers=$(cc -E -dM -include sys/syscall.h - </dev/null | sed -n 's/^#define __NR_\([a-z0-9_]*\) \([0-9]*\)$/\1 \2/p')
    harmless=(getpid getppid getuid geteuid getgid getegid sched_yield getpgid getsid)
    script "$(for name in "${harmless[@]}"; do sed -n "s/^$name /probe number /p" <<<"$numbers"; done)
        probe call getpgid 1"
    for left_out in "getuid getegid getsid" "geteuid getgid sched_yield"; do
        names=$(cut -d' ' -f1 <<<"$numbers" | jq -Rn --arg out "$left_out getpgid" '[inputs] - ($out / " ")')
        config ".linux.seccomp = {defaultAction: \"SCMP_ACT_ERRNO\", syscalls: [{names: $names, action: \"SCMP_ACT_ALLOW\"},
            {names: [\"getpgid\"], action: \"SCMP_ACT_ALLOW\", args: [{index: 0, value: 0, op: \"SCMP_CMP_EQ\"}]}]}"
        expected=$(for name in "${harmless[@]}"; do [[ " $left_out " == *" $name "* ]] && echo EPERM || echo ok; done | xargs)
        assert_equal "$(runcage run c | xargs)" "$expected EPERM"
    done
}

@test "compiled filters are cached, and a damaged cache changes nothing" {
    args probe call unshare 0
    rm -rf /run/runcage-cache
    assert_equal "$(runcage run c)" EPERM
    before=$(stat -c %i /run/runcage-cache/*)
    assert_equal "$(runcage run c)" EPERM
    assert_equal "$(stat -c %i /run/runcage-cache/*)" "$before"
    for entry in /run/runcage-cache/*; do printf '\6\0\0\0\0\0\377\177' | dd of="$entry" conv=notrunc status=none; done
    assert_equal "$(runcage run c)" EPERM
}

# bats test_tags=guest,native
@test "only the default devices can be opened, even by a workload that may make nodes" {
    policy '{"default": {"capabilities": ["CAP_MKNOD"]}}'
    script 'mknod /dev/mine c 1 5 && head -c 1 /dev/mine | wc -c; mknod /dev/other c 240 0 && cat /dev/other'
    run -1 runcage run c
    assert_equal "$output" $'1\nmknod: /dev/other: Operation not permitted'
    run -1 runcage-trusted run c
    assert_contains "$output" "can't open '/dev/other': Operation not permitted"
    config '.linux.resources.devices += [{allow: true, type: "c", major: 240, access: "r"}]'
    run -1 runcage-trusted run c
    assert_contains "$output" "can't open '/dev/other': No such device"
}

@test "as runcage-trusted, a bundle's devices are made" {
    config '.linux.devices = [{path: "/dev/sub/zero", type: "c", major: 1, minor: 5, fileMode: 416, uid: 7, gid: 8}]'
    args stat -c '%a %u %g %t:%T' /dev/sub/zero
    assert_equal "$(runcage-trusted run c)" "640 7 8 1:5"
    assert_refused "adds the device /dev/sub/zero"
}

@test "what only a deliberate choice could ask for is refused" {
    refuses '.linux.resources.devices = [{allow: true, access: "rwm"}]' privileged
    refuses '.linux.rootfsPropagation = "rshared"' "shared propagation"
    refuses '.mounts[-1].options += ["shared"]' "shared propagation"
    refuses '.mounts[5].options = ["rw"]' "writable sysfs"
    refuses '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup"}]' "writable cgroup"
    refuses '.mounts += [{destination: "/d", type: "overlay", options: ["lowerdir=/etc"]}]' "of type overlay"
    refuses '.mounts += [{destination: "/unmasked", type: "proc"}]' "belongs at /proc"
    refuses '.linux.netDevices = {eth0: {}}' linux.netDevices
    refuses '.linux.resources.cpu.realtimeRuntime = 1000' realtimeRuntime
    refuses '.process.scheduler = {policy: "SCHED_FIFO", priority: 1}' process.scheduler
    refuses '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", listenerPath: "/run/l"}' listenerPath
    refuses '.linux.sysctl = {"net.ipv4.conf.all.route_localnet": "1"}' "could undo the seal"
    refuses '.linux.futureField = true' linux.futureField
    refuses '.annotations["io.runcage.profile"] = "trusted"' io.runcage.profile
    reset_config
    assert_refused --preserve-fds --preserve-fds 1 3</dev/null
    assert_refused --no-pivot --no-pivot
}

@test "as runcage-trusted, an unknown field is ignored, and one that is not implemented is an error" {
    config '.linux.futureField = true'
    runcage-trusted run c
    config '.linux.intelRdt = {closID: "x"}'
    run -1 runcage-trusted run c
    assert_equal "$output" "runcage: linux.intelRdt is not supported"
}
