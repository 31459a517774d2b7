#!/usr/bin/env bash
# Runs a few Python programs in a sandbox, and shows a receipt. Everything lives in a temporary folder;
# the sandbox's base is an empty folder with the host's /usr bound into it.
set -euo pipefail

runcage=$(realpath "$1")
if ((EUID != 0)); then
    echo "Using sudo: making namespaces and cgroups takes root."
    exec sudo "$0" "$runcage"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p bundle/rootfs
for name in bin lib lib64; do ln -s "usr/$name" "bundle/rootfs/$name"; done
"$runcage" spec
echo "{\"version\": 1, \"audit\": {\"path\": \"$work/audit.jsonl\"},
       \"profiles\": {\"default\": {\"limits\": {\"wallTime\": \"2s\"}}}}" >policy.json
chmod 600 policy.json

# show TITLE EXPECTED-STATUS CODE
show() {
    local status=0
    printf '\n== %s\n>>> %s\n' "$1" "$3"
    jq --arg code "$3" '.process += {terminal: false, args: ["python3", "-c", "import sys; sys.tracebacklimit = 0; " + $code]}
        | .process.env += ["API_KEY=made-up-secret"] | .root.readonly = false
        | .mounts += [{source: "/usr", destination: "/usr", options: ["rbind"]}]' config.json >bundle/config.json
    "$runcage" --root state --policy policy.json run --bundle bundle demo </dev/null 2>&1 || status=$?
    echo "(exit status $status)"
    ((status == $2)) || { echo "That should have been $2." >&2 && exit 1; }
}

echo "The bundle asks for a writable root and passes API_KEY. The profile is the default, with a 2s wall time."
show "Ordinary work succeeds, without the secret" 0 \
    'import os; open("/tmp/n", "w").write(str(sum(range(101)))); print(open("/tmp/n").read(), os.getenv("API_KEY"))'
show "The network is sealed" 1 'import socket; socket.create_connection(("192.0.2.1", 443))'
show "The root is read-only" 1 'open("/backdoor", "w")'
show "A memory hog meets its cap" 137 'hog = [b"x" * 2**20 for _ in range(1024)]'
show "So does a program that never ends" 137 'import time; time.sleep(30)'

printf '\n== The receipt of that last run, with three of its decisions\n'
tail -n 1 audit.jsonl | jq '.decisions |= map(select(.subject | test("^(env API_KEY|root|network)$")))'
