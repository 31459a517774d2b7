#!/usr/bin/env bats
# `runcage mcp --session`, spoken to line by line. tests/service/sdk.bats has real clients.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load service/service
load service/mcp

start_on_project() {
    mkdir "$WORK/project"
    echo old >"$WORK/project/notes"
    start_mcp --workspace "$WORK/project" "$@"
}

outcome() { reply '.result | "\(.isError) \(.content[0].text)"'; }
call_uri() { text | grep -o 'runcage://call/[0-9]*'; }
kept() { grep -o 'runcage sandbox apply mcp-[0-9a-f]*' "$WORK/server.log" | cut -d' ' -f4; }
has_no_sandbox() { [[ $(runcage sandbox list --json) == '[]' ]]; }

teardown() {
    stop_mcp
    kept | while read -r name; do runcage image remove "$name"; done
    teardown_bundle
}

@test "a session's tools share one sandbox, and its changes are kept at a reset and at the end, never applied" {
    SUDO_UID=1234 start_on_project --artifacts "$WORK/saved"
    ask tools/list
    assert_equal "$(reply '[.result.tools[].name]')" '["run_cell","run_command","read_file","write_file","show_changes","reset","fetch"]'
    assert_contains "$(reply '.result.tools[0].description')" "memory 4GiB"
    use write_file '{"path": "notes", "text": "new\r\n"}'
    use read_file '{"path": "/workspace/notes"}'
    assert_equal "$(reply '.result.content[0].text | tojson')" '"new\r\n"'
    use run_cell '{"language": "bash", "code": "word=$(head -c 3 notes)"}'
    use run_cell '{"language": "bash", "code": "echo $word; printf \"\\0\" >/output/a.bin"}'
    assert_contains "$(outcome)" $'stdout:\nnew'
    local link
    link=$(reply '.result.content[1].uri')
    use run_command '{"command": "echo oops >&2; exit 3"}'
    assert_equal "$(outcome)" $'true The command exited with status 3.\n\nstderr:\noops'
    use read_file '{"path": "absent"}'
    assert_contains "$(outcome)" "true absent could not be read"
    use run_command '{"command": "true", "timeout": "soon"}'
    assert_contains "$(outcome)" 'true "timeout" must be a whole number'
    use show_changes '{"patch": true}'
    assert_contains "$(text)" $'-old\n+new'
    use reset
    assert_contains "$(text)" "runcage sandbox apply $(kept)"
    assert_equal "$(receipt .principal) $(stat -c '%u %s' "$WORK/saved/$(kept)/a.bin")" "uid:1234 1234 1"
    read_resource "$link"
    assert_equal "$(reply '.result.contents[0].blob')" AA==
    use run_command '{"command": "cat notes; echo more >second"}'
    assert_contains "$(text)" $'stdout:\nold'
    stop_mcp
    has_no_sandbox
    assert_equal "$(kept | wc -l) $(cat "$WORK"/project/*)" "2 old"
    runcage sandbox apply "$(kept | tail -1)"
    assert_equal "$(cat "$WORK"/project/*)" $'old\nmore'
}

@test "calls of a session overlap, run in the background, time out, and are stopped or cancelled" {
    start_on_project
    use run_command '{"command": "mkfifo /tmp/gate /tmp/held"}'
    use run_command '{"command": "read -r word </tmp/gate; echo $word", "background": true}'
    local uri
    uri=$(call_uri)
    use run_command '{"command": "echo opened >/tmp/gate"}'
    use fetch "{\"uri\": \"$uri\"}"
    assert_equal "$(outcome)" $'false The command exited with status 0.\n\nstdout:\nopened'
    use run_command '{"command": "sleep 50", "background": true}'
    use fetch "{\"uri\": \"$(call_uri)\", \"stop\": true}"
    assert_contains "$(outcome)" "true The command did not run to its end: it was stopped"
    say '{"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "run_command", "arguments": {"command": "exec flock /tmp/lock sh -c \"echo >/tmp/held; sleep 500\""}}}'
    use run_command '{"command": "cat /tmp/held"}'
    ask ping
    assert_equal "$(reply '[.id, .result]')" '[1,{}]'
    say '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}'
    use run_command '{"command": "flock /tmp/lock true"}'
    assert_equal "$(reply .id) $(outcome)" "1 false The command exited with status 0."
    use run_command '{"command": "sleep 50", "timeout": 1}'
    assert_equal "$(outcome)" "true The command was killed at its timeout of 1 s."
    stop_mcp
    run ! hear
    assert_equal "$(cat "$WORK/server.log")" ""
}

@test "cells that are sent at once run in order, and a reset first hands over what is left in /output" {
    start_mcp --session
    local number
    for number in {1..12}; do
        say '{"jsonrpc": "2.0", "id": '"$number"', "method": "tools/call", "params": {"name": "run_cell", "arguments": {"code": "seen = globals().get(\"seen\", []) + ['"$number"']"}}}'
    done
    for number in {1..12}; do hear; done
    use run_cell '{"code": "print(end=\"order\"); seen"}'
    assert_contains "$(text)" $'order\n[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]'
    runcage sandbox exec "$(runcage sandbox list --json | jq -r '.[0].id')" -- sh -c 'echo late >/output/late.txt'
    use reset
    read_resource "$(reply '.result.content[1].uri')"
    assert_equal "$(reply '.result.contents[0].text')" late
}

@test "changes outlast a sandbox that dies and a server that is killed, and the next call says why" {
    start_on_project
    use run_command '{"command": "echo first >notes"}'
    runcage kill "$(runcage sandbox list --json | jq -r '.[0].id')" KILL
    eventually has_no_sandbox
    use run_command '{"command": "cat notes; echo second >notes"}'
    assert_contains "$(outcome)" "false The last sandbox has ended: "
    assert_contains "$(text)" $'stdout:\nold'
    assert_contains "$(runcage sandbox diff "$(kept)")" +first
    kill -9 "$MCP_PID"
    MCP_PID=
    eventually has_no_sandbox
    assert_contains "$(runcage sandbox diff "$(kept | tail -1)")" +second
}

# bats test_tags=native
@test "a granted secret costs a session's snapshot only the file that holds it" {
    echo made-up-token-7f3a9c >"$WORK/token"
    policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    start_on_project --profile agent
    use run_command '{"command": "echo new >notes; echo $TOKEN >leak; ln leak twin"}'
    use reset
    assert_contains "$(text)" "secret out: /workspace/leak, /workspace/twin"
    grep -q "secret out: /workspace/leak" "$WORK/server.log"
    grep -q "secret out: /workspace/leak" "$AUDIT"
    runcage sandbox apply "$(kept)"
    assert_equal "$(cat "$WORK"/project/*)" new
}
