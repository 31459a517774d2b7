#!/usr/bin/env bash
# Prints a man page, which go-md2man makes from the program's --help and from docs/. The Makefile sets the variables.
# shellcheck disable=SC2016 # the backticks are Markdown
set -euo pipefail

read -ra runcage <<<"${EMULATOR:-}"
runcage+=("$BUILD/runcage")

# The flags of a --help text, as a Markdown definition list.
flag_list() {
    sed -En 's/[][<>*_\\]/\\&/g; s/^   (--[^ ,]+(, -[^ ]+)?( (\\\[)?[A-Z]+([^a-zA-Z ][^ ]*)?)?) +(.*)/\n**\1**\n: \6/p' <<<"$1"
    echo
}

# describe_verbs [GROUP]
describe_verbs() {
    local help verb
    for verb in $("${runcage[@]}" help "$@" | awk '/^   [a-z]/ {print $1}'); do
        help=$("${runcage[@]}" help "$@" "$verb")
        printf '\n### %s\n\n%s\n' "$(sed -n 's/^Usage: //p' <<<"$help")" "$(sed -n '1s/^[^:]*: \(.*\)/\u\1./p' <<<"$help")"
        flag_list "$help"
        if grep -qx Verbs: <<<"$help"; then describe_verbs "$verb"; fi
    done
}

describe_program() {
    local help
    help=$("${runcage[@]}" --help)
    printf '# SYNOPSIS\n\n`%s`\n\n# OPTIONS\n' "$(sed -n 's/^Usage: //p' <<<"$help")"
    flag_list "$help"
    echo "# VERBS"
    describe_verbs
}

# Long cells make a table wider than a terminal, so each row becomes a definition of its first cell.
tables_as_lists() {
    awk -F ' *[|] *' '/^```/ { fenced = !fenced }
        fenced || !/^[|]/ { row = 0; print; next }
        { gsub(/\\[|]/, "\001") }
        ++row == 1 { split($0, heading) }
        row > 2 {
            print ($2 == "" ? "-" : $2)
            for (i = 3; i < NF; i++) print ": " (NF > 4 && heading[i] != "" ? heading[i] ": " : "") ($i == "" ? "-" : $i)
            print ""
        }' | tr '\001' '|'
}

# page NAME SECTION SUMMARY: the rest comes from stdin, as Markdown. Hyphenation is off, since it would split flags and keys.
page() {
    {
        printf '%% %s %s "" "runcage %s"\n\n# NAME\n\n%s - %s\n\n' "${1^^}" "$2" "$VERSION" "$1" "$3"
        # A link to another file leads nowhere in a terminal, so only its text stays.
        sed -zE 's/\[([^][]*)\]\([^) ]*\)/\1/g' | tables_as_lists
        printf '\n# SEE ALSO\n\n**runcage**(1), **runcage-check**(1), **runcage-policy**(5), **runcage-audit**(5), and the pages in `%s`\n' \
            "${PREFIX%/}/share/doc/runcage/docs"
    } | go-md2man | sed 's/^\.TH .*/&\n.nh\n.ad l/'
}

case $1 in
runcage.1) { describe_program && cat docs/commands.md; } | page runcage 1 "an OCI runtime for code that nobody trusts" ;;
runcage-check.1) page runcage-check 1 "see what a profile holds on this host" <docs/check.md ;;
runcage-policy.5) page runcage-policy 5 "what runcage lets a container have" <docs/policy.md ;;
runcage-audit.5) page runcage-audit 5 "runcage's audit log and its receipts" <docs/audit.md ;;
*) echo "There is no page $1." >&2 && exit 1 ;;
esac
