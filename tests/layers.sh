#!/usr/bin/env bash
# Checks who uses whom. A directory may use only those that its row below lists, whether by an #include or by a
# symbol, and no file may lead back to itself through the files that it calls.
# Usage: layers.sh OBJECTS, where OBJECTS is the directory of a build's object files.
set -euo pipefail

objects=$(realpath "$1")
cd "$(dirname "$(realpath "$0")")/.."

# Those of libcontainer-c go by their own name. Every row but the last two may use spec and base.
allowed='
cmd/runcage    oci session sandbox admission changes state storage audit linux protocol
cmd/check      cmd/gateway cmd/probe cmd/runcage oci session sandbox admission backend egress state audit linux
cmd/launcher   session sandbox admission egress state storage audit linux protocol
cmd/api        protocol
cmd/gateway    egress linux
cmd/agent      backend egress isolation linux protocol
cmd/project    storage
cmd/image      cmd/gateway linux protocol
cmd/diff       protocol
cmd/probe
oci            sandbox admission warden backend egress state isolation audit linux protocol hooks
session        sandbox admission changes warden backend egress state isolation storage audit linux protocol
sandbox        admission changes warden backend egress state isolation storage audit linux protocol hooks
admission      backend state isolation storage audit linux
changes        warden storage audit linux protocol
warden         backend egress isolation storage audit linux
backend        isolation storage linux protocol hooks
egress         audit linux
state          isolation audit linux
storage        isolation linux protocol
isolation      linux protocol hooks
audit          linux
linux
protocol
hooks
spec           base
base
'

mapfile -t files < <(find base spec hooks libcontainer-c cmd -name '*.[ch]' | sort)

# Each prints "USER USED" for every pair of files.
includes() { grep -H '^#include "' "${files[@]}" | sed -E 's/:#include "(.*)".*/ \1/'; }
calls() {
    printf '%s\n' "${files[@]}" | sed -n 's/\.c$/.o/p' | (cd "$objects" && xargs nm -APg) | sed 's/\.o: /.c /' | awk '
        function program(file) { if (file !~ /^cmd\//) return ""; split(file, part, "/"); return part[2] }
        $3 == "U" { uses[++count] = $1 " " $2; next }
        { defines[program($1), $2] = $1 }
        END {
            for (i = 1; i <= count; i++) {
                split(uses[i], use, " ")
                own = defines[program(use[1]), use[2]]
                if (own || defines["", use[2]]) print use[1], own ? own : defines["", use[2]]
            }
        }' | sort -u
}

check_rows() {
    awk -v allowed="$allowed" '
        function directory(file) {
            split(file, part, "/")
            return part[1] == "cmd" ? "cmd/" part[2] : part[1] == "libcontainer-c" ? part[2] : part[1]
        }
        BEGIN {
            for (row = split(allowed, rows, "\n"); row > 0; row--) {
                for (i = split(rows[row], name, " "); i > 0; i--) may[name[1], name[i]] = 1
                if (name[1] != "spec" && name[1] != "base") may[name[1], "spec"] = may[name[1], "base"] = 1
            }
        }
        !may[directory($1), directory($2)] { print $1 " must not use " $2; failed = 1 }
        END { exit failed }'
}

uses=$(includes && calls)
status=0
check_rows <<<"$uses" >&2 || status=1
tsort <<<"$uses" >/dev/null || status=1
exit $status
