#!/bin/sh
# What a container looks like from inside, less whatever differs from run to run, or is listed in
# docs/compatibility.md as meant to differ.
exec 2>&1
section() { echo "== $1"; }

section mounts
sed -E 's/(shared|master):[0-9]+/\1/g' /proc/self/mountinfo | while read -r _ _ _ _ point options rest; do
    # shellcheck disable=SC2086 # split into words on purpose
    set -- ${rest#*- }
    # Of the file system's own options, "ro" is left out: runcage sets it on the mount alone.
    echo "$point $options [${rest%%- *}] $1 $(echo "$3" | cut -s -d, -f2-)"
done | grep -Ev '^/sys/fs/cgroup(/unified)? ' | sed -E 's,^/dev/(null|zero|full|random|urandom|tty) ,/dev/DEFAULT-DEVICE ,'
section process
grep -E '^(Umask|Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp:|SigBlk|Cpus_allowed_list|Mems_allowed_list)' /proc/self/status
echo "pid $$, cwd $(pwd), oom $(cat /proc/self/oom_score_adj), personality $(cat /proc/self/personality), $(ionice)"
cut -d' ' -f18,19,40,41 /proc/self/stat
cat /proc/self/uid_map /proc/self/gid_map /proc/self/timens_offsets /proc/self/limits
head -n 1 /proc/self/numa_maps 2>/dev/null | cut -d' ' -f2
ls /proc/$$/fd
section environment
tr '\0' '\n' </proc/$$/environ
section devices
stat -c '%N %F %a %u:%g %t:%T' /dev/* /dev/pts/* | sed '/mqueue/s/:[0-9]* / /'
section names
cd /proc/sys && cat kernel/hostname kernel/domainname kernel/msgmax net/ipv4/ip_unprivileged_port_start
ip -o link | cut -d' ' -f2,3
section files
stat -c '%n %a %u:%g' /data /data/* /state /state/* 2>/dev/null
section cgroup
cd /sys/fs/cgroup 2>/dev/null && for file in pids.max memory.limit_in_bytes memory.memsw.limit_in_bytes memory.soft_limit_in_bytes \
    memory.swappiness cpu.shares cpu.cfs_quota_us cpu.cfs_period_us cpu.cfs_burst_us cpuset.cpus; do
    echo "$file $(cat "${file%%.*}/$file" 2>/dev/null)"
done
exit 0
