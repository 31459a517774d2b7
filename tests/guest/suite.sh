#!/usr/bin/env bash
# What runs in the guest. Emulation is slow, so CI runs all but the last, which hold the tests whose subject differs there.
#   suite.sh systemd     tests/guest, and those tests of the other files that are tagged "guest"
#   suite.sh core        the files in `core` below
#   suite.sh gvisor      the tests about gVisor
#   suite.sh e2b         the routes of E2B's API, with the newest SDK
#   suite.sh rest        every other file of behaviour tests
set -euo pipefail
cd "$(dirname "$0")/../.."
tests/guard.sh

core=(tests/{caps,lifecycle,crash,once,serve}.bats) rest=()
for file in tests/*.bats; do [[ " ${core[*]} " == *" $file "* ]] || rest+=("$file"); done
bats=(bats --tap --timing --print-output-on-failure)
in_host=(tests/host.sh env BATS_TEST_TIMEOUT=900)

case $1 in
systemd)
    # A cgroup that holds processes cannot hand controllers down, so the tests run one level lower.
    own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
    mkdir "$own/tests"
    for pid in $PPID $$; do echo "$pid" >"$own/tests/cgroup.procs"; done
    mapfile -t tagged < <(grep -l '^# bats .*_tags=.*guest' "${rest[@]}")
    exec "${bats[@]}" --filter-tags guest "${tagged[@]}" tests/guest
    ;;
core) exec "${in_host[@]}" "${bats[@]}" "${core[@]}" ;;
gvisor) exec "${in_host[@]}" BACKEND=gvisor "${bats[@]}" tests/gvisor/backend.bats ;;
e2b) exec "${in_host[@]}" SDKS=new SKIPPED="framework interpreter load snapshots templates" tests/e2b/run.sh ;;
rest) exec "${in_host[@]}" "${bats[@]}" "${rest[@]}" tests/engines ;;
*) echo "There is no suite $1." >&2 && exit 2 ;;
esac
