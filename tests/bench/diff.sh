#!/usr/bin/env bash
# `sandbox diff` of the same ten edits, in a project of 1,000 files and in one of FILES. The times should be alike.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    exec "$here/../host.sh" env "FILES=${FILES:-100000}" "ROUNDS=${ROUNDS:-20}" "$here/diff.sh"
fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

for size in 1000 "$FILES"; do
    mkdir -p "/var/tmp/diff/$size"
    cd "/var/tmp/diff/$size"
    seq 0 $((size / 100 - 1)) | xargs mkdir
    seq 0 $((size - 1)) | awk '{print int($1 / 100) "/" $1}' | xargs touch
    id=$("$BUILD/runcage" sandbox create --workspace .)
    "$BUILD/runcage" sandbox exec "$id" -- sh -c 'seq 100 | tee 0/0 1/100 2/200 3/300 4/400 5/500 6/600 7/700 8/800 >9/900' </dev/null
    for ((round = 0; round < ROUNDS; round++)); do
        start=$EPOCHREALTIME
        "$BUILD/runcage" sandbox diff "$id" >/dev/null
        echo "$size $start $EPOCHREALTIME"
    done
    "$BUILD/runcage" sandbox destroy "$id"
done | awk -v large="$FILES" '
    {ms = 1000 * ($3 - $2); if (!($1 in best) || ms < best[$1]) best[$1] = ms}
    END {printf "\nsandbox diff, the best in ms: 1000 files %.1f  %d files %.1f  ratio %.2f\n", best[1000], large, best[large], best[large] / best[1000]}'
