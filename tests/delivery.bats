#!/usr/bin/env bats
# What a workload has sent when it ends. The server reads nothing until the test says so, and by then the
# workload's socket, the gateway and the gateway's socket are all full.
# shellcheck disable=SC2016

load helpers
load egress

setup_file() { start_mocks; }
teardown_file() { stop_mocks; }

setup() {
    setup_bundle
    forget_seen
    rm -f "$MOCKS/go"
    allow web.test:9 web.test:80
}

UPLOAD=(/usr/bin/python3 /input/mocks/upload.py)
PUT='PUT /sink HTTP/1.1\r\nHost: web.test\r\nContent-Length: 900000000\r\n\r\n'

init_of() { jq .init.pid "/run/runcage/$1/state.json"; }

# A signal that comes while any of the workload's processes is left goes to the workload, and ends no wait.
has_left() {
    local init
    [[ -s $1 ]] || return
    init=$(init_of "$(ls /run/runcage)" 2>/dev/null) || return 0
    [[ $(ps -o stat= -p "$init") != [RSD]* ]]
}

# start_upload [ONCE-OPTION...] -- ARGUMENT...: returns when the workload has ended, and sets ONCE and SENT.
start_upload() {
    local options=()
    while [[ $1 != -- ]]; do options+=("$1") && shift; done
    rm -f "$WORK/sent" "$MOCKS/go"
    forget_seen
    env --default-signal=INT runcage once --input "$PROJECT/tests/mocks" "${options[@]}" -- "${UPLOAD[@]}" "${@:2}" \
        </dev/null >"$WORK/sent" 2>"$WORK/stderr" 3>&- &
    ONCE=$!
    eventually has_left "$WORK/sent"
    SENT=$(cat "$WORK/sent")
}

let_server_read() { touch "$MOCKS/go"; }
taken() { eventually grep -q ^took "$MOCKS/seen" && grep ^took "$MOCKS/seen"; }
losses() { receipt '[.incomplete[] | "\(.subject): \(.reason) \(.key // "")"] | join("; ")' | sed -E 's/about [0-9]+/N/'; }

assert_delivered() {
    let_server_read
    wait "$ONCE"
    assert_equal "$(taken); $(losses)" "took $SENT end; "
}

assert_reset() {
    let_server_read
    assert_contains "$(taken)" reset
}

@test "all that was sent arrives, however long after the workload's end the server reads it" {
    start_upload -- web.test 9 'take\n'
    sleep 1.2
    assert_delivered
    assert_equal "$(receipt '.network[0].bytesSent')" $((SENT + 5))
}

@test "so does the body of a request, also through a proxy and through intercepted TLS" {
    start_upload -- web.test 80 "$PUT"
    assert_delivered
    network_policy '{allow: ["web.test:443"], proxy: "10.77.0.2:3128"}' "$(grant_key '["web.test:443"]')"
    start_upload -- web.test 443 "$PUT" tls
    assert_delivered
}

@test "a server that speaks after the workload has gone does not cost it the rest" {
    start_upload -- web.test 9 'acknowledge\n'
    assert_delivered
}

@test "at the wall time the connection is reset, and stderr, the receipt and the status say so" {
    start_upload --limit wallTime="$(by_backend 3s 5s)" -- web.test 9 'take\n'
    assert_status 1 wait "$ONCE"
    assert_equal "$(losses)" \
        "connection to web.test:9: N bytes were not delivered: the wall time ran out, so the connection was reset limits.wallTime"
    assert_contains "$(cat "$WORK/stderr")" "runcage: incomplete: connection to web.test:9: about "
    assert_equal "$(receipt '[.ending, .exitCode]')" '["exited",0]'
    assert_reset
    assert_nothing_left
}

@test "so it is when the wall time ends the workload itself" {
    run -137 sandboxed --limit wallTime="$(by_backend 2s 4s)" -- "${UPLOAD[@]}" web.test 9 'take\n' stay
    assert_contains "$(losses)" "the wall time ran out"
    assert_reset
}

