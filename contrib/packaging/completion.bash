# bash completion for runcage. Verbs, flags and operands are read from --help, so they are never out of date.

# _runcage_flags HELP: a line for each spelling of each flag, followed by its placeholder if it takes a value.
_runcage_flags() {
    awk '/^   --/ {
        sub(/,$/, "", $1)
        at = $2 ~ /^-/ ? 3 : 2
        value = $at ~ /^\[?[A-Z][A-Z]*([^a-zA-Z]|$)/ ? $at : ""
        print $1, value
        if (at == 3) print $2, value
    }' <<<"$1"
}

_runcage_offer() {
    local word
    for word in $1; do
        if [[ $word == "$current"* ]]; then COMPREPLY+=("$word"); fi
    done
}

# _runcage_operand HELP INDEX: what the usage line has in that place.
_runcage_operand() {
    local usage
    usage=$(sed -n 's/^Usage: runcage [^ ]* \(\[OPTIONS\] \)\{0,1\}//p' <<<"${1/"Usage: runcage $group "/Usage: runcage }")
    if (($2 > 0)) && [[ $usage != ID... ]]; then
        compopt -o default 2>/dev/null
    elif [[ $usage == ID* ]]; then
        _runcage_offer "$("$program" "${root[@]}" ${group:+"$group"} list --quiet 2>/dev/null)"
    elif [[ $usage == SOURCE* ]]; then
        compopt -o default 2>/dev/null
    else
        _runcage_offer "$(grep -ow '[a-z][a-z-]*' <<<"$usage")"
    fi
}

_runcage() {
    local program=${1/#\~/$HOME} current=$2 help flags word group='' verb='' awaited='' value='' root=() operands=0
    COMPREPLY=()
    help=$("$program" --help 2>/dev/null) || return 0
    flags=$(_runcage_flags "$help")
    for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
        if [[ $word == = ]]; then
            continue
        elif [[ $value ]]; then
            [[ $awaited != --root ]] || root=(--root "$word")
            value=
        elif [[ $word == -* ]]; then
            awaited=$word
            value=$(awk -v flag="$word" '$1 == flag {print $2}' <<<"$flags")
        elif [[ $verb ]]; then
            operands=$((operands + 1))
        else
            verb=$word
            help=$("$program" help ${group:+"$group"} "$verb" 2>/dev/null) || return 0
            if [[ $help == *$'\nVerbs:\n'* ]]; then group=$verb verb=; fi
            flags=$(_runcage_flags "$help")
        fi
    done

    if [[ $value == DIR ]]; then
        compopt -o dirnames 2>/dev/null
    elif [[ $value == FILE || $value == PATH ]]; then
        compopt -o default 2>/dev/null
    elif [[ $value ]]; then
        return 0
    elif [[ $current == -* ]]; then
        _runcage_offer "$(grep -o '^--[^ ]*' <<<"$flags") --help"
    elif [[ $verb ]]; then
        _runcage_operand "$help" $operands
    else
        _runcage_offer "$(awk '/^   [a-z]/ {print $1}' <<<"$help")"
    fi
    return 0
}

complete -F _runcage runcage
