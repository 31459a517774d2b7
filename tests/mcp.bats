#!/usr/bin/env bats
# `runcage mcp`, spoken to line by line. tests/service/sdk.bats has a real client.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load service/service
load service/mcp

# submit ID LANGUAGE CODE [MORE-ARGUMENTS]
submit() {
    say "$(jq -nc --argjson id "$1" --arg language "$2" --arg code "$3" \
        "{jsonrpc: \"2.0\", \$id, method: \"tools/call\", params: {name: \"run_code\", arguments: ({\$language, \$code} + ${4:-null})}}")"
}

run_code() { submit 1 "$@" && hear; }

# Kills a `sleep` among the descendants of a process, and fails if there is none.
end_sleep_below() {
    local child
    for child in $(pgrep -P "$1"); do
        if [[ $(cat "/proc/$child/comm") == sleep ]]; then kill "$child" && return; fi
        ! end_sleep_below "$child" || return 0
    done
    return 1
}

@test "the tool lists the base's languages and the profile's limits, and says when those change" {
    policy '{"default": {"limits": {"memory": "300MiB"}}}'
    start_mcp --rootfs rootfs
    ask initialize '{"protocolVersion": "2024-11-05"}'
    assert_equal "$(reply '.result | [.protocolVersion, .serverInfo.name]')" '["2024-11-05","runcage"]'
    ask tools/list
    assert_equal "$(reply '.result.tools[] | [.name, .inputSchema.properties.language.enum]')" '["run_code",["sh"]]'
    assert_contains "$(reply '.result.tools[0].description')" "memory 300MiB"
    assert_contains "$(reply '.result.tools[0].description')" "There is no network"
    run_code python 'print(1)'
    assert_equal "$(reply '.result | [.isError, .content[0].text]')" '[true,"\"language\" must be one of: sh"]'
    policy '{"default": {"limits": {"memory": "200MiB"}}}'
    kill -HUP "$MCP_PID"
    hear
    assert_equal "$(reply .method)" notifications/tools/list_changed
    ask tools/list
    assert_contains "$(reply '.result.tools[0].description')" "memory 200MiB"
}

@test "each language runs, with files in and out, and a PNG comes back as an image" {
    start_mcp
    run_code node 'console.log(require("fs").readFileSync(0, "utf8"))' '{stdin: "typed"}'
    assert_equal "$(reply '.result | [.isError, .structuredContent.stdout]')" '[false,"typed\n"]'
    run_code python 'import helper; 1 / helper.zero' '{files: {"helper.py": {text: "zero = 0"}}}'
    assert_equal "$(reply .result.isError)" true
    assert_contains "$(reply '.result.content[0].text')" "The program exited with status 1."
    assert_contains "$(reply '.result.content[0].text')" ZeroDivisionError
    run_code sh 'cd /output; cp /input/p a.png; echo no >b.png; head -c 3 /dev/zero >c; seq 9999 >d; ln -s /etc/passwd e' '{files: {p: {base64: "iVBORw0KGgoA"}}}'
    assert_equal "$(reply '.result.content[1]')" '{"type":"image","mimeType":"image/png","data":"iVBORw0KGgoA"}'
    assert_equal "$(reply '.result | [.content[2:][] | .type, .name, .size]')" '["resource_link","c",3,"resource_link","d",48888]'
    assert_equal "$(reply '.result.structuredContent.files | del(.[].uri)')" \
        '[{"name":"a.png","bytes":9},{"name":"b.png","bytes":3,"text":"no\n"},{"name":"c","bytes":3,"base64":"AAAA"},{"name":"d","bytes":48888}]'
    assert_contains "$(reply '.result.content[0].text')" "/output/d (48888 bytes, kept as the resource runcage://"
    assert_contains "$(reply '.result.content[0].text')" "/output/e was not returned: it is not a regular file"
    assert_equal "$(reply .result.structuredContent.execution)" "$(receipt .execution)"
    read_resource "$(reply '.result.content[3].uri')"
    assert_equal "$(reply '.result.contents[0].text')" "$(seq 9999)"
}

