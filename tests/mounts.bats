#!/usr/bin/env bats
# Binds and other mounts: what is adjusted, and what is refused.
# shellcheck disable=SC2016

load helpers
load engines/volumes

setup() {
    setup_bundle
    mkdir "$WORK/data"
}

options_of() {
    args awk -v "place=$1" '$5 == place {print $6, $NF}' /proc/self/mountinfo
    "${2:-runcage}" run c
}

refuses_source() {
    reset_config
    bind_mount "$1" /data
    assert_refused "$2"
    assert_contains "$output" "(to allow it: mounts.allow)"
}

# bats test_tags=guest,native
@test "a writable bind becomes read-only, nosuid and nodev, submounts included" {
    mkdir "$WORK/data/sub"
    mount -t tmpfs tmpfs "$WORK/data/sub"
    bind_mount "$WORK/data" /data rw suid dev rrw
    assert_contains "$(options_of /data)" ro,nosuid,nodev
    assert_contains "$(options_of /data/sub)" ro,nosuid,nodev
    assert_decision read-only mount /data mounts.writable
    assert_contains "$(options_of /data/sub runcage-trusted)" rw,
}

@test "mounts.writable keeps a bind writable, judged by where its source really is" {
    policy "{\"default\": {\"mounts\": {\"writable\": [\"$WORK/data\"]}}}"
    mkdir "$WORK/other"
    ln -s "$WORK/other" "$WORK/data/link"
    bind_mount "$WORK/data" /data
    bind_mount "$WORK/data/link" /link
    bind_mount "$WORK/data/../other" /dots
    script 'for place in /data /link /dots; do touch $place/new 2>/dev/null && echo $place; done'
    assert_equal "$(runcage run c)" /data
    [[ -e $WORK/data/new ]]
}

@test "the engine's own shm and termination log stay writable, and look-alikes do not" {
    mkdir -p "$WORK"/{a,b}/userdata/shm "$WORK/kubelet/pods/p/containers/app"
    mount -t tmpfs -o size=64m shm "$WORK/a/userdata/shm"
    touch "$WORK/kubelet/pods/p/containers/app/1a2b"
    bind_mount "$WORK/kubelet/pods/p/containers/app/1a2b" /dev/termination-log
    bind_mount "$WORK/a/userdata/shm" /dev/shm
    script 'echo bye >/dev/termination-log; touch /dev/shm/new'
    runcage run c
    assert_equal "$(cat "$WORK/kubelet/pods/p/containers/app/1a2b")" bye
    bind_mount "$WORK/b/userdata/shm" /dev/shm
    run -1 runcage run c
    assert_contains "$output" "Read-only file system"
}

@test "what the host mounts later does not appear inside, and the container's mounts do not leak out" {
    mount -t tmpfs -o shared tmpfs "$WORK/data"
    mkdir "$WORK/data"/{late,inner}
    bind_mount "$WORK/data" /data rslave
    config '.mounts += [{destination: "/data/inner", type: "tmpfs"}]'
    args grep -c /data/late /proc/self/mountinfo
    create a
    RUNTIME=runcage-trusted create b
    assert_lacks "$(cat /proc/self/mountinfo)" /data/inner
    mount -t tmpfs tmpfs "$WORK/data/late"
    for id in a b; do runcage start $id && eventually has_status $id stopped; done
    assert_equal "$(cat "$WORK"/{a,b}.out | xargs)" "0 1"
}

# bats test_tags=native
@test "a tmpfs is sized to limits.scratch at most" {
    limit scratch 8MiB
    for size in size=1g size=0 size=50% size=1m,size=9m mode=700; do
        config '.mounts = .mounts[:6] + [{destination: "/big", type: "tmpfs", options: [$size]}]' --arg size $size
        assert_contains "$(options_of /big)" size=8192k
    done
    config '.mounts[-1].options = ["size=1m"]'
    assert_contains "$(options_of /big)" size=1024k
}

@test "tmpcopyup copies what the image has, and follows no symlink" {
    mkdir -p rootfs/state/deep
    echo content >rootfs/state/deep/file
    ln -s /etc/shadow rootfs/state/link
    config '.mounts += [{destination: "/state", type: "tmpfs", options: ["tmpcopyup"]}]'
    script 'cat /state/deep/file; readlink /state/link; touch /state/deep/new'
    assert_equal "$(runcage run c | xargs)" "content /etc/shadow"
}

