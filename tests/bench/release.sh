#!/usr/bin/env bash
# This tree's start beside an earlier commit's: the last release, or the one in AGAINST.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
against=${AGAINST:-$(cat "$here/../upgrade/last-release")}
earlier=$here/../../build/peers/runcage-$against

if ! "$here/../guard.sh" 2>/dev/null; then
    AGAINST=$against "$here/../peers.sh" earlier
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-300}" "AGAINST=$against" "$here/release.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

make_bundle
printf '\n%s alternating rounds against %s; medians in ms\n' "$ROUNDS" "$against"
for call in "once true" "run c" "--profile gvisor once true"; do
    read -ra words <<<"$call"
    rounds=$ROUNDS
    [[ $call != *gvisor* ]] || rounds=$((ROUNDS / 5))

    # Each has a log of its own, as it would on a host that runs only that release.
    echo '{"version": 1, "audit": {"path": "/var/log/earlier/audit.jsonl"}}' | install -m 600 /dev/stdin earlier.json
    echo '{"version": 1}' | install -m 600 /dev/stdin now.json
    "$BUILD/tools/rounds" "$rounds" -- now "$BUILD/runcage" --policy now.json "${words[@]}" \
        -- earlier "$earlier/build/runcage" --policy earlier.json "${words[@]}" |
        awk -v call="$call" '{ms[$1] = $2} END {printf "%-28s %7.2f against %7.2f  ratio %.2f\n", call, ms["now"], ms["earlier"], ms["now"] / ms["earlier"]}'
done
