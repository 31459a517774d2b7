#!/usr/bin/env bash
# Runs a command in a private test host, so that engines can use their default paths and the machine
# stays untouched: namespaces, /run, /var, /dev and /etc of its own, no route out, and cgroups beneath
# the caller's, with a ceiling on memory and processes in case a cap under test fails. Of the machine's
# own files, only /tmp and build/ can be written. Its runsc is the one that tests/peers.sh fetches.
# TEST_HOST_SECONDS bounds its life: bats' own timeout cannot end a test that waits for a sandbox's output.
set -euo pipefail

self=$(realpath "${BASH_SOURCE[0]}")
project=$(dirname "$(dirname "$self")")
cgroups=/sys/fs/cgroup

is_v2() { [[ $(stat -fc %T $cgroups) == cgroup2fs ]]; }

# Prints "CONTROLLERS MOUNT OWN-FOLDER" for each hierarchy.
hierarchies() {
    local controllers own mount
    while IFS=: read -r _ controllers own; do
        mount=$cgroups/${controllers#name=}
        [[ -n $controllers ]] || is_v2 || mount=$cgroups/unified
        if [[ -e $mount/cgroup.procs && (-z $controllers || $(stat -fc %T "$mount") == cgroupfs) ]]; then
            echo "${controllers:-v2} $mount ${mount%/}${own%/}"
        fi
    done </proc/self/cgroup
}

# In v2, a cgroup hands controllers down only while it holds no process itself.
hand_down() {
    mkdir -p "$1/leaf"
    echo $$ >"$1/leaf/cgroup.procs"
    sed 's/[^ ]\+/+&/g' "$1/cgroup.controllers" >"$1/cgroup.subtree_control"
}

make_cgroups() {
    local controllers own folder
    while read -r controllers _ own; do
        is_v2 && hand_down "$own"
        folder=$own/runcage-test-$$
        mkdir "$folder"
        made+=("$folder")
        if [[ $controllers == *cpuset* ]]; then
            cat "$own/cpuset.cpus" >"$folder/cpuset.cpus"
            cat "$own/cpuset.mems" >"$folder/cpuset.mems"
        fi
        [[ ! -e $folder/pids.max ]] || echo 4000 >"$folder/pids.max"
        [[ ! -e $folder/memory.max ]] || echo 6G >"$folder/memory.max"
        [[ ! -e $folder/memory.limit_in_bytes ]] || echo 6G >"$folder/memory.limit_in_bytes"
    done <<<"$(hierarchies)"
}

remove_cgroups() {
    ((${#made[@]} > 0)) || return 0
    for _ in {1..50}; do
        find "${made[@]}" -depth -type d -delete 2>/dev/null && return
        sleep 0.1
    done
}

mount_cgroups() {
    local list v2=false controllers mount
    list=$1
    is_v2 && v2=true
    umount -l /sys
    mount -t sysfs sysfs /sys
    $v2 || mount -t tmpfs -o mode=755 cgroups $cgroups
    while read -r controllers mount _; do
        mkdir -p "$mount"
        case $controllers in
        v2) mount -t cgroup2 cgroup2 "$mount" ;;
        name=*) mount -t cgroup -o "none,$controllers" cgroup "$mount" ;;
        *) mount -t cgroup -o "$controllers" cgroup "$mount" ;;
        esac
        if [[ $controllers == *,* ]]; then
            for controller in ${controllers//,/ }; do ln -s "$controllers" "$cgroups/$controller"; done
        fi
    done <<<"$list"
    if $v2; then hand_down $cgroups; fi
}

mount_dev() {
    local name major minor
    mount -t tmpfs -o mode=755 dev /dev
    while read -r name major minor; do
        mknod -m 666 "/dev/$name" c "$major" "$minor"
    done <<<$'null 1 3\nzero 1 5\nfull 1 7\nrandom 1 8\nurandom 1 9\ntty 5 0\nptmx 5 2'
    mkdir /dev/pts /dev/shm
    mount -t devpts -o newinstance,ptmxmode=0666,mode=620,gid=5 devpts /dev/pts
    mount -t tmpfs shm /dev/shm
    ln -s /proc/self/fd /dev/fd
    ln -s fd/0 /dev/stdin
    ln -s fd/1 /dev/stdout
    ln -s fd/2 /dev/stderr
}

# overlay FOLDER TARGET: shows the machine's folder, and keeps changes in memory.
overlay() {
    local layers=/run/overlays/${1##*/}
    mkdir -p "$layers"/{upper,work} "$2"
    mount -t overlay -o "lowerdir=$1,upperdir=$layers/upper,workdir=$layers/work" "${1##*/}" "$2"
}

# This is mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, {MOUNT_ATTR_RDONLY}), which mount(8) has only from 2.39.
make_machine_read_only() {
    /usr/bin/python3 -IS -c 'import ctypes
libc, long = ctypes.CDLL(None), ctypes.c_long
if libc.syscall(long(442), long(-100), b"/", long(0x8000), (ctypes.c_uint64 * 4)(1), long(32)) < 0:
    libc.perror(b"make the machine read-only")
    raise SystemExit(1)'
    mount --no-mtab -o remount,bind,rw /proc
}

keep_writable() {
    mount --rbind "$1" "$1"
    mount -o remount,bind,rw "$1"
}

# runcage refuses Debian 12's own runsc, and one that others than root can change, as they can a checkout.
show_runsc() {
    local fetched=$project/build/peers/runsc/usr/bin/runsc
    [[ -e $fetched && -e /usr/bin/runsc ]] || return 0
    install "$fetched" /run/runsc-program
    mount --bind -o ro /run/runsc-program /usr/bin/runsc
}

furnish() {
    local folder=$PWD
    cd "$project"
    make_machine_read_only
    mount_cgroups "$1"
    mount_dev
    mount -t tmpfs -o mode=755 runcage-test-host /run
    # Packaging tests need to know what the machine has installed.
    if [[ -d /var/lib/dpkg ]]; then overlay /var/lib/dpkg /run/dpkg; fi
    mount -t tmpfs -o mode=755 var /var
    mkdir -p /run/lock /var/{lib,log,cache,tmp}
    chmod 1777 /var/tmp
    ln -s /run /var/run
    ln -s /run/dpkg /var/lib/dpkg
    overlay /etc /etc
    rm -rf /etc/runcage
    # The checkout may have been under one of those.
    if [[ ! -e $self ]]; then
        mkdir -p "$project"
        mount --no-canonicalize --bind /proc/$$/cwd "$project"
    fi
    keep_writable /tmp
    if [[ -d $project/build ]]; then keep_writable "$(realpath "$project/build")"; fi
    show_runsc
    cd "$folder"
    ip link set lo up
    "$project/tests/guard.sh" --describe >/run/test-host
    "$project/tests/guard.sh"
}

# The next two run in the new namespaces, in a shell that reads this file for its functions. No option of
# this script leads to them, so they cannot be started on the machine by mistake.
# shellcheck disable=SC2016
step=(bash -c 'source "$1"; "${@:2}"' test-host "$self")

# Only the new pid 1 joins, because in v2 it has to be able to leave the top cgroup empty.
join_cgroups() {
    local folder
    for folder in $2; do echo $$ >"$folder/cgroup.procs"; done
    exec unshare --cgroup "${step[@]}" be_init "$1" "${@:3}"
}

be_init() {
    furnish "$1"
    shift
    export TMPDIR=/var/tmp
    # With these, a teardown would remove the containers of an engine outside.
    unset CONTAINER_HOST CONTAINER_CONNECTION CONTAINERD_ADDRESS DOCKER_HOST DOCKER_CONTEXT
    # This shell stays as pid 1, to reap orphans. When it exits, all else in the host is killed.
    trap 'echo "not ok - the test host ran out of time, with these running:" && ps -eHo pid,stat,etime,wchan:20,args | sed "s/^/# /" && exit 1' USR1
    if [[ -n ${TEST_HOST_SECONDS:-} ]]; then (sleep "$TEST_HOST_SECONDS" && kill -USR1 1) </dev/null &>/dev/null & fi
    "$@" <&0 &
    wait $!
}

[[ ${BASH_SOURCE[0]} == "$0" ]] || return 0

if [[ ${1:--} == -* ]]; then
    echo "usage: tests/host.sh COMMAND [ARGUMENT...]" >&2
    exit 2
fi
if [[ -e /usr/bin/runsc ]]; then "$project/tests/peers.sh" runsc >&2; fi
if ((EUID != 0)); then
    echo "Using sudo, to make a private test host." >&2
    exec sudo env "PATH=$PATH:/usr/sbin:/sbin" "TEST_HOST_SECONDS=${TEST_HOST_SECONDS:-}" "$self" "$@"
fi
if is_v2 && [[ -d /run/systemd/system && -z ${RUNCAGE_TEST_SCOPE:-} ]]; then
    RUNCAGE_TEST_SCOPE=1 exec systemd-run --quiet --scope --property Delegate=yes "$self" "$@"
fi

made=()
list=$(hierarchies)
[[ -n $list ]] || { echo "No cgroup hierarchy is mounted under $cgroups." >&2 && exit 1; }
trap remove_cgroups EXIT
make_cgroups
unshare --mount --net --pid --uts --ipc --fork --kill-child --mount-proc "${step[@]}" join_cgroups "$list" "${made[*]}" "$@"
