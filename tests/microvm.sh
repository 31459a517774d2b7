#!/usr/bin/env bash
# microvm.sh own | shared: the tests about the microVM alone, or the behaviour tests once more with it as the
# default profile's back end. The guest is emulated, so each start takes seconds.
set -uo pipefail

cd "$(dirname "$(realpath "$0")")/.." || exit
if [[ $(uname -m) != x86_64 ]] || ! grep -qx ID=debian /etc/os-release; then
    echo "The microVM's image is made from Debian's amd64 kernel." >&2
    exit 1
fi
make --no-print-directory -s microvm || exit

files=(tests/microvm/*.bats)
if [[ $1 == shared ]]; then
    files=(tests/{caps,control,crash,credentials,egress,exec,hooks,host-base,identity,inputs,layer,lifecycle,machine,masks,mounts,once}.bats
        tests/{policy,privileges,publish,root,sandbox,sandbox-disk,sandbox-files,sandbox-isolation,sandbox-processes,secret-files,secrets,serve,settings,stdio,terminal,workloads,workspace}.bats tests/engines/podman*.bats)
fi
status=0
for file in "${files[@]}"; do
    tests/host.sh env BACKEND=microvm BATS_TEST_TIMEOUT=600 bats --tap --print-output-on-failure --filter-tags '!native,!no-microvm' "$file" || status=1
done
if [[ $1 == own ]]; then
    tests/host.sh env BACKEND=microvm BATS_TEST_TIMEOUT=600 bats --tap --print-output-on-failure --filter-tags microvm tests/sandbox.bats || status=1
fi
exit $status
