#!/usr/bin/env bash
# Where the CPU time of `run` goes, beside crun's, from perf's samples of every CPU. Each sample is put down to
# the first kind of work that its kernel stack shows. The kernel's own threads count too, so the machine must be quiet.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if [[ -z ${RUNCAGE_TEST_HOST:-} ]]; then
    "$here/../peers.sh"
    exec "$here/../host.sh" "$here/profile.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

# 300 runs with the three that warm up, at 10 samples a millisecond.
sample() {
    "$1" run c
    perf record --quiet --all-cpus --event cpu-clock --freq 10000 -g "$BUILD/tools/rounds" 297 -- run "$1" run c >/dev/null
    perf script --fields comm,pid,ip,sym,dso 2>/dev/null
}

make_bundle
sample "$BUILD/runcage" >ours
sample "$BUILD/peers/crun" >theirs
printf '\n| CPU time of one run, in ms | runcage | crun |\n|---|---|---|\n'
awk -v RS= -F '\n' '
    BEGIN {
        kinds = split("later clean-up, in its own threads= (process_one_work|rcu_do_batch) ;" \
            "namespaces made= create_new_namespaces ;" \
            "seccomp filters loaded= do_seccomp ;" \
            "programs loaded, and page faults=sys_execve|mmap_pgoff|sys_m(protect|unmap)|sys_brk|addr_fault;" \
            "mounts made and undone=sys_(fsconfig|fsopen|fsmount|u?mount|move_mount|open_tree|pivot_root|openat2|mknodat|symlinkat)|cleanup_mnt|put_mnt_ns| ovl_;" \
            "processes forked and ended=kernel_clone|do_exit|sys_wait;" \
            "cgroups and their files= (kernfs_|cgroup_);" \
            "the seal, and loopback=netlink_|sock_ioctl;" \
            "other files, and paths looked up=sys_(mkdir|rmdir|open|read|write|pread|newfstat|stat|fstat|close|rename|unlink|access|getdents)", table, ";")
    }
    {
        stack = ""
        for (i = 2; i <= NF && $i ~ /kernel/; i++)
            stack = stack $i
        kind = i > 2 ? "kernel: the rest" : $2 ~ /ld-linux/ ? "user space: the dynamic loader" : "user space: the runtime, its libraries and the workload"
        for (k = kinds; k > 0 && i > 2; k--) {
            split(table[k], pair, "=")
            if (stack ~ pair[2]) kind = "kernel: " pair[1]
        }
        # What runs outside the test host has pid 0 here.
        if (kind ~ /later/ || ($1 !~ /^(rounds|perf) / && $1 !~ / 0 *$/)) {
            seen[kind]
            samples[kind, FILENAME]++
            total[FILENAME]++
        }
    }
    END {
        by_time = "sort -t\"|\" -k3 -rn"
        for (kind in seen) printf "| %s | %.1f | %.1f |\n", kind, samples[kind, "ours"] / 3000, samples[kind, "theirs"] / 3000 | by_time
        close(by_time)
        printf "| all | %.1f | %.1f |\n", total["ours"] / 3000, total["theirs"] / 3000
        exit !total["ours"] || !total["theirs"]
    }' ours theirs
