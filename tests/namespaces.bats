#!/usr/bin/env bats
# New and joined namespaces, and pods.
# shellcheck disable=SC2016

load helpers

join_pod_of() {
    local pid
    pid=$(state_of "$1" pid)
    join_namespace network "/proc/$pid/ns/net"
    for type in ipc uts pid; do join_namespace $type "/proc/$pid/ns/$type"; done
}

@test "every namespace is new, and the names and sysctls are the container's own" {
    config '.hostname = "cage" | .domainname = "example" | .linux.sysctl = {"net.ipv4.ip_unprivileged_port_start": "7", "kernel.msgmax": "4321"}'
    script 'for type in mnt pid net ipc uts cgroup; do readlink /proc/self/ns/$type; done
        cd /proc/sys; echo $$ $(cat kernel/hostname kernel/domainname net/ipv4/ip_unprivileged_port_start kernel/msgmax)'
    run -0 runcage run c
    for type in mnt pid net ipc uts cgroup; do assert_lacks "$output" "$(readlink /proc/self/ns/$type)"; done
    assert_equal "${lines[6]}" "1 cage example 7 4321"
    [[ $(cat /proc/sys/kernel/msgmax) != 4321 ]]
}

# bats test_tags=guest,native
@test "a new network namespace is what sysfs shows, wherever that is mounted, and the warden stays outside it" {
    ip netns add busy
    ip -n busy link add near type veth peer name far
    in_busy() { nsenter --net=/run/netns/busy runcage "$@"; }
    script 'ls /sys/class/net; ip -o link | cut -d" " -f2,3'
    for order in . 'sort_by(.type != "sysfs")' 'sort_by(.type == "sysfs")'; do
        config ".mounts |= $order"
        assert_equal "$(in_busy run c | grep -w 'lo\|near' | xargs)" "lo lo: <LOOPBACK,UP,LOWER_UP>"
    done
    config '.mounts |= map(select(.type != "sysfs"))'
    RUNTIME=in_busy create c
    [[ /proc/$(warden_of c)/ns/net -ef /run/netns/busy ]]
    [[ ! /proc/$(state_of c pid)/ns/net -ef /run/netns/busy ]]
}

# bats test_tags=native
@test "hooks, the workload and the warden have every CPU" {
    (($(nproc) > 1)) || skip "there is one CPU"
    all=$(grep Cpus_allowed_list /proc/self/status)
    hook prestart "grep -h Cpus_allowed_list /proc/self/status /proc/\$(jq .pid)/status | uniq >$WORK/prestart"
    hook createContainer "grep Cpus_allowed_list /proc/self/status >$WORK/createContainer; taskset -p 1 1"
    create c
    assert_equal "$(cat "$WORK/prestart")" "$all"
    assert_equal "$(cat "$WORK/createContainer")" "$all"
    for pid in "$(state_of c pid)" "$(warden_of c)"; do
        assert_equal "$(grep Cpus_allowed_list "/proc/$pid/status")" "$all"
    done
}

# bats test_tags=native
@test "a set-up that fails says why, even if the warden hears of it only after the process has gone" {
    late() { strace -o /dev/null -e trace=wait4 -e inject=wait4:delay_enter=500ms runcage "$@"; }
    # Init gets as far as this mount with the network namespace unread.
    config '.mounts = .mounts[:5] + [{destination: "/bin/busybox/x", type: "tmpfs", source: "tmpfs"}] + .mounts[5:]
        | .mounts = [range(400) | {destination: "/m\(.)", type: "tmpfs", source: "tmpfs"}] + .mounts'
    run -1 late run c
    assert_contains "$output" 'error mounting "tmpfs" to rootfs at "/bin/busybox/x"'
}

# bats test_tags=native
@test "a namespace that cannot be made is named in the receipt, and a runtime that cannot leave a network ends" {
    sabotaged() { strace -o /dev/null -e "trace=${1%%:*}" -e "inject=$1" "${@:2}" runcage run c; }
    hook poststop "readlink /proc/self/ns/net >>$WORK/seen"
    run -1 sabotaged unshare:error=ENOSPC --follow-forks
    assert_equal "$(receipt '"\(.ending): \(.reason)"')" "failed: its namespaces or its root could not be made"

    # To seal a network the warden checks that it could come back, goes there, and with the third call comes back.
    run -0 sabotaged setns:error=ENOMEM:when=3
    run -1 sabotaged setns:error=ENOMEM:when=3+
    assert_contains "$output" "cannot return to the runtime's own network"
    runcage delete --force c
    assert_equal "$(uniq -c "$WORK/seen" | xargs)" "3 $(readlink /proc/self/ns/net)"
    assert_nothing_left
}

