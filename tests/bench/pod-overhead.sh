#!/usr/bin/env bash
# What a pod costs a node outside its containers' own limits, for the overhead of contrib's RuntimeClasses:
# the memory of all that runcage keeps running for it, the pause container included.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh" engines kubernetes
    exec "$here/../host.sh" "$here/pod-overhead.sh"
fi
bats_require_minimum_version() { :; }
# shellcheck source=tests/engines/cluster.bash
source "$here/../engines/cluster.bash"

PODS=10
WORKLOAD=(sleep 3000)

# Of everything beneath containerd's shims but the workloads. An orphan's parent is a shim too.
helper_processes() {
    ps -eo pid=,ppid=,args= | awk -v workload="${WORKLOAD[*]}" '
        {parent[$1] = $2; shim[$1] = $3 ~ /containerd-shim/; own[$1] = $3 " " $4 == workload}
        END {for (pid in parent) for (up = parent[pid]; up > 1; up = parent[up]) if (shim[up] && !own[pid]) print pid}'
}

# Shared pages are split among their users. Page tables and kernel stacks are charged to a pod as well.
memory_kib() {
    local pid
    for pid in $(helper_processes); do cat "/proc/$pid/smaps_rollup" "/proc/$pid/status"; done |
        awk '$1 == "Pss:" || $1 == "VmPTE:" {sum += $2} $1 == "Threads:" {sum += 16 * $2} END {print sum + 0}'
}

cpu_ns() {
    local pid
    for pid in $(helper_processes); do cat "/proc/$pid"/task/*/schedstat; done | awk '{sum += $1} END {printf "%.0f\n", sum}'
}

# measure CLASS CONTAINERS NETWORK
measure() {
    local number before first='echo hello; echo denied'
    rm -rf /etc/runcage
    if [[ $3 == allowed ]]; then
        allow_mock_host
        first=$FETCH_BOTH
    fi
    for number in $(seq $PODS); do
        CLASS=$1 pod "pod-$number" "$first; exec ${WORKLOAD[*]}" ".containers += [range(1; $2) | container(\"more-\\(.)\"; \$script)]"
    done
    for number in $(seq $PODS); do
        await_ready "pod-$number"
        patiently prints $'hello\ndenied' kubectl logs "pod-$number" -c main
    done
    before=$(cpu_ns)
    sleep 5
    awk -v row="$*" -v pods=$PODS -v kib="$(memory_kib)" -v ns=$(($(cpu_ns) - before)) \
        'BEGIN {split(row, cell); printf "%-16s %10d  %-8s %10.1f %14.2f\n", cell[1], cell[2], cell[3], kib / 1024 / pods, ns / 5e6 / pods}'
    delete_pods
}

has_kubernetes || { echo "Skipped: Kubernetes comes from conda-forge, which takes micromamba." && exit; }
start_cluster
echo "Linux $(uname -r); the mean of $PODS idle pods"
printf '%-16s %10s  %-8s %10s %14s\n' class containers network "MiB a pod" "millicores"
for class in ${CLASSES:-runcage runcage-gvisor}; do
    measure "$class" 1 none
    measure "$class" 1 allowed
    measure "$class" 3 allowed
done
