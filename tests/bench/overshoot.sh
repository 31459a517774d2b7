#!/usr/bin/env bash
# How far each writer of tests/tools/writer.c gets past a watched scratch cap, on the disk that holds /tmp.
# Arguments name writers. BACKEND=gvisor picks that back end, and FILES=N puts N files in the layer first,
# so that each count is long. No writer goes past 3 GiB.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-5}" "BACKEND=${BACKEND:-native}" "FILES=${FILES:-0}" "$here/overshoot.sh" "$@"
fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"
# shellcheck source=tests/disk.bash
source "$here/../disk.bash"

cap_mib=1024 cap_files=$((FILES + 50000))
(($#)) || set -- write huge fallocate mmap unlinked mapped queued files
disk=$(mktemp -d /tmp/overshoot.XXXXXX)
trap 'cd /; umount -l "$disk"/io.containerd.*/*/*/rootfs; rm -rf "$disk"' EXIT
make_rootfs /var/tmp/rootfs
make_layered_bundle "$disk" /var/tmp/rootfs
mkdir -p /var/tmp/tally rootfs/old
(cd rootfs/old && seq "$FILES" | xargs -r touch)
jq -n --arg backend "$BACKEND" --arg scratch "${cap_mib}MiB" --argjson scratchFiles $cap_files '{version: 1, profiles: {agent:
    {$backend, limits: {$scratch, $scratchFiles}, env: {allow: ["PATH", "TALLY"]}, mounts: {writable: ["/var/tmp/tally"]}}}}' >policy.json

# The writer's own tally has the files that went with it, and the layer has the write that the kill cut short.
overshoot() {
    local tally
    mkdir rootfs/new
    head -c 8 /dev/zero >/var/tmp/tally/count
    "$BUILD/runcage" --policy policy.json --profile agent run c >output 2>&1 || true
    grep -q '^runcage: stopped: scratch.* limit' output || { cat output >&2 && return 1; }
    tally=$(od -An -td8 /var/tmp/tally/count)
    if [[ $1 == files ]]; then
        echo $(($(find "$LAYER" | wc -l) - cap_files))
    else
        du -sm "$LAYER" | awk -v tally="$tally" -v cap=$cap_mib '{ print ($1 > tally ? $1 : tally + 0) - cap }'
    fi
    rm -r rootfs/new
}

printf '\n%s, %s files in the layer: overshoot in each of %s rounds\n' "$BACKEND" "$FILES" "$ROUNDS"
for writer; do
    unit=MiB count=3072
    [[ $writer != files ]] || unit=files count=150000
    jq --arg writer "$writer" --arg count $count '.process |= (.args = ["writer", $writer, $count] | .cwd = "/new" | .env += ["TALLY=/tally/count"])
        | .mounts += [{source: "/var/tmp/tally", destination: "/tally", type: "bind", options: ["rbind"]}]' \
        "$PROJECT/tests/fixtures/config.json" >config.json
    printf '%-10s' "$writer"
    for ((round = 0; round < ROUNDS; round++)); do
        overshoot "$writer" >figure
        printf ' %5s' "$(<figure)"
    done
    echo " $unit"
done
