#!/usr/bin/env bats
# Parts of the specification and of runc that only a plain container can use.
# shellcheck disable=SC2016

load helpers

python() { /usr/bin/python3 "$@" 3>&-; }

@test "a seccomp agent gets the listener with the state, and answers for a call" {
    python - "$WORK/agent" >"$WORK/told" <<'END' &
import fcntl, json, socket, struct, sys
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen(); server.settimeout(20)
text, (listener,), *_ = socket.recv_fds(server.accept()[0], 65536, 1)
told = json.loads(text)
print(told["fds"], told["metadata"], told["state"]["id"], told["pid"] == told["state"]["pid"])
request = fcntl.ioctl(listener, 0xC0502100, bytes(80))
fcntl.ioctl(listener, 0xC0182101, request[:8] + struct.pack("qiI", 0, -18, 0))
END
    eventually is_listening_at "$WORK/agent"
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", listenerPath: $path, listenerMetadata: "note",
        syscalls: [{names: ["getpgid"], action: "SCMP_ACT_NOTIFY"}]}' --arg path "$WORK/agent"
    args probe call getpgid 0
    run -1 runcage-trusted run c
    wait $!
    assert_equal "$output $(cat "$WORK/told")" "EXDEV ['seccompFd'] note c True"
    assert_refused listenerPath
}

@test "a call newer than the profile gives ENOSYS, and an older one the profile's error" {
    jq -c '[.syscalls[] | select(.action == "SCMP_ACT_ALLOW").names[]]' /usr/share/containers/seccomp.json >"$WORK/names"
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ERRNO", syscalls: [{action: "SCMP_ACT_ALLOW", names: ($names[0] - ["getpgid"])}]}' --slurpfile names "$WORK/names"
    script 'probe call getpgid 0; probe number 500'
    assert_equal "$(runcage-trusted run c | xargs)" "EPERM ENOSYS"
}

# Debian 12's libseccomp does not know mseal, which is call 462. With a length of 0 it seals nothing.
@test "a rule holds for a call that is newer than libseccomp, or is refused" {
    script 'probe number 462'
    outside=$("$PROBE" number 462)
    assert_equal "$(runcage run c)" "$outside"
    jq -c '[.syscalls[] | select(.action == "SCMP_ACT_ALLOW").names[]]' /usr/share/containers/seccomp.json >"$WORK/names"
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ERRNO", architectures: ["SCMP_ARCH_X86", "SCMP_ARCH_X32", "SCMP_ARCH_ARM"],
        syscalls: [{action: "SCMP_ACT_ALLOW", names: ($names[0] + ["mseal"])}]}' --slurpfile names "$WORK/names"
    assert_equal "$(runcage-trusted run c)" "$outside"
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [{action: "SCMP_ACT_ERRNO", errnoRet: 18, names: ["mseal"]}]}'
    assert_equal "$(runcage-trusted run c)" EXDEV
    config '.linux.seccomp.syscalls[0].args = [{index: 0, value: 0, op: "SCMP_CMP_EQ"}]'
    run runcage-trusted run c
    [[ $output == EXDEV || $output == *"too old to compare the arguments of mseal" ]]
}

@test "netDevices moves an interface in, renamed, up and with its address" {
    ip link add moving type veth peer name staying
    ip address add 192.0.2.7/24 dev moving
    config '.linux.netDevices = {moving: {name: "inner%d"}}'
    script 'ip -o -4 address show inner0; ip -o link show inner0'
    run -0 runcage-trusted run c
    [[ ${lines[0]} == *192.0.2.7/24* && ${lines[1]} == *[,\<]UP[,\>]* ]]
    run -1 runcage-trusted run c
    assert_contains "$output" "linux.netDevices.moving"
}

@test "a memory policy is set" {
    [[ -e /proc/self/numa_maps ]] || skip "this kernel has no NUMA support"
    config '.linux.memoryPolicy = {mode: "MPOL_BIND", nodes: "0", flags: ["MPOL_F_STATIC_NODES"]}'
    args head -n 1 /proc/self/numa_maps
    assert_contains "$(runcage run c)" "bind=static:0"
}

@test "a mount can take the container's own ID mapping" {
    mkdir "$WORK/data"
    touch "$WORK/data/file"
    use_user_namespace
    chown -R 100000:100000 rootfs
    bind_mount "$WORK/data" /mapped idmap
    bind_mount "$WORK/data" /plain
    args stat -c %u /mapped/file /plain/file
    assert_equal "$(runcage-trusted run c | xargs)" "0 65534"
    assert_refused "maps user IDs"
}

@test "with shared propagation, mounts travel both ways" {
    mkdir "$WORK/data"
    mount -t tmpfs -o shared tmpfs "$WORK/data"
    mkdir "$WORK/data/inner"
    bind_mount "$WORK/data" /data rshared
    config '.linux.rootfsPropagation = "rshared" | .process.capabilities[] += ["CAP_SYS_ADMIN"]'
    args mount -t tmpfs made-inside /data/inner
    runcage-trusted run c
    assert_equal "$(findmnt -no SOURCE "$WORK/data/inner")" made-inside
}

