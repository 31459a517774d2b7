#!/usr/bin/env bats
# What only the guest has: systemd, a user's session, cgroup v2 and AppArmor.
# shellcheck disable=SC2016,SC2034
# bats file_tags=guest

load ../helpers

cgroup_of() { echo "/sys/fs/cgroup$(cut -d: -f3 "/proc/$1/cgroup")"; }
under_systemd() { runcage --systemd-cgroup "$@"; }

as_user() {
    setpriv --reuid 1000 --regid 1000 --clear-groups env XDG_RUNTIME_DIR=/run/user/1000 HOME=/home/user USER=user TMPDIR=/tmp "$@" 3>&-
}

# start_session CONTROLLERS
start_session() {
    systemctl stop user@1000.service
    mkdir -p /etc/systemd/system/user@.service.d
    printf '[Service]\nDelegate=\nDelegate=%s\nTimeoutStartSec=300\n' "$1" >/etc/systemd/system/user@.service.d/delegate.conf
    systemctl daemon-reload
    systemctl start user@1000.service
    rm config.json
    chown -R 1000:1000 .
    as_user "$RUNCAGE" spec --rootless
    config '.process.terminal = false'
    AUDIT=/home/user/.local/state/runcage/audit.jsonl
}

@test "--systemd-cgroup puts the container in a scope, whose limits outlast a reload, and removes it" {
    config '.linux.cgroupsPath = "machine-test.slice:runcage:c" | .linux.resources.cpu.shares = 512'
    args sleep 300
    RUNTIME=under_systemd start_detached c
    cgroup=$(cgroup_of "$(state_of c pid)")
    assert_equal "$cgroup" /sys/fs/cgroup/machine.slice/machine-test.slice/runcage-c.scope/container
    runcage update --pids-limit 20 c
    systemctl daemon-reload
    assert_equal "$(cat "$cgroup"/{memory.max,pids.max,cpu.weight} | xargs) $(systemctl is-active runcage-c.scope)" "536870912 20 59 active"
    runcage exec c true
    runcage delete --force c
    run ! systemctl is-active runcage-c.scope
    assert_nothing_left
}

@test "under systemd a memory hog has its ending, and the name can be used again at once" {
    limit memory 32MiB
    args probe hog 200
    for _ in 1 2; do
        run -137 under_systemd run c
        assert_equal "$(receipt '[.ending, .usage.peakMemoryBytes > 30000000]')" '["memory",true]'
    done
}

@test "a shared network's gateway outlasts the scope of the container that came first, as CRI-O's pods need" {
    policy '{"default": {"limits": {"wallTime": "10m"}, "network": {"allow": ["mock.example:80"]}}}'
    ip netns add pod
    ip -n pod link set lo up
    join_namespace network /run/netns/pod
    args sleep 300
    for name in first second; do RUNTIME=under_systemd start_detached $name; done
    runcage exec first nslookup -type=a mock.example 127.0.0.1
    runcage delete --force first
    runcage exec second nslookup -type=a mock.example 127.0.0.1
    runcage delete --force second
    assert_nothing_left
}

@test "a plain container's annotations become properties of its scope, and unified keys are written" {
    annotate org.systemd.property.TimeoutStopUSec "uint64 7000000"
    config '.linux.resources.unified = {"memory.high": "104857600"}'
    args sleep 300
    runcage-trusted --systemd-cgroup run -d c </dev/null &>/dev/null 3>&-
    assert_equal "$(systemctl show -P TimeoutStopUSec runcage-c.scope) $(cat "$(cgroup_of "$(state_of c pid)")/memory.high")" "7s 104857600"
}

@test "an AppArmor profile confines init and an exec" {
    apparmor_parser --quiet --replace --skip-cache <<<'profile caged flags=(attach_disconnected) { file, signal, deny /etc/passwd r, }'
    script 'cat /proc/self/attr/current /etc/passwd; exec sleep 300'
    config '.process.apparmorProfile = "caged"'
    start_detached c
    eventually grep -q "Permission denied" "$WORK/c.err"
    assert_equal "$(cat "$WORK/c.out")" "caged (enforce)"
    run -1 runcage exec c cat /etc/passwd
    runcage exec --apparmor unconfined c cat /etc/passwd
}

@test "rootless, a controller that is not delegated is a refusal that says how to get it" {
    start_session "memory pids"
    args true
    run -1 as_user "$RUNCAGE" --systemd-cgroup run c
    assert_contains "$output" "Delegate=cpu memory pids"
}

