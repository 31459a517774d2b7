#!/usr/bin/env bash
# What runs in the guest. Emulation is slow, so it is the tests whose subject differs there.
set -euo pipefail
"$(dirname "$0")/../guard.sh"

# A cgroup that holds processes cannot hand controllers down, so the tests run one level lower.
own=/sys/fs/cgroup$(cut -d: -f3 /proc/self/cgroup)
mkdir "$own/tests"
for pid in $PPID $$; do echo "$pid" >"$own/tests/cgroup.procs"; done

exec bats --tap --print-output-on-failure --filter-tags guest tests/*.bats tests/guest