# bats test_tags=guest,native
@test "a cgroup mount shows the container's own limits, read-only" {
    config '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup", options: ["ro"]}]'
    script 'cd /sys/fs/cgroup; cd pids 2>/dev/null; cat pids.max; echo 999 >pids.max'
    run -1 runcage run c
    assert_equal "${lines[0]}" 128
    assert_contains "${lines[1]}" "Read-only file system"
}

# bats test_tags=native
@test "a socket is refused, unless it is allowed" {
    "$PROBE" unix-listen "$WORK/engine.sock" 3>&-
    bind_mount "$WORK/engine.sock" /s
    args probe unix /s
    run -1 runcage run c
    assert_equal "$output" "runcage: refused by profile \"default\": mount $WORK/engine.sock is a socket (to allow it: mounts.allow)"
    policy "{\"default\": {\"mounts\": {\"allow\": [\"$WORK/engine.sock\"]}}}"
    bind_mount "$WORK/data" /data
    assert_equal "$(runcage run c)" ok
}

@test "a socket beneath a read-only bind is shut, while the workload's own work" {
    [[ $("$PROBE" landlock) -ge 9 ]] || skip "this kernel's Landlock cannot restrict sockets"
    "$PROBE" unix-listen "$WORK/data/hidden.sock" 3>&-
    bind_mount "$WORK/data" /workspace/data ro
    script 'probe unix /workspace/data/hidden.sock; probe unix-listen /tmp/own; probe unix /tmp/own; mkdir /tmp/a; probe rename /tmp/own /tmp/a/own'
    assert_equal "$(runcage run c | xargs)" "$(by_backend EACCES ECONNREFUSED) ok ok"
    mkdir rootfs/tmp
    assert_equal "$(runcage-trusted run c | xargs)" "ok ok ok"
}

@test "the host's /proc, /sys and /dev are refused, under any name" {
    for source in /proc /proc/sys /sys/kernel /dev /dev/null /dev/shm /; do refuses_source $source "mount $source "; done
    mkdir "$WORK/data/jail"
    mount -t proc proc "$WORK/data/jail"
    refuses_source "$WORK/data/jail" "proc file system"
    refuses_source "$WORK/data" "brings along $WORK/data/jail"
}

@test "an engine's top folders are refused, and a volume beneath them is not" {
    mkdir -p /run/containerd /var/lib/docker/volumes/v/_data
    refuses_source /run/containerd "is the engine folder"
    refuses_source /var/run/containerd "is the engine folder"
    refuses_source /var/lib "holds the engine folder"
    refuses_source /var/lib/docker/volumes "is part of the engine folder"
    reset_config
    bind_mount /var/lib/docker/volumes/v/_data /data
    runcage run c
}

# as_container_of ENGINE: moves the bundle to where that engine keeps one, for a container of the pod with the UID "u-1".
as_container_of() {
    local bundle=$WORK/overlay-containers/id/userdata cgroup=/kubepods/podu-1/$1-id
    [[ $1 != containerd ]] || bundle=$WORK/io.containerd.runtime.v2.task/k8s.io/id
    mkdir -p "${bundle%/*}"
    [[ $PWD == "$bundle" ]] || mv "$PWD" "$bundle"
    cd "$bundle" || return
    config '.linux.cgroupsPath = $cgroup | .annotations["io.kubernetes.pod.uid"] = "u-1"' --arg cgroup "$cgroup"
}

