#!/usr/bin/env bash
# The behaviour tests once more with gVisor as the default profile's back end, then those about gVisor alone.
# A test that is tagged "native" looks at something that only the host's kernel shows.
set -uo pipefail

cd "$(dirname "$(realpath "$0")")/.." || exit
bats=(env BATS_TEST_TIMEOUT=300 bats --tap --timing --print-output-on-failure)
shared=(tests/{artifacts,audit-index,caps,changes,control,crash,credentials,delivery,disk,egress,exec,hooks,host-base,identity,image-run,inputs,gateway-supervisor,layer,lifecycle,machine,masks,mounts,once}.bats
    tests/{mistakes,policy,privileges,publish,root,sandbox,sandbox-disk,sandbox-files,sandbox-commands,sandbox-isolation,sandbox-processes,scratch-full,secret-files,secrets,serve,settings,snapshots,stdio,terminal,workloads,workspace}.bats tests/engines/podman*.bats)
status=0

tests/host.sh env BACKEND=gvisor "${bats[@]}" --filter-tags '!native' "${shared[@]}" || status=1
tests/host.sh env BACKEND=gvisor "${bats[@]}" tests/gvisor/backend.bats || status=1
tests/peers.sh engines && tests/host.sh "${bats[@]}" tests/gvisor/containerd.bats || status=1
exit $status