@test "output is cut with a note, and holds nothing that a terminal acts on" {
    start_mcp
    run_code sh 'printf "\033[31mred\033[0m\033]0;title\007 \033c\b\0\302\233\177\377\té\r\nover\rwritten\n" >&2; seq 100000'
    assert_equal "$(reply '.result.structuredContent.stderr | tojson')" '"red c�\té\nover\nwritten\n"'
    assert_equal "$(reply '.result.structuredContent.stdout | [length < 12100, .[:4], .[-7:], test("\\[... 576895 bytes left out")]')" '[true,"1\n2\n","100000\n",true]'
    assert_contains "$(reply '.result.content[0].text')" "stdout was cut: 576895 of its 588895 bytes"
    use run_code "$(reply '{fetch: .result.content[1].uri, offset: 588882}')"
    assert_equal "$(text)" $'99999\n100000'
}

@test "a cap and a denied host are told in words" {
    policy '{"default": {"limits": {"output": 1000}, "network": {"allow": ["allowed.test:443"], "resolvers": ["10.77.0.2"]}}}'
    start_mcp
    run_code sh 'getent hosts denied.test; yes'
    assert_equal "$(reply '.result | [.isError, .structuredContent.ending, .structuredContent.deniedHosts]')" '[true,"output",["denied.test"]]'
    assert_contains "$(reply '.result.content[0].text')" "The program was stopped: output limit of 1000B reached. Print less."
    assert_contains "$(reply '.result.content[0].text')" "denied network access to denied.test. Trying again will not help"
}

@test "a call is cancelled by its ID and gets no answer, and the end of input kills the rest" {
    start_mcp
    submit 7 sh 'sleep 50'
    eventually has_events start
    submit '"7"' sh 'sleep 50'
    eventually has_events "start start"
    say '{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": "7"}}'
    eventually has_events "start start end"
    assert_equal "$(receipt '.ending + .execution')" "killed$(jq -rs '.[1].execution' "$AUDIT")"
    ask ping
    assert_equal "$REPLY" '{"jsonrpc":"2.0","id":1,"result":{}}'
    stop_mcp
    run ! hear
    assert_equal "$(events) $(receipt .ending)" "start start end end killed"
    assert_nothing_left
}

@test "an unprivileged program reads the messages, and losing it ends the session and its calls" {
    start_mcp
    submit 7 sh 'sleep 50'
    eventually has_events start
    assert_api_confined "$(api_of "$MCP_PID")"
    kill -9 "$(api_of "$MCP_PID")"
    assert_status 1 wait "$MCP_PID"
    MCP_PID=
    assert_contains "$(cat "$WORK/server.log")" "the api program was killed by signal 9"
    assert_equal "$(receipt .ending)" killed
    assert_nothing_left
}

@test "in a burst of calls, each beyond the 4 that run and the 16 that wait is told so, and SIGTERM kills the rest" {
    start_mcp --cold
    local n
    jq -nc 'range(300) | {jsonrpc: "2.0", id: ., method: "tools/call", params: {name: "run_code", arguments: {language: "sh", code: "sleep 50"}}}' >burst
    cat burst >&"$TO" 3>&- &
    for ((n = 0; n < 280; n++)); do hear && echo "$REPLY"; done >answers
    assert_equal "$(jq -sc '[(map(.id) | unique | length, min), (map(.result.content[0].text) | unique)]' answers)" '[280,20,["too many executions are waiting"]]'
    eventually has_events "start start start start"
    kill "$MCP_PID"
    wait "$MCP_PID"
    MCP_PID=
    assert_equal "$(events)" "start start start start end end end end"
    assert_nothing_left
}

@test "a bad message gets an error, and the session goes on" {
    start_mcp --cold
    say '{' && hear
    assert_equal "$(reply '[.id, .error.code]')" '[null,-32700]'
    say '[]' && hear
    assert_equal "$(reply .error.code)" -32600
    say '{"params": {"id": 1, "code": "\"}, \u0000"}, "jsonrpc": "2.0", "method": "ping", "id": "a\u0000"}' && hear
    assert_equal "$(reply '[.id, .error.code]')" '["a\u0000",-32700]'
    say '{"jsonrpc": "2.0", "id": 4, "method": "ping", "params": {"code": "\ud800"}}' && hear
    assert_equal "$(reply .id)" 4
    { printf '{"params": "' && head -c 17M /dev/zero; } >&"$TO" && say '", "id": 5}' && hear
    assert_equal "$(reply .id)" 5
    assert_contains "$REPLY" "larger than 16MiB"
    ask prompts/list
    assert_equal "$(reply .error.code)" -32601
    ask tools/call '{"name": "other"}'
    assert_equal "$(reply .error.code)" -32602
    run_code sh true '{files: {"../a": {text: ""}}}'
    assert_contains "$(reply '.result | select(.isError) | .content[0].text')" "relative path"
    run_code sh true '{files: {"main.sh": {text: ""}}}'
    assert_contains "$(reply '.result | select(.isError) | .content[0].text')" "main.sh is taken"
    run_code sh 'echo still here'
    assert_equal "$(reply .result.structuredContent.stdout)" "still here"
}

@test "a file that does not come back makes the result an error, beside all that does" {
    start_mcp
    run_code sh 'cd /output; echo ran; printf "a\r\n" >.rows; mkdir empty'
    assert_equal "$(reply '.result | [.isError, .structuredContent.files, .structuredContent.incomplete]')" \
        '[false,[{"name":".rows","bytes":3,"text":"a\n","base64":"YQ0K"}],[]]'
    assert_contains "$(reply '.result.content[0].text')" "/output/empty was not returned: it is an empty folder"
    run_code sh 'cd /output; echo ran; touch .envrc kept'
    assert_equal "$(reply '.result | [.isError, (.structuredContent | .exitCode, .stdout, .files[].name, .incomplete)]')" \
        '[true,0,"ran\n","kept",[{"subject":"artifact .envrc","reason":"a shell would run it"}]]'
}

@test "large and surplus files are resources, in parts that a client takes, and reach --artifacts as the user's" {
    SUDO_UID=1234 SUDO_GID=1234 start_mcp --artifacts saved/here
    run_code sh 'cd /output; head -c 6M /dev/zero >"0 #"; echo end >>"0 #"; touch $(seq 10 29)'
    assert_equal "$(reply '.result | [.isError, (.content[1:][] | .name, .size)]')" \
        '[false,"0 # (part 1 of 2)",6291456,"0 # (part 2 of 2)",4,"29",0]'
    ((${#REPLY} < 4000))
    read_resource "$(reply '.result.content[2].uri')"
    assert_equal "$(reply '.result.contents[0].text')" end
    ask resources/list
    assert_equal "$(reply '.result.resources | length')" 3
    read_resource runcage://absent
    assert_equal "$(reply .error.code)" -32002
    assert_equal "$(stat -c '%u %s' "saved/here/$(receipt .execution)/0 #")" "1234 6291460"
    assert_equal "$(receipt .principal)" uid:1234
    ask initialize '{"protocolVersion": "2024-11-05"}'
    run_code sh 'seq 9999 >/output/long'
    assert_equal "$(reply '.result | [.content[].type, (.structuredContent.files[0].uri | type)]')" '["text","string"]'
}

@test "a long call sends progress, returns what it has, and can be fetched to its end" {
    start_mcp --answer-within 100ms
    ask tools/call '{"name": "run_code", "_meta": {"progressToken": "p"}, "arguments": {"language": "sh", "code": "echo early; sleep 50; echo late"}}'
    assert_equal "$(reply '[.method, .params.progressToken]')" '["notifications/progress","p"]'
    while [[ $(reply .id) == null ]]; do hear; done
    local again
    again=$(reply '{fetch: .result.structuredContent.fetch}')
    until [[ $(reply .result.structuredContent.stdout) == early ]]; do
        assert_equal "$(reply .result.structuredContent.ending)" running
        use run_code "$again"
    done
    eventually end_sleep_below "$MCP_PID"
    while [[ $(reply .result.structuredContent.ending) == running ]]; do use run_code "$again"; done
    assert_equal "$(reply '.result | [.isError, .structuredContent.stdout]')" '[false,"early\nlate\n"]'
    use run_code "$again"
    assert_contains "$(text)" "there is no such call"
}

@test "the stateless revision needs no initialize, and tells a subscriber of a reload" {
    start_mcp --cold
    local meta='"_meta": {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}'
    ask server/discover "{$meta}"
    assert_equal "$(reply '.result | [.resultType, .supportedVersions[0], .ttlMs]')" '["complete","2026-07-28",0]'
    ask tools/list "{$meta}"
    assert_equal "$(reply '.result | [.resultType, .cacheScope, .tools[].name]')" '["complete","private","run_code"]'
    assert_contains "$(reply '.result.tools[0].description')" pandas
    ask tools/list "{${meta/2026/2099}}"
    assert_equal "$(reply '.error | [.code, .data.requested, .data.supported[0]]')" '[-32022,"2099-07-28","2026-07-28"]'
    ask subscriptions/listen "{$meta, \"notifications\": {\"toolsListChanged\": true}}"
    assert_equal "$(reply .params.notifications)" '{"toolsListChanged":true}'
    kill -HUP "$MCP_PID"
    hear
    assert_equal "$(reply '[.method, .params._meta[]]')" '["notifications/tools/list_changed",1]'
}

@test "with no sandbox to be had it does not start, and later each call says why until that is mended" {
    policy '{"default": {"backend": "gvisor", "gvisor": {"path": "/absent/runsc"}}}'
    run -1 runcage mcp </dev/null
    assert_contains "$output" /absent/runsc
    echo made-up-token >"$WORK/token"
    policy "{\"default\": {\"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}}}}"
    start_mcp
    ask ping
    mv "$WORK/token" "$WORK/hidden"
    run_code sh true
    assert_contains "$(reply '.result | select(.isError) | .content[0].text')" secrets.TOKEN
    mv "$WORK/hidden" "$WORK/token"
    run_code sh true
    assert_equal "$(reply .result.isError)" false
}