@test "a pod's emptyDir is its own and its claim is named, but neither another pod's nor under a forged annotation" {
    volumes=$WORK/pods/u-1/volumes/kubernetes.io
    declare -A sources=([empty]=$volumes~empty-dir/e [claim]=$volumes~csi/disk/mount [backed]=$volumes~csi/host/mount
        [foreign]=$WORK/pods/u-2/volumes/kubernetes.io~empty-dir/e)
    mkdir -p "${sources[@]}"
    mount -t tmpfs disk "${sources[claim]}"
    mount --bind "$WORK/data" "${sources[backed]}"
    for name in "${!sources[@]}"; do
        echo A=1 >"${sources[$name]}/.env"
        bind_mount "${sources[$name]}" "/v/$name"
    done
    mkdir "${sources[claim]}/.gnupg" && echo made-up >"${sources[claim]}/.gnupg/key"
    script "cat /v/claim/.gnupg/key 2>/dev/null; $TRY_VOLUMES"
    for engine in containerd crio; do
        as_container_of $engine
        assert_equal "$(runcage run c)" "backed:ro: claim:ro: empty:rw:A=1 foreign:ro:"
        assert_equal "$(runcage-agent run c)" "backed:ro: claim:rw: empty:rw:A=1 foreign:ro:"
    done
    as_container_of libpod
    assert_refused "holds the credential store .gnupg"
    rm -r "${sources[claim]}/.gnupg"
    assert_equal "$(runcage-agent run c)" "backed:ro: claim:ro: empty:ro: foreign:ro:"

    as_container_of crio
    policy '{"default": {"mounts": {"volumes": "none", "unmask": [".env"]}}}'
    assert_equal "$(runcage run c)" "backed:ro:A=1 claim:ro:A=1 empty:ro:A=1 foreign:ro:A=1"

    use_user_namespace
    config '.mounts[-1] += {uidMappings: [{containerID: 5, hostID: 100000, size: 1}], gidMappings: .linux.gidMappings}'
    assert_refused "maps user IDs in another way than the container does"
}

@test "runcage's own state, policy and log are refused, wherever they are" {
    policy '{}'
    runcage run c
    for source in /run/runcage /run/runcage-cache /etc/runcage/policy.json "$AUDIT" /var/log; do refuses_source "$source" "runcage's own"; done
    reset_config
    bind_mount "$WORK/data" /data
    run -1 runcage --root "$WORK/data/state" run c
    assert_contains "$output" "holds runcage's own"
}

@test "a credential store is refused, as are its ancestors, its aliases and a folder that holds one" {
    mkdir -p "$WORK/home/.ssh" "$WORK/alias"
    touch "$WORK/home/.ssh/key"
    ln -s /etc/shadow "$WORK/innocent"
    refuses_source /etc/shadow "credential store"
    refuses_source "$WORK/innocent" "credential store /etc/shadow"
    refuses_source /etc "holds"
    refuses_source "$WORK/home/.ssh/key" "credential store .ssh"
    refuses_source "$WORK/home" "holds the credential store .ssh"
    mkdir -p "$WORK/.docker" /var/lib/containers/overlay-containers/other/userdata
    touch "$WORK/.docker/config.json" /var/lib/containers/overlay-containers/other/userdata/config.json
    refuses_source "$WORK/.docker" "holds the credential store .docker/config.json"
    refuses_source /var/lib/containers/overlay-containers/other/userdata/config.json "engine folder"
    mount --bind "$WORK/home/.ssh" "$WORK/alias"
    refuses_source "$WORK/alias" "credential store .ssh"
}

@test "a source that is missing is an error, and nothing is left" {
    bind_mount "$WORK/nosuch" /data
    run -1 runcage run c
    assert_contains "$output" "$WORK/nosuch: no such file or directory"
    assert_nothing_left
}

@test "a mount that fails names itself, and nothing is left" {
    config '.mounts += [{destination: "/bad", type: "tmpfs", source: "tmpfs", options: ["mode=nonsense"]}]'
    run -1 runcage run c
    assert_contains "$output" 'error mounting "tmpfs" to rootfs at "/bad"'
    assert_equal "$(receipt .ending)" failed
    assert_nothing_left
}

@test "an engine's shm that is larger than limits.scratch gives way to one that is not" {
    mkdir -p "$WORK/userdata/shm"
    mount -t tmpfs -o size=2g shm "$WORK/userdata/shm"
    bind_mount "$WORK/userdata/shm" /dev/shm
    args stat -fc %b /dev/shm
    assert_equal "$(runcage run c)" $((256 * 1024 * 1024 / $(getconf PAGESIZE)))
    assert_decision replaced mount /dev/shm limits.scratch
}

@test "a mount point that a read-only bind lacks is an error that names the remedy" {
    bind_mount "$WORK/data" /data
    config '.mounts += [{destination: "/data/cache", type: "tmpfs"}]'
    run -1 runcage run c
    assert_contains "$output" "list the bind in mounts.writable"
    assert_equal "$(ls -A "$WORK/data")$(receipt '[.exitCode, .reason]')" '[1,"its mounts or devices could not be made"]'
}
