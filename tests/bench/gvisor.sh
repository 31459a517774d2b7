#!/usr/bin/env bash
# runcage's gVisor back end beside bare runsc, on one bundle and with the same settings: /bin/true, a
# read-only root, memory and CPU limits, no network, and a seccomp filter that is loaded inside.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-60}" "$here/gvisor.sh"; fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

mkdir /var/tmp/bench
cd /var/tmp/bench
make_rootfs rootfs
jq '.root.readonly = true | .process.args = ["/bin/true"]
    | .linux.resources += {memory: {limit: 268435456}, cpu: {quota: 100000, period: 100000}}
    | .linux.seccomp = {defaultAction: "SCMP_ACT_ALLOW", syscalls: [{names: ["mount"], action: "SCMP_ACT_ERRNO"}]}' \
    "$PROJECT/tests/fixtures/config.json" >config.json

printf '\n%s; %s alternating rounds; median (99th percentile) in ms\n' "$(runsc --version | head -n 1)" "$ROUNDS"
measure() {
    "$BUILD/tools/rounds" "$ROUNDS" -- runcage "$BUILD/runcage-gvisor" run c \
        -- runsc /usr/bin/runsc --network=none --oci-seccomp run bare | awk -v title="$1" '
        {median[$1] = $2; cells = cells sprintf("  %s %.1f (%.1f)", $1, $2, $3)}
        END {if (NR != 2) exit 1; ratio = median["runcage"] / median["runsc"]
            printf "%s%s  ratio %.2f  (target 1.10: %s)\n", title, cells, ratio, ratio <= 1.1 ? "met" : "MISSED"}'
}

measure "run on gVisor, 1 CPU    "

# Bare runsc boots under the quota and runcage's does not, so this takes that advantage away.
mkdir /etc/runcage
echo '{"version": 1, "profiles": {"gvisor": {"limits": {"cpus": "none"}}}}' >/etc/runcage/policy.json
jq 'del(.linux.resources.cpu)' config.json >unlimited.json
mv unlimited.json config.json
measure "run on gVisor, no quota "
