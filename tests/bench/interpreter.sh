#!/usr/bin/env bash
# A Python context against Debian's ipykernel with no sandbox: its start, and a trivial cell. BACKEND picks the back end.
set -euo pipefail

tests=$(dirname "$(dirname "$(realpath "$0")")")
"$tests/guard.sh" 2>/dev/null ||
    exec "$tests/host.sh" env BACKEND="${BACKEND:-native}" ROUNDS="${ROUNDS:-10}" "$tests/bench/interpreter.sh"

"$tests/e2b/server.sh" prepare
key=$("$tests/../build/runcage" key create --tenant bench --profile agent)
"$tests/e2b/server.sh" start
trap '"$tests/e2b/server.sh" stop' EXIT
HOME=$(mktemp -d) KEY=$key PYDEVD_DISABLE_FILE_VALIDATION=1 /usr/bin/python3 "$tests/bench/interpreter.py"
