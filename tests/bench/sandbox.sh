#!/usr/bin/env bash
# Lasting sandboxes: `sandbox exec` beside `podman exec` with crun, and what an idle sandbox costs.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh"
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-100}" "$here/sandbox.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

sandboxes=20 idle_seconds=5
runcage=$BUILD/runcage
podman=(/usr/bin/podman --cgroup-manager cgroupfs --events-backend file --runtime "$BUILD/peers/crun")

with_descendants() {
    local child
    echo "$1"
    for child in $(pgrep -P "$1"); do with_descendants "$child"; done
}

# Nothing else of runcage's runs in this test host.
processes() {
    local pid
    for pid in $(pgrep '^runcage'); do with_descendants "$pid"; done | sort -u
}

# sum_of FILE FIELD: adds up the fields that match, over the sandbox's processes. FILE is a pattern below /proc/PID.
sum_of() {
    local pid
    for pid in $(processes); do compgen -G "/proc/$pid/$1"; done | xargs cat | awk -v field="$2" '$1 ~ field {sum += $2} END {print sum}'
}

context_switches() { sum_of 'task/*/status' 'ctxt_switches:$'; }

# The sandboxes share runcage's code, and each is charged its part of that.
report_idle() {
    local before
    sleep 1
    before=$(context_switches)
    sleep $idle_seconds
    echo "each of $sandboxes idle sandboxes: $(($(processes | wc -l) / sandboxes)) processes," \
        "$(($(sum_of smaps_rollup '^Pss:') / sandboxes)) KiB of proportional set size (target: under 3072)"
    echo "all of them: $(($(context_switches) - before)) wake-ups in $idle_seconds s (target: 0)"
}

# This comes first, since make_bundle hides a hybrid host's cgroup v2, which an idle sandbox needs to sleep.
for _ in $(seq $sandboxes); do "$runcage" sandbox exec "$("$runcage" sandbox create)" -- sh -c 'echo used >file' </dev/null; done
report_idle
"$runcage" sandbox list --quiet | xargs "$runcage" sandbox destroy

make_bundle
id=$("$runcage" sandbox create)
tar -C rootfs -c . | "${podman[@]}" import --quiet - localhost/bench >/dev/null
"${podman[@]}" run --detach --name bench --log-driver k8s-file --network none localhost/bench sleep 3600 >/dev/null
echo "Linux $(uname -r), $(nproc) CPUs; $ROUNDS alternating rounds"
"$BUILD/tools/rounds" "$ROUNDS" -- runcage "$runcage" sandbox exec "$id" /bin/true -- podman "${podman[@]}" exec bench /bin/true |
    awk '{median[$1] = $2; printf "%s exec: %.2f ms (99th percentile %.2f)\n", $1, $2, $3}
        END {printf "sandbox exec is %.1f times as fast (target: at least 10)\n", median["podman"] / median["runcage"]}'
"${podman[@]}" rm --force --time 0 bench >/dev/null
"$runcage" sandbox destroy "$id"
