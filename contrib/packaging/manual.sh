#!/usr/bin/env bash
# Prints a man page, made from the program's --help and from docs/. The Makefile sets the variables.
# shellcheck disable=SC2016 # the backticks are Markdown
set -euo pipefail

read -ra runcage <<<"${EMULATOR:-}"
runcage+=("$BUILD/runcage")

# The flags of a --help text, as the rows of a Markdown table.
flag_rows() {
    sed -En 's/\|/\\|/g; s/^   (--[^ ,]+(, -[^ ]+)?( \[?[A-Z]+([^a-zA-Z ][^ ]*)?)?) +(.*)/| `\1` | \5 |/p'
}

flag_table() { printf '\n| flag | meaning |\n|---|---|\n%s\n\n' "$(flag_rows <<<"$1")"; }

describe_program() {
    local help verb
    help=$("${runcage[@]}" --help)
    printf '## Synopsis\n\n`%s`\n\n## Options\n' "$(sed -n 's/^Usage: //p' <<<"$help")"
    flag_table "$help"
    echo "## Verbs"
    while read -r verb; do
        help=$("${runcage[@]}" help "$verb")
        printf '\n### %s\n\n%s\n' "$(sed -n 's/^Usage: //p' <<<"$help")" "$(sed -n '1s/^[^:]*: \(.*\)/\u\1./p' <<<"$help")"
        flag_table "$help"
    done < <(awk '/^   [a-z]/ {print $1}' <<<"$help")
}

# page NAME SECTION SUMMARY: the rest comes from stdin, as Markdown.
page() {
    printf '%s\n' ".TH ${1^^} $2 \"\" \"runcage $VERSION\"" .nh '.ad l' '.SH NAME' "$1 \\- $3"
    awk -f "$(dirname "$0")/markdown-to-man.awk"
    printf '%s\n' '.SH SEE ALSO' '.BR runcage (1),' '.BR runcage\-check (1),' '.BR runcage\-policy (5),' '.BR runcage\-audit (5),' \
        "and the pages in ${PREFIX%/}/share/doc/runcage/docs"
}

case $1 in
runcage.1) { describe_program && cat docs/commands.md; } | page runcage 1 "an OCI runtime for code that nobody trusts" ;;
runcage-check.1) page runcage-check 1 "see what a profile holds on this host" <docs/check.md ;;
runcage-policy.5) page runcage-policy 5 "what runcage lets a container have" <docs/policy.md ;;
runcage-audit.5) page runcage-audit 5 "runcage's audit log and its receipts" <docs/audit.md ;;
*) echo "There is no page $1." >&2 && exit 1 ;;
esac
