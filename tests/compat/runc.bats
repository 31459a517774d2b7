#!/usr/bin/env bats
# runcage-trusted beside runc. docs/compatibility.md lists the differences that are meant.
# shellcheck disable=SC2016

load ../helpers

setup() {
    setup_bundle
    RUNC=$BUILD/peers/runc
    [[ $("$RUNC" --version) == "runc version 1.4."* ]] || skip "the reference is runc 1.4, which takes micromamba to install"
    install -m 755 "$BATS_TEST_DIRNAME/inside.sh" rootfs/bin/inside
    mkdir -p "$WORK/data/sub" rootfs/state
    touch "$WORK/data/file" rootfs/state/file
    mount -t tmpfs -o nosuid tmpfs "$WORK/data/sub"
    cp -a rootfs "$WORK/pristine"
}

teardown() {
    [[ ! -e /run/runc/c ]] || "$RUNC" delete --force c
    teardown_bundle
}

# both FUNCTION: calls it with each runtime as $1, and compares all that it prints.
both() {
    local name
    for name in "$RUNC" runcage-trusted; do
        rm -rf rootfs && cp -a "$WORK/pristine" rootfs
        (set +e && trap - ERR && "$1" "$name") </dev/null 2>&1 3>&- | cat >"$WORK/${name##*/}.seen"
    done
    diff "$WORK"/{runc,runcage-trusted}.seen
}

look_inside() { "$1" run c && echo succeeded; }

