#!/usr/bin/env bash
# `runcage serve`: a warm request beside `once`, many requests from many clients, and a tenant beside a flood.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then exec "$here/../host.sh" "$here/serve.sh"; fi
exec /usr/bin/python3 "$here/serve.py" "$here/../../build/runcage"
