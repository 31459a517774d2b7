#!/usr/bin/env bash
# Runs a few Python programs with `runcage once`, and shows their receipts. The state, the audit log and
# the artifacts live in a temporary folder.
set -euo pipefail

runcage=$(realpath "$1")
if ((EUID != 0)); then
    echo "Using sudo: making namespaces and cgroups takes root."
    exec sudo "$0" "$runcage"
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
echo "{\"version\": 1, \"audit\": {\"path\": \"$work/audit.jsonl\", \"head\": \"$work/audit.head\"}}" >policy.json
chmod 600 policy.json
printf 'month,sales\n1,10\n2,32\n' >sales.csv
export API_KEY=made-up-secret

runcage() { "$runcage" --root state --policy policy.json "$@" </dev/null 2>&1; }

# show TITLE EXPECTED-STATUS CODE [OPTION...]
show() {
    local status=0 command=(runcage once "${@:4}" --)
    printf "\n== %s\n\$ %s python3 -c '%s'\n" "$1" "${command[*]}" "$3"
    "${command[@]}" python3 -c "import sys; sys.tracebacklimit = 0; $3" || status=$?
    echo "(exit status $status)"
    ((status == $2)) || { echo "That should have been $2." >&2 && exit 1; }
}

show "A file goes in, and a result comes out" 0 \
    'import csv; print(sum(int(row["sales"]) for row in csv.DictReader(open("/input/sales.csv"))), file=open("/output/total", "w"))' \
    --input sales.csv --artifacts out
echo "out/total holds $(cat out/total)"
show "The caller's API_KEY is not there" 0 'import os; print(os.getenv("API_KEY"))'
show "The network is sealed" 1 'import socket; socket.create_connection(("api.example.test", 443))'
show "The root is read-only" 1 'open("/backdoor", "w")'
show "A memory hog meets its cap" 137 'hog = [b"x" * 2**20 for _ in range(1024)]'
show "So does a program that never ends" 137 'import time; time.sleep(30)' --limit wallTime=1s

printf '\n== Each run left a receipt\n$ runcage audit list\n'
runcage audit list
printf '\n== Part of the first\n'
runcage audit list --json | jq 'first | {ending, exitCode, codeSha256, inputs, artifacts, usage, teardown}'
