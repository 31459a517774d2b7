#!/usr/bin/env bash
# Each folder may include only from those below it.
set -euo pipefail

cd "$(dirname "$(realpath "$0")")/.."
status=0

# forbid FOLDER PATTERN
forbid() {
    if grep -rnE "^#include \"($2)" "$1"; then
        echo "$1 must not use the above" >&2
        status=1
    fi
}

library=libcontainer-c
lifecycle="cmd/|$library/([a-z_]+\\.h|admission/)"
forbid base "spec/|hooks/|$library/|cmd/"
forbid spec "hooks/|$library/|cmd/"
forbid hooks "$library/|cmd/"
forbid $library "cmd/"
forbid $library/linux "$lifecycle|$library/(backend|warden|egress|audit)/"
for middle in backend warden egress audit; do forbid $library/$middle "$lifecycle"; done
exit $status