# bats test_tags=bulk
@test "a server that takes nothing is given up on before a long wall time is over" {
    run -1 sandboxed --limit wallTime=100s -- "${UPLOAD[@]}" web.test 9 'take\n'
    assert_contains "$(losses)" "the server took none for 20s"
    assert_reset
}

@test "Ctrl-C and delete --force end the wait" {
    start_upload -- web.test 9 'take\n'
    kill -INT "$ONCE"
    assert_status 1 wait "$ONCE"
    assert_contains "$(losses)" "the run was stopped"
    assert_reset
    start_upload -- web.test 9 'take\n'
    runcage delete --force "$(runcage list -q)"
    assert_status 1 wait "$ONCE"
    assert_contains "$(losses)" "the run was stopped"
    assert_reset
}

@test "a gateway that dies during the wait leaves a reset and a loss" {
    start_upload -- web.test 9 'take\n'
    sleep 0.5
    kill -9 "$(gateways)"
    assert_status 1 wait "$ONCE"
    assert_contains "$(losses)" "the gateway ended while it was delivering"
    assert_reset
}

@test "a server that closes without reading all is a loss, unless the workload has had its answer" {
    start_upload -- web.test 9 'quit\n'
    let_server_read
    assert_status 1 wait "$ONCE"
    assert_equal "$(losses)" "connection to web.test:9: N bytes were not delivered: the server ended the connection "
    start_upload -- web.test 9 'refuse\n' read
    let_server_read
    wait "$ONCE"
    assert_equal "$(losses)" ""
}

@test "a workload whose own kernel drops the rest, for a greeting that it left unread, is told of that" {
    start_upload -- web.test 9 'greet\n'
    let_server_read
    assert_status 1 wait "$ONCE"
    assert_contains "$(losses)" "the workload closed it without reading what the server had said"
    assert_reset
}

@test "clients that stop early, or are refused, lose nothing" {
    allow web.test:7 web.test:80 web.test:81 web.test:443
    in_shell 'head -c 20000000 /dev/zero >body
        curl -s -T body web.test/unread/413; curl -s -H Expect: -T body web.test/unread/413; curl -s -T body web.test/refuse
        curl -s -H Expect: --data-binary @body https://web.test/mirror | head -c 1
        busybox nc web.test 7 <body | head -c 1; curl -s web.test:81; true' >/dev/null
    assert_equal "$(losses)" ""
}

@test "a pod's member waits for what it has sent, and not for what another is sending" {
    ip netns add pod
    join_namespace network /run/netns/pod
    network_policy '{allow: ["10.77.0.2:9"], uplink: "host"}'
    bind_mount /usr /usr ro
    bind_mount "$PROJECT/tests/mocks" /input/mocks ro
    args "${UPLOAD[@]}" "$SERVER" 9 'quit\n' stay
    start_detached stays
    eventually test -s "$WORK/stays.out"
    args true
    runcage run idle </dev/null
    assert_equal "$(losses)" ""

    args "${UPLOAD[@]}" "$SERVER" 9 'take\n'
    start_detached leaves
    eventually is_gone "$(init_of leaves)"
    sleep 1.2
    run ! is_gone "$(warden_of leaves)"
    let_server_read
    eventually is_gone "$(warden_of leaves)"
    assert_equal "$(taken); $(receipt .container) $(losses)" "took $(cat "$WORK/leaves.out") end; leaves "
}

@test "an engine's kill ends the wait, and the container's stderr and receipt tell of the loss" {
    network_policy '{allow: ["10.77.0.2:9"], uplink: "host"}'
    bind_mount /usr /usr ro
    bind_mount "$PROJECT/tests/mocks" /input/mocks ro
    args "${UPLOAD[@]}" "$SERVER" 9 'take\n'
    start_detached c
    eventually is_gone "$(init_of c)"
    runcage kill c KILL
    eventually is_gone "$(warden_of c)"
    assert_contains "$(losses)" "the run was stopped"
    assert_contains "$(cat "$WORK/c.err")" "incomplete: connection to $SERVER:9"
    assert_reset
}