# same_inside: each line of stdin is a change to the config.
same_inside() {
    local change failed=0
    while read -r change; do
        reset_config
        args inside
        config "def bind(options): .mounts += [{source: \"$WORK/data\", destination: \"/data\", options: options}];
            def map: [{containerID: 0, hostID: 100000, size: 65536}];
            def userns: .linux.namespaces += [{type: \"user\"}] | .linux.uidMappings = map | .linux.gidMappings = map;
            def cgroups: .mounts += [{destination: \"/sys/fs/cgroup\", type: \"cgroup\", options: [\"ro\", \"nosuid\", \"nodev\", \"noexec\"]}]; $change"
        if ! both look_inside || ! grep -qx succeeded "$WORK/runc.seen"; then
            echo "^^^ with $change: $(tail -n 1 "$WORK/runc.seen")"
            failed=1
        fi
    done
    return $failed
}

@test "the process looks the same" {
    same_inside <<'END'
.
.process.user = {uid: 1000, gid: 100, additionalGids: [4, 5], umask: 7}
.process.user = {uid: 4242, gid: 4242} | .process.noNewPrivileges = false
.process.capabilities = {}
.process.user.uid = 2 | .process.capabilities += {inheritable: ["CAP_KILL", "CAP_CHOWN"], ambient: ["CAP_KILL"]}
.process.env += ["A=1", "B=two words", "A=3", "HOME=/elsewhere", "EMPTY="]
.process.env += ["HOME="] | .process.cwd = "/made/for/it"
.process.rlimits = [{type: "RLIMIT_NOFILE", soft: 77, hard: 99}, {type: "RLIMIT_CORE", soft: 1, hard: 2}, {type: "RLIMIT_STACK", soft: 1048576, hard: 2097152}]
.process.oomScoreAdj = 321
.linux.seccomp = {}
.process.scheduler = {policy: "SCHED_BATCH", nice: 7}
.process.ioPriority = {class: "IOPRIO_CLASS_BE", priority: 6}
.linux.personality = {domain: "LINUX32"}
.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", flags: ["SECCOMP_FILTER_FLAG_LOG"], syscalls: [{names: ["ioprio_get"], action: "SCMP_ACT_ERRNO", errnoRet: 18}]}
END
}

@test "the namespaces look the same" {
    mkdir "$WORK"/pristine/{proc,dev,sys,run}
    same_inside <<'END'
.hostname = "one" | .domainname = "two" | .linux.sysctl = {"kernel.msgmax": "999", "net/ipv4/ip_unprivileged_port_start": "5"}
.linux.namespaces += [{type: "time"}] | .linux.timeOffsets = {monotonic: {secs: 86400, nanosecs: 5}, boottime: {secs: 100}}
.linux.namespaces |= map(select(.type != "network" and .type != "ipc" and .type != "uts"))
userns
userns | .process.user = {uid: 1000, gid: 1000, additionalGids: [9]} | .hostname = "mapped"
.linux.namespaces += [{type: "cgroup"}] | cgroups
END
}

@test "the mounts look the same" {
    mkdir "$WORK"/pristine/{proc,dev,sys,run,data}
    same_inside <<'END'
.root.readonly = true
.linux.maskedPaths = ["/proc/keys", "/sys/firmware", "/etc/passwd", "/nosuch"] | .linux.readonlyPaths = ["/proc/sys", "/state", "/nosuch"]
bind(["bind"])
bind(["rbind"])
bind(["rbind", "ro", "nosuid", "noexec", "noatime"])
bind(["rbind", "rro", "rnodev", "rnoatime"])
bind(["rbind", "rsuid", "nosymfollow"])
bind(["rbind", "rshared"])
bind(["rbind", "runbindable"])
.linux.rootfsPropagation = "shared"
.linux.rootfsPropagation = "rprivate"
.linux.rootfsPropagation = "unbindable"
bind(["bind"]) | .mounts[-1] += {uidMappings: map, gidMappings: map}
bind(["rbind", "ridmap"]) | .mounts[-1] += {uidMappings: map, gidMappings: map}
.mounts += [{destination: "/state", type: "tmpfs", source: "tmpfs", options: ["tmpcopyup", "size=1m"]}]
.mounts += [{destination: "/state", type: "tmpfs", source: "tmpfs", options: ["ro", "mode=711", "uid=5", "nr_inodes=99", "sync"]}]
.mounts += [{destination: "/data", source: "rootfs/dev/shm", options: ["bind"]}]
.mounts += [{destination: "/data", source: "rootfs/dev/shm", options: ["bind"], uidMappings: map, gidMappings: map}]
bind(["rbind"]) | .mounts += [{destination: "/state", source: "rootfs/data/sub", options: ["bind"], uidMappings: map, gidMappings: map}]
bind(["rbind"]) | .mounts += [{destination: "/data/sub", type: "tmpfs"}, {destination: "/state", source: "rootfs/data", options: ["bind"]}]
userns | bind(["rbind"])
.mounts += [{destination: "/run", type: "tmpfs", options: ["remount", "ro", "noexec"]}]
.mounts[1].options += ["ro"]
.linux.devices = [{path: "/dev/extra", type: "c", major: 1, minor: 5, fileMode: 384, uid: 3, gid: 4}, {path: "/dev/pipe", type: "p"}]
END
}

@test "on a host whose mounts are shared, propagation looks the same, and the host keeps its mounts" {
    umount "$WORK/data/sub"
    mount --bind "$WORK" "$WORK" && mount --make-shared "$WORK" && cd "$WORK/bundle"
    mount -t tmpfs tmpfs "$WORK/data/sub"
    before=$(cat /proc/self/mountinfo)
    same_inside <<'END'
.linux.rootfsPropagation = "shared"
.linux.rootfsPropagation = "shared" | bind(["rbind", "rshared"])
END
    assert_equal "$(cat /proc/self/mountinfo)" "$before"
    umount -l "$WORK"
}

hooks_inside() { "$1" run c && cat "$WORK/folder"; }

@test "the hooks that init runs have the same working folder and seccomp filter" {
    config '.linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [{names: ["mkdir", "mkdirat"], action: "SCMP_ACT_ERRNO"}]}'
    hook createContainer "pwd -P >$WORK/folder"
    hook startContainer 'mkdir /run/made 2>/run/seen; pwd >>/run/seen'
    args cat /run/seen
    both hooks_inside
    assert_contains "$(cat "$WORK/runc.seen")" $'Operation not permitted\n/\n'"$PWD/rootfs"
}

create_in_parents() {
    local parent
    for parent in frozen small; do
        mkdir -p /sys/fs/cgroup/freezer/frozen-parent/c && echo FROZEN >/sys/fs/cgroup/freezer/frozen-parent/c/freezer.state
        config ".linux.cgroupsPath = \"/$parent-parent/c\""
        timeout 20 "$1" create c 2>"$WORK/said" >/dev/null
        echo "$parent: status $?, $(grep -oE 'unexpectedly frozen|cpu.cfs_quota_us' "$WORK/said" | head -n 1)"
        "$1" delete --force c
    done
}

@test "create fails in a frozen cgroup, and with a CPU quota above the parent's" {
    is_cgroup_v2 && skip "only v1 rejects a quota above the parent's"
    mkdir /sys/fs/cgroup/cpu/small-parent
    echo 20000 >/sys/fs/cgroup/cpu/small-parent/cpu.cfs_quota_us
    config '.linux.resources.cpu = {quota: 50000, period: 100000}'
    both create_in_parents
    assert_equal "$(cat "$WORK/runc.seen")" $'frozen: status 1, unexpectedly frozen\nsmall: status 1, cpu.cfs_quota_us'
}

@test "the limits look the same" {
    same_inside <<'END'
cgroups
cgroups | .linux.resources += {memory: {limit: 104857600, swap: 209715200, reservation: 52428800, swappiness: 10}, pids: {limit: 40}}
cgroups | .linux.resources += {cpu: {shares: 333, quota: 50000, period: 200000, burst: 1000, cpus: "0"}} | .linux.cgroupsPath = "/runcage-compared"
cgroups | .linux.resources += {memory: {limit: -1}, cpu: {quota: -1}, pids: {limit: -1}}
END
}

exec_and_update() {
    local line words
    "$1" run -d c >/dev/null 2>&1
    jq '.process | {args, env, cwd: "/etc", user: {uid: 2, gid: 3}}' config.json | jq '.args = ["inside"]' >"$WORK/process.json"
    while read -r line; do
        echo "### $line"
        read -ra words <<<"$line"
        "$1" "${words[@]}" </dev/null 2>/dev/null | sed -E 's/^pid [0-9]+/pid N/'
        echo "status ${PIPESTATUS[0]}"
    done <<END
exec c inside
exec --user 1000:5 -g 7 -g 8 --cwd /etc -e A=1 -e=PATH=/bin c inside
exec --cap CAP_SYS_ADMIN --no-new-privs c inside
exec --process $WORK/process.json c
exec --no-new-privs=false --cap CAP_NOSUCH c inside
exec c false
update --cpu-quota 600000 --cpu-burst 500000 c
update --cpu-quota 10000 --cpu-burst 0 c
update --cpu-share 1 c
update --cpu-share 2 c
exec c nosuch
exec --cwd /nosuch c true
exec c
update --memory 200m --memory-swap 300M --pids-limit 77 --cpu-share 99 --cpu-quota 30000 c
exec c inside
update --memory 400m --memory-swap 800m --cpu-period 50000 --cpuset-cpus 0 c
update --memory -1 --pids-limit -1 c
exec c inside
update --memory lots c
END
    "$1" delete --force c
}

@test "exec and update do the same" {
    args sleep 60
    config '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup", options: ["ro"]}] | .process.oomScoreAdj = 5 | .process.user.umask = 63'
    both exec_and_update
    assert_contains "$(cat "$WORK/runc.seen")" "pids.max 77"
    assert_equal "$(tail -n 1 "$WORK/runc.seen")" "status 1"
}

reach_state() {
    case $2 in
    created) "$1" create c ;;
    running) "$1" run -d c ;;
    paused) "$1" run -d c && "$1" pause c ;;
    stopped) "$1" run -d c && "$1" kill c KILL && until "$1" state c | grep -q stopped; do sleep 0.01; done ;;
    esac
}

