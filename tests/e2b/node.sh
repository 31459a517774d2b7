#!/usr/bin/env bash
# Runs Node in a copy of this directory that has the packages from `tests/peers.sh e2b` beside it.
# An SDK that is told no address calls E2B's cloud, so this runs only where there is no route out.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh"
export PROJECT=${here%/tests/e2b}
export E2B_API_URL=http://127.0.0.1:3000 E2B_SANDBOX_URL=http://127.0.0.1:3000 E2B_DOMAIN=sandbox.test
export OPENAI_AGENTS_DISABLE_TRACING=1

cd "$(mktemp -d)"
cp "$here"/*.mjs .
ln -s "$PROJECT/build/peers/e2b/node_modules" .
PATH=$PROJECT/build/peers/node/bin:$PATH exec node "$@"
