#!/usr/bin/env bash
# A sandbox that goes through the gateway, beside the same client on a direct veth, in alternating rounds.
# shellcheck disable=SC2016
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh" 2>/dev/null || exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-300}" "$here/egress.sh"
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"
# shellcheck source=tests/egress.bash
source "$here/../egress.bash"

traffic=$BUILD/tools/traffic
runcage=$BUILD/runcage

prepare() {
    ulimit -n 4096
    connect_servers
    start_dns
    start_at_servers "$traffic" serve "$SERVER" 9000
    until "$traffic" connect "$SERVER" 9000 >/dev/null && grep -qs started "$MOCKS/queries"; do sleep 0.02; done
    mkdir -p /etc/runcage
    jq -n --arg server "$SERVER" '{version: 1, profiles: {open: {limits: {openFiles: 4096},
        network: {allow: ["bench.test:9000"], private: [$server], resolvers: [$server]}}}}' >/etc/runcage/policy.json
}

direct() { "$traffic" "$1" "$SERVER" 9000 "$2"; }

sandboxed() {
    "$runcage" --profile open once --input "$traffic" -- \
        sh -c '/input/traffic "$1" "$(getent hosts bench.test | cut -d" " -f1)" 9000 "$2"' sh "$@" </dev/null
}

median() { sort -n | awk '{values[NR] = $1} END {print values[int((NR + 1) / 2)]}'; }

# compare MODE COUNT: prints the medians of seven rounds, direct and through the gateway.
compare() {
    local directs=() gated=()
    for _ in {1..7}; do
        directs+=("$(direct "$@")")
        gated+=("$(sandboxed "$@")")
    done
    echo "$(printf '%s\n' "${directs[@]}" | median) $(printf '%s\n' "${gated[@]}" | median)"
}

prepare
trap stop_mocks EXIT
verdict='function against(target, met) {return "(target " target ": " (met ? "met" : "MISSED") ")"}'
printf '\nEgress; Linux %s, %s CPUs\n' "$(uname -r)" "$(nproc)"
compare bulk 2048 | awk "$verdict"'{printf "bulk: %d MiB/s, %.2f times a direct veth'\''s %d %s\n",
    $2, $2 / $1, $1, against("0.5 or more", $2 / $1 >= 0.5)}'
compare connect 1000 | awk "$verdict"'{printf "a connection: %.2f ms, %.2f more than direct %s\n",
    $2, $2 - $1, against("under 1 ms more", $2 - $1 < 1)}'
sandboxed hold 1000 | awk "$verdict"'{printf "connections at once: %d of 1000 %s\n", $1, against("all", $1 == 1000)}'

"$BUILD/tools/rounds" "$ROUNDS" -- closed "$runcage" once true -- open "$runcage" --profile open once true \
    -- closed-lookup "$runcage" --profile default once sh -c 'getent hosts localhost; :' \
    -- open-lookup "$runcage" --profile open once sh -c 'getent hosts bench.test; :' | awk '{median[$1] = $2} END {
    if (NR != 4) exit 1
    printf "once -- true: %.2f ms with nothing allowed, and %.2f times that with a rule\n", median["closed"], median["open"] / median["closed"]
    printf "a rule and a first lookup, which starts the gateway: %.2f ms more\n", median["open-lookup"] - median["closed-lookup"]}'
