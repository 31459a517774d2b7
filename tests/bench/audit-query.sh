#!/usr/bin/env bash
# `audit show` and `audit list` on a log of 200,000 runs, and on one of 2,000. The records are those of one real
# run, renumbered. RELEASE may name another build of runcage, to time that as well.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh" 2>/dev/null || exec "$here/../host.sh" env RELEASE="${RELEASE:-}" "$here/audit-query.sh"
# shellcheck source=tests/rootfs.bash
source "$here/../rootfs.bash"

cd /var/tmp
make_rootfs rootfs
cp "$PROJECT/tests/fixtures/config.json" .

# measure ROUNDS PROGRAM QUESTION...: the median CPU time, user and system together.
measure() {
    local TIMEFORMAT='%3U %3S' round
    for ((round = 0; round < $1; round++)); do { time "$2" audit "${@:3}" >/dev/null 2>said; } 2>&1 || { cat said >&2 && exit 1; }; done |
        awk '{print ($1 + $2) * 1000}' | sort -n | awk '{ms[NR] = $1} END {printf "%7d ms", ms[int((NR + 1) / 2)]}'
}

id=$(printf 1500 | sha256sum | cut -c1-64)
for runs in 2000 200000; do
    rm -rf /var/{lib,log}/runcage
    "$BUILD/runcage" run c
    /usr/bin/python3 "$PROJECT/tests/tools/long_log.py" /var/log/runcage/audit.jsonl $runs
    printf '\n%d runs, %d MB of log\n' $runs "$(du -sB1000000 /var/log/runcage | cut -f1)"
    printf '%-56s' "the first query, which makes the index"
    measure 1 "$BUILD/runcage" list --last 1
    printf ', %d KB\n' "$(du -sB1000 /var/log/runcage/.audit.jsonl.index | cut -f1)"
    for question in "show ${id:0:12}" "list --last 20" "list --since 2020-01-01T00:10 --until 2020-01-01T00:10" \
        "list --ending running" "list --principal rare" list; do
        rounds=9
        [[ $question != list ]] || rounds=1
        printf '%-56s' "$question"
        # shellcheck disable=SC2086 # a question and its arguments
        measure $rounds "$BUILD/runcage" $question
        if [[ ${RELEASE:-} && $question != *last* && $question != *running ]]; then
            printf '   the other build:'
            # shellcheck disable=SC2086
            measure 1 "$RELEASE" ${question/${id:0:12}/$id}
        fi
        echo
    done
done