@test "rootless under a user session, the default profile holds" {
    start_session "cpu memory pids"
    script 'touch /tmp/ok && ! touch /no && ! probe udp 127.0.0.11 53 && cat /sys/fs/cgroup/pids.max; exec sleep 300'
    limit memory 32MiB
    as_user "$RUNCAGE" --systemd-cgroup run -d c </dev/null >"$WORK/out" 2>&1
    eventually grep -qx 128 "$WORK/out"
    assert_contains "$(cgroup_of "$(as_user "$RUNCAGE" state c | jq .pid)")" user@1000.service/user.slice/runcage-c.scope/container
    as_user "$RUNCAGE" pause c
    as_user "$RUNCAGE" resume c
    run -137 as_user "$RUNCAGE" exec c probe hog 200
    as_user "$RUNCAGE" delete --force c
    assert_equal "$(receipt '[.ending, .teardown]')" '["memory","clean"]'
}

@test "rootless podman runs under the default profile, with contrib's configuration" {
    mount -t tmpfs -o mode=755 local /usr/local
    cp -a "$BUILD/libexec" /usr/local/
    install -D "$RUNCAGE" /usr/local/bin/runcage
    install -D -m 644 -t /etc/containers/containers.conf.d "$PROJECT/contrib/podman/runcage.conf"
    start_session "cpu memory pids"
    run -7 --separate-stderr as_user env PATH=/usr/bin podman --runtime runcage --storage-driver vfs --events-backend none --cgroup-manager systemd \
        run --rm --network none --log-driver k8s-file --rootfs "$PWD/rootfs" sh -c 'touch /tmp/ok && ! touch /no && cat /sys/fs/cgroup/pids.max; exit 7'
    assert_equal "$output $(receipt '[.ending, .exitCode]')" '128 ["exited",7]'

    podman() { as_user env PATH=/usr/bin podman --runtime runcage --storage-driver vfs --events-backend none --cgroup-manager systemd "$@"; }
    echo '{"default": [{"type": "insecureAcceptAnything"}]}' >/etc/containers/policy.json
    # The watched caps need an extended attribute on a vfs layer, which this kernel's tmpfs cannot hold.
    as_user sh -c 'mkdir -p /home/user/.config/runcage && cat >/home/user/.config/runcage/policy.json <<END
{"version": 1, "profiles": {"default": {"limits": {"scratch": "none", "scratchFiles": "none"}}}}
END'
    tar -C rootfs --owner 0 --group 0 -cf "$WORK/image.tar" .
    podman import --quiet "$WORK/image.tar" localhost/test
    podman run --name c --network none --log-driver k8s-file localhost/test sh -c 'touch /tmp/a && ln /tmp/a /workspace/b && ! touch /no'
    assert_contains "$(podman diff c)" "A /workspace/b"
    rm -r /home/user/.config/runcage
}

@test "the timer's service runs gc" {
    sed "s|^ExecStart=runcage|ExecStart=$RUNCAGE|" "$PROJECT/contrib/packaging/runcage-gc.service" >/etc/systemd/system/runcage-gc.service
    cp "$PROJECT/contrib/packaging/runcage-gc.timer" /etc/systemd/system/
    policy "{\"default\": {\"artifacts\": {\"dir\": \"$WORK/artifacts\", \"keep\": \"1ms\"}}}"
    mkdir -m 700 "$WORK/artifacts"
    script 'echo result >/output/file'
    runcage run c
    [[ -n $(ls "$WORK/artifacts") ]]
    systemctl daemon-reload
    systemctl start runcage-gc.timer runcage-gc.service
    assert_equal "$(systemctl is-active runcage-gc.timer) [$(ls "$WORK/artifacts")]" "active []"
    systemctl stop runcage-gc.timer
}

@test "a huge page limit is applied" {
    config '.linux.resources.hugepageLimits = [{pageSize: "2MB", limit: 4194304}]'
    create c
    assert_equal "$(cat "$(cgroup_of "$(state_of c pid)")/hugetlb.2MB.max")" 4194304
}

@test "rootless, an exec reaches a sandbox of once, although its reaper is not dumpable" {
    start_session "cpu memory pids"
    as_user "$RUNCAGE" --systemd-cgroup once --rootfs rootfs --limit wallTime=10m -- \
        sh -c 'echo inside >/tmp/mark; echo ready; exec sleep 600' </dev/null >"$WORK/out" 2>&1 3>&- &
    eventually grep -qx ready "$WORK/out"
    id=$(as_user "$RUNCAGE" list -q)
    seen=$(as_user "$RUNCAGE" exec "$id" cat /tmp/mark /proc/1/comm | xargs)
    as_user "$RUNCAGE" kill "$id" KILL
    assert_status 137 wait $!
    assert_equal "$seen" "inside runcage-reaper"
}
