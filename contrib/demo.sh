#!/usr/bin/env bash
# Runs a job on a git repository and a few Python programs with `runcage once` and `runcage sandbox`, and shows their receipts.
# The state, the audit log and the artifacts live in a temporary folder.
set -euo pipefail

runcage=$(realpath "$1")
if ((EUID != 0)); then
    echo "Using sudo: making namespaces and cgroups takes root."
    exec sudo "$0" "$runcage"
fi

work=$(mktemp -d)
trap 'runcage sandbox destroy demo >/dev/null || true; rm -rf "$work"' EXIT
cd "$work"
echo "{\"version\": 1, \"audit\": {\"path\": \"$work/audit.jsonl\", \"head\": \"$work/audit.head\"}}" >policy.json
chmod 600 policy.json
printf 'month,sales\n1,10\n2,32\n' >sales.csv
export API_KEY=made-up-secret
unset MAKEFLAGS

runcage() { "$runcage" --root state --policy policy.json "$@" </dev/null 2>&1; }

# show TITLE EXPECTED-STATUS CODE [OPTION...]
show() {
    local status=0 command=(runcage once "${@:4}" --)
    printf "\n== %s\n\$ %s python3 -c '%s'\n" "$1" "${command[*]}" "$3"
    "${command[@]}" python3 -c "import sys; sys.tracebacklimit = 0; $3" || status=$?
    echo "(exit status $status)"
    ((status == $2)) || { echo "That should have been $2." >&2 && exit 1; }
}

# A repository as a developer has it: a test that fails, a secret beside the code, and a token in a remote's URL.
make_repository() {
    git init --quiet --initial-branch=main project
    printf 'int add(int a, int b)\n{\n    return a - b;\n}\n' >project/add.c
    printf 'int add(int a, int b);\nint main(void) { return add(40, 2) != 42; }\n' >project/check.c
    printf 'test: check\n\t./check\ncheck: check.c add.c\n' >project/Makefile
    printf '%s\n' check .env >project/.gitignore
    echo "API_KEY=$API_KEY" >project/.env
    git -C project remote add origin "https://me:$API_KEY@git.example.test/project"
    git -C project add .
    git -C project -c user.name=Demo -c user.email=demo@example.test -c commit.gpgSign=false commit --quiet --message 'Add numbers'
}

make_repository
job='cp -a /input/project . && cd project && sed -i "s/a - b/a + b/" add.c && make test && git diff >/output/fix.patch'
printf "== A repository goes in, is copied, edited, built and tested, and the patch comes out\n"
printf "\$ runcage once --input project --artifacts out -- sh -c '%s'\n" "$job"
runcage once --input project --artifacts out -- sh -c "$job"
printf '$ cat out/fix.patch\n'
cat out/fix.patch
printf '$ git -C project apply ../out/fix.patch && make -C project test\n'
git -C project apply ../out/fix.patch
make --no-print-directory -C project test

show "A file goes in, and a result comes out" 0 \
    'import csv; print(sum(int(row["sales"]) for row in csv.DictReader(open("/input/sales.csv"))), file=open("/output/total", "w"))' \
    --input sales.csv --artifacts out
echo "out/total holds $(cat out/total)"
show "The caller's API_KEY is not there" 0 'import os; print(os.getenv("API_KEY"))'
show "The network is sealed" 1 'import socket; socket.create_connection(("api.example.test", 443))'
show "The root is read-only" 1 'open("/backdoor", "w")'
show "A memory hog meets its cap" 137 'hog = [b"x" * 2**20 for _ in range(1024)]'
show "So does a program that never ends" 137 'import time; time.sleep(30)' --limit wallTime=1s

# step WORD...: shows a command line of runcage's, and runs it.
step() {
    printf '$ runcage'
    printf ' %s' "$@"
    printf '\n'
    runcage "$@"
}

printf '\n== A lasting sandbox keeps its files from one command to the next\n'
step sandbox create --name demo --timeout 1m --input project
step sandbox exec demo -- cp -a /input/project .
step sandbox exec demo --cwd project -- make --always-make test
step sandbox list
step sandbox destroy demo

printf '\n== Each run left a receipt\n$ runcage audit list\n'
runcage audit list
printf '\n== Part of the first\n'
runcage audit list --json | jq 'first | {ending, exitCode, codeSha256, inputs, artifacts, usage, teardown}'
