#!/usr/bin/env bash
# What the search for secrets adds to a start: `run` with one bind, beside the same under mounts.allow, which
# is not searched. Arguments name other folders to bind.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-30}" "$here/masks.sh" "$@"; fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

mkdir -p /var/tmp/bench/empty
cd /var/tmp/bench
make_rootfs rootfs
(($#)) || set -- "$PWD/empty" /usr/lib/node_modules /usr/lib/python3/dist-packages /usr/share

# cpu_time LABEL COMMAND...: in seconds, over all its processes.
cpu_time() {
    local TIMEFORMAT="$1 %3U %3S"
    { time "${@:2}" 2>/dev/null; } 2>&1
}

printf '\n%s alternating rounds; mean CPU time in ms\n' "$ROUNDS"
for folder; do
    [[ -d $folder ]] || continue
    jq --arg source "$folder" '.process.args = ["/bin/true"]
        | .mounts += [{$source, destination: "/data", type: "bind", options: ["rbind"]}]' \
        "$PROJECT/tests/fixtures/config.json" >config.json
    jq -n --arg source "$folder" '{version: 1, profiles: {default: {mounts: {allow: [$source]}}}}' >exempt.json
    for ((round = 0; round < ROUNDS; round++)); do
        cpu_time searched "$BUILD/runcage" run c
        cpu_time exempt "$BUILD/runcage" --policy exempt.json run c
    done | awk -v folder="$folder" -v rounds="$ROUNDS" -v names="$(find "$folder" -mindepth 1 -maxdepth 5 | wc -l)" '
        {ms[$1] += 1000 * ($2 + $3) / rounds}
        END {printf "%-34s %6d names  searched %.1f  exempt %.1f\n", folder, names, ms["searched"], ms["exempt"]}'
done
