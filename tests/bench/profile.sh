#!/usr/bin/env bash
# Where the CPU time of `run` goes, from perf's samples of all its processes: by the system call or fault that
# entered the kernel, or by the program that was running.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
[[ -n ${RUNCAGE_TEST_HOST:-} ]] || exec "$here/../host.sh" "$here/profile.sh"
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

make_bundle
"$BUILD/runcage" run c
perf record --quiet --event cpu-clock --freq 10000 -g "$BUILD/tools/rounds" 297 -- run "$BUILD/runcage" run c >/dev/null
printf '\n| where the CPU time of run goes | ms |\n|---|---|\n'
perf script --fields comm,ip,sym,dso 2>/dev/null | awk -v RS= -F '\n' '
    BEGIN {
        kinds = split("namespaces made=unshare|setns;seccomp filters loaded=seccomp;programs loaded, and page faults=execve|mmap|mprotect|brk|addr_fault;" \
            "processes forked and ended=clone|exit|wait4;mounts made and undone=fsconfig|fsopen|fsmount|mount|open_tree|pivot_root|task_work|openat2|mkdirat|mknodat|symlinkat;" \
            "cgroups and state files=mkdir|rmdir|openat|read|write|stat|close|rename|unlink|access;the seal, and loopback=sendto|recvfrom|ioctl|socket", table, ";")
    }
    $1 !~ /^rounds/ && NF > 1 {
        entry = ""
        for (i = 2; i <= NF && $i ~ /kernel/; i++)
            if ($i ~ /sys_|do_seccomp|addr_fault|task_work_run|do_exit/ && $i !~ /x64_sys_call/) entry = $i
        kind = i == 2 ? ($2 ~ /ld-linux/ ? "user space: the dynamic loader" : "user space: runcage, its libraries and the workload") : "kernel: the rest"
        for (k = kinds; k > 0 && i > 2; k--) {
            split(table[k], pair, "=")
            if (entry ~ pair[2]) kind = "kernel: " pair[1]
        }
        samples[kind]++
        total++
    }
    END {
        for (kind in samples) printf "| %s | %.1f |\n", kind, samples[kind] / 3000 | "sort -t\"|\" -k3 -rn"
        close("sort -t\"|\" -k3 -rn")
        printf "| all, on both CPUs | %.1f |\n", total / 3000
        exit total == 0
    }'
