#!/usr/bin/env bash
# runcage with its default profile beside crun and runc, on one bundle: /bin/true, a read-only root,
# memory, pids and CPU limits, and podman's seccomp profile.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if [[ -z ${RUNCAGE_TEST_HOST:-} ]]; then
    "$here/../peers.sh"
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-300}" "$here/start-up.sh"
fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

declare -A runtimes=([runcage]=$BUILD/runcage [crun]=$BUILD/peers/crun [runc]=$BUILD/peers/runc)

make_bundle() {
    mkdir /var/tmp/bench
    cd /var/tmp/bench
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

# For awk: a ratio with the most that it should be.
AGAINST='function against(ratio, most) {return sprintf("%12.2f  (target %.2f: %s)", ratio, most, ratio <= most ? "met" : "MISSED")}'

# measure TITLE TARGET STEPS...: each step is a verb with its arguments.
measure() {
    local title=$1 target=$2 name step words=() parts
    shift 2
    for name in runcage crun runc; do
        words+=(-- "$name")
        for step; do
            read -ra parts <<<"${step/ID/$name}"
            words+=("${runtimes[$name]}" "${parts[@]}" ";")
        done
        unset 'words[-1]'
    done
    "$BUILD/tools/rounds" "$ROUNDS" "${words[@]}" | awk -v title="$title" -v target="$target" "$AGAINST"'
        {median[$1] = $2; cells = cells sprintf("  %7.2f (%6.2f)", $2, $3)}
        END {if (NR != 3) exit 1; printf "%-22s%s  %s\n", title, cells, against(median["runcage"] / median["crun"], target)}'
}

# crun refuses a hybrid host, so all three get plain v1 there.
if [[ -e /sys/fs/cgroup/unified ]]; then mount -t tmpfs tmpfs /sys/fs/cgroup/unified; fi
make_bundle
for name in runcage crun runc; do "${runtimes[$name]}" --version | sed -n 1p; done
echo "Linux $(uname -r), $(nproc) CPUs; $ROUNDS alternating rounds; median (99th percentile) in ms"
printf '\n%-22s  %16s  %16s  %16s  %12s\n' "" runcage crun runc runcage/crun
measure run 0.33 "run ID"
measure "create, start, delete" 0.5 "create ID" "start ID" "delete --force ID"

"$BUILD/tools/rounds" "$ROUNDS" -- once "${runtimes[runcage]}" once true -- run "${runtimes[runcage]}" run c >once.txt
jq '.process.args = ["sleep", "55"]' config.json >sleeper.json
mv sleeper.json config.json
for name in "${!runtimes[@]}"; do "${runtimes[$name]}" run --detach "$name" </dev/null >/dev/null; done
measure state 1 "state ID"
measure kill 1 "kill ID CONT"
for name in "${!runtimes[@]}"; do "${runtimes[$name]}" delete --force "$name"; done
awk "$AGAINST"'{median[$1] = $2}
    END {printf "\n%-22s  %7.2f ms; once/run%s\n", "once -- true", median["once"], against(median["once"] / median["run"], 1.25)}' once.txt
