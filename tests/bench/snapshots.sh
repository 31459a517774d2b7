#!/usr/bin/env bash
# A fork beside a plain create, and a snapshot of one changed file beside that of all that the sandbox has written.
# FILES is how many files that is, of 4 KiB each.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh" 2>/dev/null || exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-15}" "FILES=${FILES:-20000}" "$here/snapshots.sh"

PATH=$here/../../build:$PATH
times=$(mktemp)

# timed LABEL COMMAND...
timed() {
    local began=${EPOCHREALTIME/./}
    "${@:2}" >/dev/null
    echo "$1 $((${EPOCHREALTIME/./} - began))" >>"$times"
}

median() { awk -v label="$1" '$1 == label {print $2 / 1000}' "$times" | sort -n | awk '{all[NR] = $1} END {print all[int((NR + 1) / 2)]}'; }
ratio() { awk -v a="$(median "$1")" -v b="$(median "$2")" 'BEGIN {printf "%.1f ms against %.1f ms, %.2f times", a, b, a / b}'; }
in_sandbox() { runcage sandbox exec "$1" -- sh -c "$2" </dev/null; }

runcage sandbox create --name writer >/dev/null
in_sandbox writer "mkdir many; cd many; head -c $((FILES * 4096)) /dev/zero | split -a 5 -b 4096"
timed whole runcage sandbox snapshot writer large
runcage sandbox create --name on-large --image large >/dev/null
runcage sandbox create --name on-nothing >/dev/null
for round in $(seq "$ROUNDS"); do
    timed create runcage sandbox create --name created
    timed fork runcage sandbox fork --name forked --from large writer
    runcage sandbox destroy created forked
    for name in writer on-large on-nothing; do
        in_sandbox $name "echo $round >changed"
        timed $name runcage sandbox snapshot $name
    done
done
runcage sandbox destroy writer on-large on-nothing

echo "Linux $(uname -r), $(nproc) CPUs; $FILES files; medians of $ROUNDS rounds"
echo "a fork from their snapshot, beside a plain create: $(ratio fork create) (target: at most 1.5)"
echo "a snapshot of one change, with the files in the image, beside one with no files: $(ratio on-large on-nothing) (target: about 1)"
echo "a snapshot of one change, with the files in the sandbox's own layer, beside their first: $(ratio writer whole)"
