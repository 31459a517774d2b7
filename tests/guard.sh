#!/usr/bin/env bash
# Succeeds only in the private test host or the emulated guest. Whatever changes /etc, /run or /var, mounts
# something or kills by name runs this first. It goes by what the kernel shows, since a variable is inherited
# and a file can be left behind.
#   guard.sh --describe    prints the evidence, which host.sh stores as its last step
set -euo pipefail

# The namespaces, and the file systems that the tests write to.
describe() {
    readlink /proc/self/ns/{cgroup,ipc,net,pid,uts}
    stat -c '%n %d' /dev /etc /run /var
}

is_test_host() {
    [[ $(findmnt -no SOURCE /run | tail -n 1) == runcage-test-host && $(describe) == "$(cat /run/test-host)" ]] 2>/dev/null
}

is_guest() {
    local words
    read -r words 2>/dev/null </proc/cmdline && [[ " $words " == *" runcage.test_guest "* ]]
}

if [[ ${1:-} == --describe ]]; then
    describe
elif ! is_guest && ! is_test_host; then
    echo "Run this through tests/host.sh: it would change this machine's /etc, /run and /var." >&2
    exit 1
fi
