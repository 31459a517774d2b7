# The benchmarks' bundle: /bin/true, a read-only root, memory, pids and CPU limits, and podman's seccomp profile.
# shellcheck source=tests/rootfs.bash
source "$(dirname "${BASH_SOURCE[0]}")/../rootfs.bash"

export BUBBLEWRAP="/usr/bin/bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --symlink usr/lib /lib \
    --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp /usr/bin/true"

make_bundle() {
    # crun refuses a hybrid host, so all get plain v1 there.
    if [[ -e /sys/fs/cgroup/unified ]]; then mount -t tmpfs tmpfs /sys/fs/cgroup/unified; fi
    mkdir /var/tmp/bench
    cd /var/tmp/bench || return
    make_rootfs rootfs
    # The rules that podman would keep for this architecture and a container without CAP_SYS_ADMIN.
    jq --slurpfile podman /usr/share/containers/seccomp.json --arg arch "$(dpkg --print-architecture)" '
        .root.readonly = true | .process.args = ["/bin/true"]
        | .linux.resources += {memory: {limit: 268435456}, pids: {limit: 64}, cpu: {quota: 100000, period: 100000}}
        | .linux.seccomp = ($podman[0] | {defaultAction, defaultErrnoRet,
            architectures: (if $arch == "amd64" then ["SCMP_ARCH_X86_64", "SCMP_ARCH_X86", "SCMP_ARCH_X32"] else [] end),
            syscalls: [.syscalls[] | select((.includes.caps | not) and (.includes.arches // [$arch] | index($arch)))
                | {names, action, errnoRet, args} | with_entries(select(.value != null))]})' \
        "$PROJECT/tests/fixtures/config.json" >config.json
}
