#!/usr/bin/env bash
# Runs the cells of a bash context. libcontainer-c/protocol/cell.h describes the messages.
# A cell shares this shell, so each name here has a prefix, and no command is one that a cell may have redefined.

__runcage_directory=${0%/*}
__runcage_stop= # why the cell is being stopped: an exit status, or "interrupt"
BASH_ARGV0=bash

# Bash cannot throw. So from now on, each command of the cell returns from its function or file instead of running.
__runcage_unwind() {
    __runcage_stop=${__runcage_stop:-$1}
    builtin trap '[[ ${BASH_SOURCE[*]} != */dev/fd/9* ]] || builtin return 0' DEBUG
}

# In a subshell, these two end that subshell as ever.
exit() {
    builtin local status=${1:-$?}
    ((BASHPID == $$)) || builtin exit "$status"
    __runcage_unwind "$status"
}

__runcage_fail() {
    [[ $- == *e* && $BASHPID == "$$" ]] || builtin return 0
    builtin set +e
    __runcage_unwind "$1"
}

__runcage_send() {
    # shellcheck disable=SC2059 # The callers' formats are constants.
    builtin printf "$@" >|"$__runcage_directory/events"
}

__runcage_receive() {
    builtin local variable name
    __runcage_restore=
    IFS= builtin read -r -d '' __runcage_code || builtin exit 1
    while IFS= builtin read -r -d '' variable && [[ $variable ]]; do
        name=${variable%%=*}
        [[ $name =~ ^[A-Za-z_][A-Za-z0-9_]*$ ]] || continue
        __runcage_restore="builtin unset $name; $(builtin declare -p "$name" 2>/dev/null)"$'\n'$__runcage_restore
        builtin declare -gx -- "$variable"
    done
} <"$__runcage_directory/cells"

__runcage_report() {
    if [[ $1 == interrupt ]]; then
        __runcage_send '\377NInterrupt\377Vthe cell was interrupted\377T\377\n'
    elif [[ $1 != 0 ]]; then
        __runcage_send '\377NExitStatus\377V%s\377TThe cell ended with status %s.\377\n' "$1" "$1"
    fi
    __runcage_send '\377E'
}

builtin shopt -s expand_aliases
while :; do
    __runcage_receive
    exec </dev/null >|"$__runcage_directory/stdout" 2>|"$__runcage_directory/stderr"
    __runcage_stop=
    builtin set -o errtrace -o functrace
    builtin trap '__runcage_fail $?' ERR
    builtin trap '__runcage_unwind interrupt' INT
    __runcage_send '\377A'

    # The cell runs outside any function, so that what it declares is global. The loop takes a stray `break`.
    # shellcheck disable=SC2043
    for _ in once; do
        # shellcheck disable=SC1091 # The file is the cell.
        builtin source /dev/fd/9 9<<<"${__runcage_code#* }"
    done
    {
        __runcage_status=$?
        builtin trap : INT
        builtin trap - DEBUG ERR
        builtin set +eux
    } 2>/dev/null
    builtin eval "$__runcage_restore"
    __runcage_report "${__runcage_stop:-$__runcage_status}"
done
