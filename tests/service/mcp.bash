# Speaks to `runcage mcp` line by line. Each answer is left in REPLY.
# shellcheck disable=SC2154

start_mcp() {
    mkfifo "$WORK"/{to,from}
    runcage mcp "$@" <"$WORK/to" >"$WORK/from" 2>"$WORK/server.log" 3>&- &
    MCP_PID=$!
    exec {TO}>"$WORK/to" {FROM}<"$WORK/from"
}

stop_mcp() {
    [[ -n ${MCP_PID:-} ]] || return 0
    exec {TO}>&-
    wait "$MCP_PID"
    MCP_PID=
}

teardown() {
    stop_mcp
    teardown_bundle
}

say() { echo "$1" >&"$TO"; }
hear() { read -r -t 60 REPLY <&"$FROM"; }
reply() { jq -rc "$1" <<<"$REPLY"; }
ask() { say "{\"jsonrpc\": \"2.0\", \"id\": 1, \"method\": \"$1\", \"params\": ${2:-{\}}}" && hear; }

# use TOOL [ARGUMENTS]
use() { ask tools/call "{\"name\": \"$1\", \"arguments\": ${2:-{\}}}"; }
text() { reply '.result.content[0].text'; }
read_resource() { ask resources/read "{\"uri\": \"$1\"}"; }
