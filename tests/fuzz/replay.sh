#!/usr/bin/env bash
# Builds the fuzz targets, runs each on its seeds, and prints TAP.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/../.."
make --no-print-directory fuzz-programs >&2
exec tests/fuzz/run.sh 0