every_verb_in_every_state() {
    local state line words
    for state in missing created running paused stopped; do
        for line in "start c" "state c" "kill c 0" "kill --all c 0" "exec c true" "ps --format json c" "pause c" "resume c" \
            "update --pids-limit 50 c" "events --stats c" "delete c" "delete --force c" "create c"; do
            [[ "$state $line" != "missing create c" ]] || continue
            reach_state "$1" $state &>/dev/null
            read -ra words <<<"$line"
            "$1" --log "$WORK/log" --log-format json "${words[@]}" >"$WORK/said" 2>/dev/null
            echo "$state, $line: status $?, $(jq -r '.msg | sub("^runc create failed: "; "")' "$WORK/log")"
            [[ $line != state* && $line != ps* ]] || jq -c 'walk(if type == "number" then . > 0 else . end) | if type == "object" then del(.created) else . end' "$WORK/said"
            "$1" state c 2>/dev/null | jq -r .status
            "$1" delete --force c
            rm "$WORK/log"
        done
    done
}

@test "each verb in each state gives the same result, state and words" {
    args sleep 60
    annotate a b
    both every_verb_in_every_state
    assert_contains "$(cat "$WORK/runc.seen")" "paused, pause c: status 1, container not running"
}

exit_statuses() {
    local change
    for change in '.process.args = ["sh", "-c", "exit 77"]' '.process.args = ["nosuch"]' '.process.args = ["/etc"]' \
        '.process.args = ["sh", "-c", "kill -SEGV $$"] | .linux.namespaces |= map(select(.type != "pid"))' '.process.cwd = "relative"' \
        '.root.path = "nosuch"' '.hostname = "x" | .linux.namespaces |= map(select(.type != "uts"))' ".linux.sysctl = {\"vm.swappiness\": \"$(</proc/sys/vm/swappiness)\"}" \
        '.hooks.prestart = [{path: "/bin/false"}]' '.process.rlimits[0].type = "RLIMIT_NOSUCH"' '.process.apparmorProfile = "nosuch"' \
        '.mounts += [{destination: "/proc/sys", type: "tmpfs"}]' '.process.capabilities.bounding += ["CAP_NOSUCH"]' '.linux.intelRdt = {}'; do
        reset_config
        config "$change"
        "$1" run c &>/dev/null
        echo "$? with $change"
    done
}

@test "the exit statuses are the same" {
    both exit_statuses
    assert_contains "$(cat "$WORK/runc.seen")" "77 with"
}

@test "spec writes the same config, and features claims nothing that runc does not know" {
    rm config.json
    "$RUNC" spec && mv config.json runc.json
    runcage spec
    normal='del(.hostname) | walk(if type == "array" and all(type == "string") then sort else . end)'
    diff <(jq -S "$normal" runc.json) <(jq -S "$normal" config.json)
    lists='[.hooks, .linux.namespaces, .linux.capabilities, .linux.seccomp.actions, .linux.seccomp.operators, .linux.memoryPolicy[]] | map(sort)'
    diff <("$RUNC" features | jq "$lists") <(runcage features | jq "$lists")
    assert_equal "$(jq -cn --argjson theirs "$("$RUNC" features)" --argjson ours "$(runcage features)" '$theirs.mountOptions - $ours.mountOptions')" "[]"
}
