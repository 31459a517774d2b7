#!/usr/bin/env bash
# The start of `once --workspace` on a tree of FILES small files, beside `cp -a` of that tree, and what the
# first reading of all its files costs inside. The start must take at most a quarter of the copy's time.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    exec "$here/../host.sh" env "FILES=${FILES:-100000}" "ROUNDS=${ROUNDS:-3}" "$here/workspace.sh"
fi
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

mkdir /var/tmp/bench
cd /var/tmp/bench
python3 - "$FILES" <<'END'
import pathlib, sys
for number in range(int(sys.argv[1])):
    path = pathlib.Path(f"tree/package-{number // 1000}/part-{number // 20 % 50}/file-{number}.js")
    if number % 20 == 0:
        path.parent.mkdir(parents=True)
    path.write_text(f"export const value = {number};\n" * 40)
END

# timed LABEL COMMAND...
timed() {
    local start=$EPOCHREALTIME
    "${@:2}" </dev/null >/dev/null
    echo "$1 $start $EPOCHREALTIME"
}

read_all=(sh -c 'find . -type f -exec cat {} + | cksum')
"$BUILD/runcage" once -- true </dev/null
{
    for ((round = 0; round < ROUNDS; round++)); do
        timed copy cp -a tree "copy-$round"
        timed start "$BUILD/runcage" once --workspace tree -- true
    done
    timed inside "$BUILD/runcage" once --limit memory=2GiB --workspace tree -- "${read_all[@]}"
    (cd tree && timed outside "${read_all[@]}")
} | awk -v files="$FILES" -v rounds="$ROUNDS" '
    {ms = 1000 * ($3 - $2); if (!($1 in best) || ms < best[$1]) best[$1] = ms}
    END {
        printf "\n%d files; the best of %d rounds, in ms\n", files, rounds
        printf "cp -a %.0f  once --workspace %.0f  ratio %.2f (at most 0.25)\n", best["copy"], best["start"], best["start"] / best["copy"]
        printf "reading every file: inside, with the start %.0f  outside %.0f\n", best["inside"], best["outside"]
    }'
