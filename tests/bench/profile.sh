#!/usr/bin/env bash
# Where CPU time goes, from perf's samples of every CPU: in `run` beside crun's, in `once` beside bubblewrap, and
# in `run` with 500 sandboxes alive. The kernel's own threads count too, so the machine must be quiet.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh"
    exec "$here/../host.sh" "$here/profile.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

# Each is KIND=PATTERN. A sample is put down to the first kind whose pattern its kernel stack shows.
all_work=(
    "later clean-up, in its own threads= (process_one_work|rcu_do_batch) "
    "namespaces made= create_new_namespaces "
    "seccomp filters loaded= do_seccomp "
    "programs loaded, and page faults=sys_execve|mmap_pgoff|sys_m(protect|unmap|remap)|sys_brk|addr_fault"
    "mounts made and undone=sys_(fsconfig|fsopen|fsmount|u?mount|move_mount|open_tree|pivot_root|openat2|mknodat|symlinkat)|cleanup_mnt|put_mnt_ns| ovl_"
    "processes forked and ended=kernel_clone|do_exit|sys_wait"
    "cgroups and their files= (kernfs_|cgroup_)"
    "the seal, and loopback=netlink_|sock_ioctl"
    "other files, and paths looked up=sys_(mkdir|rmdir|open|read|write|pread|newfstat|stat|fstat|close|rename|unlink|access|getdents)"
)
work_that_grows=(
    "later clean-up, in its own threads= (process_one_work|rcu_do_batch) "
    "pivot_root looks at every process= chroot_fs_refs "
    "a new cpuset is checked against all others= cpuset_write_resmask "
    "so is a CPU quota= tg_set_(cfs_)?bandwidth "
    "a new file system is compared with all of its type, and set up for every memory cgroup= sget_fc "
)

# sample NAME COMMAND...: 300 runs with the three that warm up, at 10 samples a millisecond.
sample() {
    "${@:2}"
    perf record --quiet --all-cpus --event cpu-clock --freq 10000 -g "$BUILD/tools/rounds" 297 -- run "${@:2}" >/dev/null
    perf script --fields comm,pid,ip,sym,dso >"samples/$1" 2>/dev/null
}

# tabulate KINDS NAME...
tabulate() {
    printf '\n| CPU time, in ms |'
    printf ' %s |' "${@:2}"
    printf '\n|%s\n' "$(printf -- '---|%.0s' "$@")"
    cd samples
    awk -v RS= -F '\n' -v "known=$1" -f "$here/profile.awk" "${@:2}"
    cd ..
}

crowd() {
    mkdir sleeper
    jq '.root.path = "../rootfs" | .process.args = ["sleep", "3600"]' config.json >sleeper/config.json
    echo '{"version": 1, "profiles": {"default": {"limits": {"wallTime": "1h"}}}}' >sleeper/policy.json
    for number in {1..500}; do
        "$BUILD/runcage" --policy sleeper/policy.json run --detach --bundle sleeper "many$number" </dev/null &>/dev/null
    done
}

make_bundle
mkdir samples
sample run "$BUILD/runcage" run c
sample crun "$BUILD/peers/crun" run c
sample once "$BUILD/runcage" once true
# shellcheck disable=SC2086 # it is a list of words
sample bubblewrap $BUBBLEWRAP
tabulate "$(printf '%s;' "${all_work[@]}")" run crun once bubblewrap

crowd
sample "run with 500" "$BUILD/runcage" run c
sample "crun with 500" "$BUILD/peers/crun" run c
tabulate "$(printf '%s;' "${work_that_grows[@]}")" run "run with 500" crun "crun with 500"