@test "a host namespace is refused, by omission and by path" {
    for type in network:net pid:pid ipc:ipc uts:uts mount:mnt; do
        reset_config
        drop_namespace "${type%:*}"
        assert_refused "no ${type%:*} namespace"
        join_namespace "${type%:*}" "/proc/$$/ns/${type#*:}"
        assert_refused "is the host's"
    done
}

@test "as runcage-trusted, a host namespace is shared" {
    drop_namespace network
    drop_namespace pid
    script 'readlink /proc/self/ns/net; sleep 30 &'
    assert_equal "$(runcage-trusted run c)" "$(readlink /proc/self/ns/net)"
    assert_nothing_left
}

# bats test_tags=guest
@test "a container with the same profile can be joined" {
    script 'probe listen 127.0.0.1 8080; echo ready; exec sleep 30'
    start_detached a
    eventually grep -q ready "$WORK/a.out"
    join_pod_of a
    script 'probe tcp 127.0.0.1 8080; cat /proc/1/comm; sleep 30 &'
    assert_equal "$(runcage run b | xargs)" "ok sleep"
    assert_equal "$(receipt .teardown)" clean
    has_status a running
}

@test "a container with another profile, or anything else, cannot be joined" {
    args sleep 30
    RUNTIME=runcage-agent start_detached agent
    RUNTIME=runcage-trusted start_detached trusted
    runc run -d stranger </dev/null &>/dev/null 3>&-
    for pid in "$(state_of agent pid)" "$(state_of trusted pid)" "$(runc state stranger | jq .pid)"; do
        for type in network:net pid:pid ipc:ipc; do
            reset_config
            join_namespace "${type%:*}" "/proc/$pid/ns/${type#*:}"
            assert_refused "not a runcage container with the same profile"
        done
    done
    runc delete --force stranger
}

@test "a path that is no namespace, or of another type, is an error" {
    join_namespace network /etc/passwd
    run -1 runcage run c
    assert_contains "$output" "/etc/passwd is not a network namespace"
    join_namespace network /proc/self/ns/ipc
    run -1 runcage-trusted run c
    assert_contains "$output" "is not a network namespace"
}

@test "a pause container runs nothing of the bundle's, has no wall time, and stops when asked" {
    policy '{"default": {"limits": {"wallTime": "2s"}}}'
    annotate io.kubernetes.cri.container-type sandbox
    script 'echo ran'
    start_detached pause
    reset_config
    join_pod_of pause
    script 'cat /proc/1/environ; ls /proc/1/fd/; sleep 30'
    run -137 runcage run member
    assert_contains "$output" "environ': Permission denied"
    has_status pause running
    runcage kill pause
    eventually has_status pause stopped
    assert_equal "$(cat "$WORK/pause.out")$(receipt '[.ending, .exitCode]')" '["exited",0]'
    assert_decision replaced program limits.wallTime
}

# bats test_tags=guest
@test "a user namespace works with scratch, whoever owns the rootfs" {
    use_user_namespace
    script 'touch /tmp/a /workspace/b /root/c && echo x >/dev/null && echo $(cat /proc/self/uid_map) >/dev/stdout'
    assert_equal "$(runcage run c)" "0 100000 65536"
    chown -R 100000:100000 rootfs
    assert_equal "$(runcage run c)" "0 100000 65536"
    mkdir rootfs/{tmp,workspace}
    chown 100000 rootfs/{tmp,workspace}
    assert_equal "$(runcage-trusted run c)" "0 100000 65536"
}

@test "a sysctl of the whole machine is an error even without enforcement" {
    for key in vm.swappiness net/../vm/swappiness; do
        # With the value that it has, so that the machine stays as it is even if the write gets through.
        config '.linux.sysctl = {($key): $value}' --arg key $key --arg value "$(</proc/sys/vm/swappiness)"
        run -1 runcage-trusted run c
        assert_contains "$output" "not in a separate kernel namespace"
    done
}
