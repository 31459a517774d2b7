#!/usr/bin/env bash
# E2B's SDK against `runcage serve`: a command beside its floor, a new sandbox, and files. BACKEND picks the back end.
set -euo pipefail

tests=$(dirname "$(dirname "$(realpath "$0")")")
if ! "$tests/guard.sh" 2>/dev/null; then
    "$tests/peers.sh" e2b
    exec "$tests/host.sh" env BACKEND="${BACKEND:-native}" ROUNDS="${ROUNDS:-10}" "$tests/bench/e2b.sh"
fi
exec "$tests/e2b/node.sh" bench.mjs