@test "a container may share the host's mount namespace, or join another, and leaves no mount in the host's" {
    drop_namespace mount
    script 'readlink /proc/self/ns/mnt; exec sleep 60'
    RUNTIME=runcage-trusted start_detached c
    eventually grep -qF "$(readlink /proc/self/ns/mnt)" "$WORK/c.out"
    assert_equal "$(runcage exec c ls /bin/probe)" /bin/probe
    runcage delete --force c
    assert_nothing_left
    unshare --mount sleep 60 3>&- &
    eventually bash -c "[[ \$(readlink /proc/$!/ns/mnt) != \$(readlink /proc/self/ns/mnt) ]]"
    join_namespace mount "/proc/$!/ns/mnt"
    args readlink /proc/self/ns/mnt
    assert_equal "$(runcage-trusted run c)" "$(readlink "/proc/$!/ns/mnt")"
    kill $!
}

@test "--no-pivot gives the same root" {
    args ls /bin/probe /proc/1/comm
    runcage-trusted run --no-pivot c
}

@test "--pidfd-socket is sent a pidfd of init" {
    python - "$WORK/socket" >"$WORK/told" <<'END' &
import socket, sys
server = socket.socket(socket.AF_UNIX); server.bind(sys.argv[1]); server.listen(); server.settimeout(20)
name, (pidfd,), *_ = socket.recv_fds(server.accept()[0], 64, 1)
print(name.decode(), [line.split()[1] for line in open(f"/proc/self/fdinfo/{pidfd}") if line.startswith("Pid:")][0])
END
    eventually is_listening_at "$WORK/socket"
    create --pidfd-socket "$WORK/socket" c
    wait $!
    assert_equal "$(cat "$WORK/told")" "standard $(state_of c pid)"
}

@test "LISTEN_FDS passes sockets on, before the preserved descriptors" {
    echo first >"$WORK/a"
    echo second >"$WORK/b"
    script 'echo $LISTEN_FDS $LISTEN_PID $LISTEN_FDNAMES $(cat <&3; cat <&4)'
    activate() { sh -c 'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec "$@"' sh "$@" 3<"$WORK/a" 4<"$WORK/b"; }
    assert_equal "$(activate runcage-trusted run --preserve-fds 1 c)" "1 1 web first second"
    run -1 activate runcage run c
    assert_contains "$output" "LISTEN_FDS would hand"
}

@test "NOTIFY_SOCKET hears that a plain container is ready, and never reaches an enforced one" {
    python - "$WORK/manager" >"$WORK/told" <<'END' &
import socket, sys
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); manager.bind(sys.argv[1]); manager.settimeout(20)
for _ in range(2): print(*manager.recv(4096).decode().split())
END
    eventually test -S "$WORK/manager"
    script 'probe datagram "$NOTIFY_SOCKET" "STATUS=x
READY=1" >/dev/null; echo "[$NOTIFY_SOCKET]"'
    export NOTIFY_SOCKET=$WORK/manager
    assert_equal "$(runcage run c)" "[]"
    assert_equal "$(runcage-trusted run c)" "[/run/notify/notify.sock]"
    runcage-trusted run -d --pid-file "$WORK/pid" c </dev/null &>/dev/null 3>&-
    wait $!
    assert_equal "$(tail -n 1 "$WORK/told")" "READY=1 MAINPID=$(cat "$WORK/pid")"
}

@test "a label that cannot be applied stops the start" {
    [[ ! -e /sys/fs/selinux/enforce ]] || skip "SELinux is enabled here"
    config '.process.selinuxLabel = "system_u:system_r:container_t:s0"'
    run -1 runcage run c
    assert_contains "$output" "SELinux is not enabled"
    config 'del(.process.selinuxLabel) | .process.apparmorProfile = "no-such-profile"'
    run -1 runcage run c
    assert_contains "$output" "unable to apply the AppArmor profile no-such-profile"
}

@test "in a user namespace, a bind cannot shed its source's restrictions" {
    mkdir "$WORK/data" rootfs/{data,proc,dev,sys,run}
    mount -t tmpfs -o ro,nosuid tmpfs "$WORK/data"
    use_user_namespace
    bind_mount "$WORK/data" /data ro
    args grep -c '/data ro,nosuid' /proc/self/mountinfo
    runcage-trusted run c
    config '.mounts[-1].options = ["bind", "rw"]'
    run -1 runcage-trusted run c
    assert_contains "$output" "cannot clear locked flags"
}

@test "a joined user namespace needs no mappings in the config" {
    use_user_namespace
    args sleep 60
    start_detached first
    reset_config
    join_namespace user "/proc/$(state_of first pid)/ns/user"
    script 'touch /workspace/a && echo $(cat /proc/self/uid_map) >/dev/stdout'
    assert_equal "$(runcage run second)" "0 100000 65536"
}

@test "without a pid namespace of its own, a stopped container still takes SIGKILL" {
    drop_namespace pid
    runcage-trusted run --keep c
    runcage kill c KILL
    run -1 runcage kill c TERM
}

@test "a block I/O throttle is applied" {
    is_cgroup_v2 && skip "this reads a file of cgroup v1"
    disk=$(lsblk -dnro MAJ:MIN | head -n 1)
    [[ -n $disk && -e /sys/fs/cgroup/blkio/blkio.throttle.read_bps_device ]] || skip "this machine has no disk to throttle"
    config ".linux.cgroupsPath = \"/runcage-io\"
        | .linux.resources.blockIO.throttleReadBpsDevice = [{major: ${disk%:*}, minor: ${disk#*:}, rate: 1048576}]"
    create c
    assert_equal "$(cat /sys/fs/cgroup/blkio/runcage-io/blkio.throttle.read_bps_device)" "$disk 1048576"
}
