#!/usr/bin/env bash
# runcage with its default profile beside crun, runc and bubblewrap. It draws build/performance.svg.
# MEASURES may name some of start_up.py's measures.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh"
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-300}" "MEASURES=${MEASURES:-}" "$here/start-up.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

make_bundle
"$BUILD/runcage" run c
for runtime in runcage peers/crun peers/runc; do "$BUILD/$runtime" --version | sed -n 1p; done
echo "Linux $(uname -r), $(nproc) CPUs; $ROUNDS alternating rounds"
/usr/bin/python3 -B "$here/start_up.py" "$BUILD"
