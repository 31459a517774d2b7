#!/usr/bin/env bats
# `runcage serve` and its warm pool. Each response that `call` gets is held against the OpenAPI file.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load service/service

teardown() {
    stop_server
    teardown_bundle
}

teardown_file() {
    local exchanges=("$BATS_FILE_TMPDIR"/exchange.*)
    [[ ! -e ${exchanges[0]} ]] || /usr/bin/python3 "$SERVICE_TESTS/conform.py" "$PROJECT/docs/openapi.json" "${exchanges[@]}"
}

raw() { /usr/bin/python3 "$SERVICE_TESTS/raw.py" "$SOCKET" "$1"; }
pooled_sandboxes() { runcage list -q | grep -vxFf <(jq -r .container "$AUDIT"); }
SLEEPER='{"command": ["sleep", "50"]}'

@test "a warm sandbox takes a command, stdin, files and variables, and returns the receipt with the artifacts" {
    serve
    execute_warm 'cat - $FILE; echo $TASK_A $API_TOKEN $RUNCAGE_DROPPED_ENV; cp /input/b /output; mkdir /output/d; echo hi >/output/d/t; touch /input/new; exit 3' \
        '{stdin: "typed\n", files: {"in/a.txt": {text: "text\n"}, b: {base64: "AP8A"}}, env: {TASK_A: "a", FILE: "/input/in/a.txt", API_TOKEN: "made-up"}}'
    assert_equal "$(body '[.stdout, .exitCode, .files, .error]')" '["typed\ntext\na made-up\n",3,{"b":{"base64":"AP8A"},"d/t":{"text":"hi\n"}},null]'
    assert_contains "$(body .stderr)" "cannot touch"
    assert_equal "$(body '.inputs[0] | .path + " " + .sha256')" "/input/in/a.txt $(echo text | sha256sum | cut -d' ' -f1)"
    assert_equal "$(body 'del(.files, .stdout, .stderr, .error)')" "$(receipt .)"
    assert_equal "$(call /healthz) $(call /metrics) $(metric 'executions_total{ending="exited"}')" "200 200 1"
    stop_server
    assert_equal "$(events)" "start end"
    [[ ! -e $SOCKET ]]
    assert_nothing_left
}

@test "the code's hash is what once gives, with no pool as well, and a missing program is an ending" {
    echo 'echo hello' >run.sh
    runcage once --input run.sh --json -- sh /input/run.sh >once.json
    serve --pool 0
    assert_equal "$(post '{"command": ["sh", "/input/run.sh"], "files": {"run.sh": {"text": "echo hello\n"}}}') $(header Runcage-Start)" "200 cold"
    local fields='[.stdout, .program, .argsSha256, .codeSha256, .inputs, .policySha256]'
    assert_equal "$(body "$fields")" "$(jq -c "$fields" once.json)"
    assert_equal "$(post '{"command": ["absent"]}') $(body .ending)" "200 failed"
    assert_contains "$(body .error)" "executable file not found"
}

@test "a request's limits hold in a warm sandbox" {
    serve
    execute_warm 'ulimit -n; for place in /tmp /dev/shm; do for n in 1 2 3; do head -c 600k /dev/zero >$place/$n; done 2>/dev/null || echo full; done' \
        '{limits: {openFiles: 40, scratch: "1MiB"}}'
    assert_equal "$(body '[.stdout, .capsHit]')" '["40\nfull\nfull\n",["scratch"]]'
    execute_warm 'for n in 1 2 3 4 5 6; do sleep 9 & done; echo all' '{limits: {pids: 4}}'
    assert_contains "$(body '.stdout + .stderr')" "Cannot fork"
    execute_warm 'head -c 200M /dev/zero | tail' '{limits: {memory: "64MiB"}}'
    assert_equal "$(body .reason)" "memory limit of 64MiB reached"
    execute_warm 'yes' '{limits: {output: 100}}'
    assert_equal "$(body '[.ending, (.stdout | length)]')" '["output",100]'
    execute_warm 'while :; do :; done' '{limits: {cpuTime: "100ms"}}'
    assert_equal "$(body .ending)" cpu-time
    execute_warm 'head -c 2M /dev/zero >/tmp/big && for n in 1 2 3 4 5 6; do sleep 9 & done; ulimit -n'
    assert_equal "$(body '[.stdout, .capsHit]')" '["1024\n",[]]'
}

@test "a request cannot widen the profile, name a host path, or pass for a pause container" {
    printf '#!/bin/sh\nsleep 50\n' >rootfs/pause && chmod +x rootfs/pause
    serve --base small=rootfs
    assert_equal "$(post '{"command": ["true"], "limits": {"memory": "1GiB"}}') $(post '{"command": ["true"], "limits": {"wallTime": "none"}}')" "403 403"
    assert_equal "$(post '{"command": ["true"], "limits": {"scratch": "64KiB"}, "files": {"a": {"text": "'"$(printf %070000d 0)"'"}}}')" 403
    assert_equal "$(jq -r '"\(.event) \(.key) \(.principal)"' "$AUDIT" | xargs)" "refused limits.memory uid:0 refused limits.wallTime uid:0 refused limits.scratch uid:0"
    assert_equal "$(post '{"command": ["true"], "base": "/"}') $(post '{"command": ["true"], "rootfs": "/"}')" "400 400"
    assert_equal "$(post '{"command": ["/pause"], "base": "small", "limits": {"wallTime": "100ms"}}') $(body '[.ending, .image.name]')" '200 ["wall-time","small"]'
}

@test "secrets are read when a sandbox is assigned, and a rotated one costs no cold start" {
    echo made-up-first >"$WORK/token"
    policy "{\"default\": {\"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}, \"key\": {\"file\": \"$WORK/token\", \"as\": \"file\"}}}}"
    serve
    eventually pool_has 1
    echo made-up-second >"$WORK/token"
    execute_warm 'echo $TOKEN | cat - /run/secrets/key | tr a-z A-Z; echo $TOKEN | tee /output/leak'
    assert_equal "$(body '[.stdout, .files]')" '["MADE-UP-SECOND\nMADE-UP-SECOND\n[secret TOKEN]\n",{}]'
    eventually pool_has 1
    rm "$WORK/token"
    assert_equal "$(post '{"command": ["true"]}')" 500
    assert_contains "$(body .error)" secrets.TOKEN
}

@test "a sandbox whose gateway holds a key that has since been rotated is not used" {
    echo made-up-first >"$WORK/token"
    policy "{\"default\": {\"network\": {\"allow\": [\"api.test:443\"], \"resolvers\": [\"10.77.0.2\"]},
        \"secrets\": {\"KEY\": {\"file\": \"$WORK/token\", \"as\": \"header\", \"hosts\": [\"api.test:443\"], \"header\": \"X-Key\"}}}}"
    serve
    execute_warm true
    eventually pool_has 1
    echo made-up-second >"$WORK/token"
    execute 'echo made-up-second'
    assert_equal "$(header Runcage-Start) $(body .stdout) $(events)" "cold [secret KEY] start end start end"
}

@test "no marker that one execution leaves is seen by the next" {
    local marks
    marks=$(jq -Rs '{"marks.py": {text: .}}' "$SERVICE_TESTS/marks.py")
    serve
    execute_warm '/usr/bin/python3 /input/marks.py leave' "{files: ($marks + {marker: {text: \"\"}})}"
    assert_equal "$(body '.stdout')" "/tmp /workspace /root /output /dev/shm /dev /input ipc process port abstract"
    execute_warm '/usr/bin/python3 /input/marks.py' "{files: $marks}"
    assert_equal "$(body '[.stdout, .exitCode]')" '["\n",0]'
}

# It reads every writable mapping, and AddressSanitizer's are terabytes.
# bats test_tags=no-asan
@test "neither the launcher nor a pooled sandbox or its warden has another request in its memory" {
    local marked id
    marked=$(printf 'made-up-marker %.0s' {1..500})
    serve
    assert_equal "$(post "{\"command\": [\"made-up-marker\"], \"stdin\": \"$marked\"}")" 200
    post_as 0 running "{\"command\": [\"sleep\", \"50\"], \"stdin\": \"$marked\"}"
    local client=$!
    eventually has_events "end start"
    kill -HUP "$SERVER_PID"
    eventually metric_is reloads_total 1
    eventually pool_has 1
    has_two_sandboxes() { (($(runcage list -q | wc -l) == 2)); }
    eventually has_two_sandboxes
    id=$(pooled_sandboxes)
    local holders=("$(warden_of "$(tail -n 1 "$AUDIT" | jq -r .container)")" "$SERVER_PID" "$(warden_of "$id")") expected="yes no no"
    [[ ${BACKEND:-} == gvisor ]] || holders+=("$(state_of "$id" pid)") expected+=" no"
    assert_equal "$(/usr/bin/python3 "$SERVICE_TESTS/holds.py" made-up-marker "${holders[@]}")" "$expected"
    kill $client
}

@test "the api program runs as nobody, with no capability, network, environment or host file" {
    serve
    execute true
    assert_api_confined "$(api_of "$SERVER_PID")"
    assert_equal "$(find "/proc/$(api_of "$SERVER_PID")/fd" -type l -lname '/*' ! -lname '/memfd:*' -printf '%l\n' 2>/dev/null | sort -u)" /dev/null
}

@test "in the api program's sandbox nothing can be opened, connected to, signalled or started" {
    assert_equal "$("$BUILD/tools/confined" free /etc/passwd)" "path=ok beneath-descriptor=ok socket=ok signal=ok new-code=ok fork=ok "
    assert_equal "$("$BUILD/tools/confined" api /etc/passwd)" \
        "path=EPERM beneath-descriptor=EPERM socket=EPERM signal=EPERM new-code=EPERM fork=EPERM exec=EPERM "
}

@test "without its filter the api program would still find no file, and Landlock would deny one that it is handed" {
    assert_contains "$("$BUILD/tools/confined" no-landlock /etc/passwd)" "path=ENOENT beneath-descriptor=ok"
    /usr/bin/python3 -c 'import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 0)' || skip "this kernel has no Landlock"
    assert_contains "$("$BUILD/tools/confined" landlock /etc/passwd)" "path=ENOENT beneath-descriptor=EACCES"
}

@test "losing the api program costs only the open connections" {
    serve
    post_as 0 running "$SLEEPER"
    local client=$! pooled
    eventually has_events start
    eventually pool_has 1
    pooled=$(pooled_sandboxes)
    kill -9 "$(api_of "$SERVER_PID")"
    assert_status 52 wait $client
    eventually has_events "start end"
    assert_equal "$(receipt .ending)" killed
    eventually is_serving
    assert_api_confined "$(api_of "$SERVER_PID")"
    execute_warm true
    assert_equal "$(body .container) $(metric cancelled_total)" "$pooled 1"
    assert_contains "$(cat "$WORK/server.log")" "the api program was killed by signal 9"
    stop_server
    assert_nothing_left
}

@test "the launcher takes an api program's word for nothing" {
    cp -a "$RUNCAGE" "$BUILD/libexec" "$WORK/"
    cp "$SERVICE_TESTS/rogue_api.py" "$WORK/libexec/runcage/runcage-api"
    "$WORK/runcage" serve --socket "$SOCKET" --socket-mode 666 --pool 0 </dev/null >"$WORK/server.log" 2>&1 3>&- &
    SERVER_PID=$!
    eventually grep -q " 00010000 .* $SOCKET" /proc/net/unix
    run -0 setpriv --reuid 4242 /usr/bin/python3 -I -c \
        'import socket, sys; client = socket.socket(socket.AF_UNIX); client.connect(sys.argv[1]); print(client.recv(999).decode())' "$SOCKET"
    assert_equal "$output" \
        "no-file=failed pipe=failed unsealed=failed base=failed no-command=malformed path=malformed limit=malformed wider=refused valid=done kind=closed"
    assert_equal "$(jq -r '"\(.event) \(.principal)"' "$AUDIT" | xargs)" "refused uid:4242 start uid:4242 end uid:4242"
    stop_server
    assert_nothing_left
}

@test "the socket's mode decides who may call, the caller is the principal, and no sandbox sees the socket" {
    serve --pool 0
    post_as 4242 shut '{"command": ["true"]}'
    assert_status 7 wait $!
    stop_server
    serve --socket-mode 666
    post_as 4242 open '{"command": ["test", "-e", "'"$SOCKET"'"]}'
    wait $!
    assert_equal "$(receipt '[.principal, .principalVerified, .exitCode]')" '["uid:4242",true,1]'
    run -1 runcage serve --socket "$SOCKET"
    assert_contains "$output" "address already in use"
    ln -s rootfs/bin link
    for place in /etc/ssl link; do
        run -1 runcage serve --base small=rootfs --socket $place/serve.sock
        assert_contains "$output" "shows to its sandboxes"
    done
}

@test "systemd can hand over the socket, and it stays for the next server" {
    launch_server /usr/bin/python3 -c '
import os, socket, sys
os.dup2(socket.create_server(sys.argv[1], family=socket.AF_UNIX).detach(), 99)
os.dup2(99, 3)
os.set_inheritable(3, True)
os.execvpe("runcage", ["runcage", "serve"], os.environ | {"LISTEN_FDS": "1", "LISTEN_PID": str(os.getpid())})' "$SOCKET"
    execute 'echo ${LISTEN_FDS:-none}'
    assert_equal "$(body .stdout)" none
    stop_server
    rm "$SOCKET"
    run -1 runcage serve
    assert_contains "$output" "give --socket"
}

@test "a bad request gets its 4xx, and uses up no sandbox" {
    serve
    eventually pool_has 1
    local pooled request name
    pooled=$(runcage list -q)
    for request in '' '{' '[]' '{}' '{"command": []}' '{"command": [""]}' '{"command": "true"}' '{"command": ["a\u0000"]}' \
        '{"command": ["true"], "command": ["true"]}' '{"command": ["true"], '{'"env": {"A=B": ""}','"env": {"RUNCAGE_A": ""}','"stdin": 1','"limits": {"memroy": 1}'}'}' \
        '{"command": ["true"], '{'"limits": {"pids": "few"}','"files": {"a": {}}','"files": {"a": {"base64": "A"}}'}'}' \
        '{"command": ["true"], "files": {"a": {"text": ""}, "a/b": {"text": ""}}}'; do
        assert_equal "$(post "$request") $request" "400 $request"
    done
    for name in .. ../a a/../b /etc/a a//b . '' 'a\n'; do
        assert_equal "$(post '{"command": ["true"], "files": {"'"$name"'": {"text": ""}}}')" 400
        assert_contains "$(body .error)" "relative path"
    done
    head -c 17M /dev/zero >large
    assert_equal "$(post @large) $(call /v1/executions --data-binary @large -H 'Transfer-Encoding: chunked' -H Expect:)" "413 413"
    assert_equal "$(call /v1/executions -d '{}' -H "Long: $(printf %020000d 0)")" 431
    assert_equal "$(call /absent) $(call /healthz%00x) $(call /v1/executions) $(header Allow)" "404 404 405 POST"
    # From release 1.0, libmicrohttpd does not answer what is not HTTP at all.
    if pkg-config --atleast-version=1.0 libmicrohttpd; then assert_equal "$(raw garbage)" closed; else assert_equal "$(raw garbage)" 400; fi
    assert_equal "$(raw ambiguous)" "400 400 400"
    assert_equal "$(runcage list -q)" "$pooled"
    assert_equal "$(raw pipelined)" "200 200 200"
    assert_equal "$(raw pipelined-mistakes) $(raw half-closed)" "1000 200"
}

@test "files may share folders at any depth, but no file shares a folder's name" {
    serve
    execute 'cd /input; cat a/b/c/1 a/b/2 a/d/3 a/b/c/4' '{files: (["a/b/c/1", "a/b/2", "a/d/3", "a/b/c/4"] | map({(.): {text: .[-1:]}}) | add)}'
    assert_equal "$(body .stdout)" 1234
    for names in '"a/b/c", "a/b"' '"a", "a/b/c/d"'; do
        assert_equal "$(post "$(jq -nc "{command: [\"true\"], files: ([$names] | map({(.): {text: .}}) | add)}")")" 400
        assert_contains "$(body .error)" "is taken"
    done
}

@test "a large request, which waits for its turn to be parsed, is served or rejected like a small one" {
    serve --base small=rootfs
    eventually pool_has 1 small
    head -c 3M /dev/urandom >data
    base64 -w 0 data | jq -R '{command: ["cp", "/input/data", "/output"], base: "small", files: {data: {base64: .}}}' >request
    assert_equal "$(post @request) $(header Runcage-Start) $(body '[.image.name, .principal]')" '200 warm ["small","uid:0"]'
    body .files.data.base64 | base64 -d | cmp - data
    sed -i 's|"data": {|"../data": {|' request
    assert_equal "$(post @request) $(metric running)" "400 0"
    assert_contains "$(body .error)" "relative path"
    assert_equal "$(raw many-large)" "400 400 400 400 400 400 400 400"
}

@test "a client that sends all of a body that is too large still gets its 413" {
    serve --pool 0
    assert_equal "$(raw too-large)" 413
}

@test "a client that trickles, says nothing or reads nothing is timed out" {
    serve --timeout 1s
    raw trickle >first 3>&- &
    local clients=($!)
    raw silent >second 3>&- &
    clients+=($!)
    assert_equal "$(raw deaf)" dropped
    wait "${clients[@]}"
    assert_equal "$(cat first second | xargs)" "408 closed"
}

# bats test_tags=bulk
@test "a tenant who reads no responses has the rest of its queue turned away" {
    policy '{"default": {"limits": {"output": "16MiB"}}}'
    serve --concurrency 1 --timeout 5m
    assert_equal "$(raw unread)" "200 200 200 200 429"
    eventually metric_is running 0
    execute true
}

@test "a tenant who hoards connections shuts out nobody else" {
    serve --socket-mode 666
    coproc HOARDER { raw hoard 3>&-; }
    local status hoarder=$HOARDER_PID input=${HOARDER[1]}
    read -r status <&"${HOARDER[0]}"
    post_as 4242 other '{"command": ["true"]}'
    wait $!
    exec {input}>&-
    wait "$hoarder"
    assert_equal "$status $(cat "$WORK/other")" "429 200"
}

@test "a tenant who floods fills the queue, gets 429, and delays another by one execution" {
    serve --socket-mode 666 --concurrency 1 --queue 3
    post_as 0 holder "$SLEEPER"
    local holder=$! waiting=() n
    eventually has_events start
    for n in 1 2 3; do
        post_as 0 flood$n '{"command": ["true"]}'
        waiting+=($!)
        eventually metric_is queued $n
    done
    assert_equal "$(post '{"command": ["true"]}') $(header Retry-After)" "429 1"
    post_as 4242 other '{"command": ["true"]}'
    waiting+=($!)
    eventually metric_is turned_away_total 2
    kill $holder
    wait "${waiting[@]}"
    assert_equal "$(cat "$WORK"/{flood1,flood2,flood3,other})" 200200429200
    assert_equal "$(jq -r 'select(.event == "end") | "\(.principal) \(.ending)"' "$AUDIT" | xargs)" "uid:0 killed uid:4242 exited uid:0 exited uid:0 exited"
}

@test "a newcomer does not pass a tenant who was already waiting for a turn" {
    serve --socket-mode 666 --concurrency 1
    post_as 1 holder "$SLEEPER"
    local first=$! second waiting=()
    eventually has_events start
    post_as 1 patient '{"command": ["true"]}'
    waiting+=($!)
    post_as 2 holder "$SLEEPER"
    second=$!
    eventually metric_is queued 2
    kill $first
    eventually has_events "start end start"
    post_as 3 newcomer '{"command": ["true"]}'
    waiting+=($!)
    eventually metric_is queued 2
    kill $second
    wait "${waiting[@]}"
    assert_equal "$(jq -r 'select(.event == "end").principal' "$AUDIT" | xargs)" "uid:1 uid:2 uid:1 uid:3"
}

@test "a tenant at its own limit waits while another runs, and one who hangs up leaves the queue" {
    serve --socket-mode 666 --concurrency 2 --per-tenant 1
    post_as 0 holder "$SLEEPER"
    local holder=$!
    eventually has_events start
    post_as 0 second "$SLEEPER"
    local second=$!
    eventually metric_is queued 1
    post_as 4242 other '{"command": ["true"]}'
    wait $!
    kill $second
    eventually metric_is queued 0
    kill $holder
    eventually metric_is running 0
    assert_equal "$(cat "$WORK/other") $(events) $(metric cancelled_total)" "200 start start end end 2"
}

@test "SIGHUP puts a new policy in force and discards the pool; a bad one leaves the old" {
    policy '{"default": {"limits": {"openFiles": 100}}}'
    serve --pool 1
    eventually pool_has 1
    policy '{"default": {"limits": {"openFiles": 200}}}'
    kill -HUP "$SERVER_PID"
    eventually metric_is reloads_total 1
    execute_warm 'ulimit -n'
    assert_equal "$(body .stdout)" 200
    policy '{"default": {"limits": {"openFiles": "many"}}}'
    kill -HUP "$SERVER_PID"
    eventually metric_is failed_reloads_total 1
    execute_warm true
    execute_warm 'ulimit -n'
    assert_equal "$(body .stdout) $(events)" "200 start end start end start end"
    assert_contains "$(cat "$WORK/server.log")" "the old policy stays in force"
}

@test "SIGTERM lets what runs and what waits finish, and takes nothing new" {
    serve --concurrency 1
    post_as 0 running "$SLEEPER"
    local clients=($!)
    eventually has_events start
    post_as 0 waiting '{"command": ["true"]}'
    clients+=($!)
    eventually metric_is queued 1
    kill "$SERVER_PID"
    eventually test ! -e "$SOCKET"
    assert_equal "$(events)" start
    runcage kill "$(jq -r .container "$AUDIT")" KILL
    wait "${clients[@]}"
    wait "$SERVER_PID"
    SERVER_PID=
    assert_equal "$(cat "$WORK"/{running,waiting}) $(receipt .ending)" "200200 exited"
    assert_nothing_left
}

@test "children that the launcher inherits do not cut its draining short or hold it up" {
    mkfifo gate
    launch_server bash -c 'for n in 1 2 3; do cat gate & done; exec "$@"' - runcage serve --socket "$SOCKET" --pool 0
    post_as 0 running "$SLEEPER"
    local client=$!
    eventually has_events start
    inherited() { [[ $(pgrep -cP "$SERVER_PID" -x cat) == "$1" ]]; }
    eventually inherited 3
    pkill -P "$SERVER_PID" -x cat
    eventually inherited 0
    kill "$SERVER_PID"
    eventually test ! -e "$SOCKET"
    runcage kill "$(jq -r .container "$AUDIT")" KILL
    wait "$client"
    eventually test ! -e "/proc/$SERVER_PID"
    wait "$SERVER_PID"
    SERVER_PID=
    assert_equal "$(cat "$WORK/running")" 200
}

@test "when the server is killed, its sandboxes are killed and removed" {
    serve
    post_as 0 running "$SLEEPER"
    eventually has_events start
    eventually pool_has 1
    local api
    api=$(api_of "$SERVER_PID")
    kill -9 "$SERVER_PID"
    SERVER_PID=
    eventually is_gone "$api"
    eventually is_store_empty
    assert_equal "$(events) $(receipt .ending)" "start end killed"
    assert_nothing_left
}

@test "when its wardens are killed with it, the sandboxes die and a restart cleans up" {
    serve
    post_as 0 running "$SLEEPER"
    eventually has_events start
    eventually pool_has 1
    local id wardens=() inits=()
    for id in $(runcage list -q); do wardens+=("$(warden_of "$id")") inits+=("$(state_of "$id" pid)"); done
    kill -STOP "$SERVER_PID"
    kill -9 "${wardens[@]}" "$SERVER_PID"
    eventually is_gone "${inits[0]}"
    eventually is_gone "${inits[1]}"
    assert_equal "$(runcage list -q | wc -l)" 2
    serve --pool 0
    stop_server
    assert_equal "$(events) $(receipt .ending)" "start end lost"
    assert_nothing_left
}

@test "a pooled sandbox that dies is replaced, and a warden that dies fails its own request alone" {
    serve
    eventually pool_has 1
    runcage kill "$(runcage list -q)" KILL
    eventually grep -q "died while it waited" "$WORK/server.log"
    execute_warm true
    post_as 0 running "$SLEEPER"
    local client=$!
    eventually has_events "start end start"
    kill -9 "$(warden_of "$(tail -n 1 "$AUDIT" | jq -r .container)")"
    wait $client
    eventually has_events "start end start end"
    assert_equal "$(cat "$WORK/running") $(receipt .ending)" "500 lost"
    execute true
}

@test "the examples in the docs run" {
    serve
    example() { sed -n "/^\`\`\`$1/,/^\`\`\`\$/{/^\`\`\`/d;s|/run/runcage.sock|$SOCKET|;p}" "$PROJECT/docs/serve.md"; }
    assert_equal "$(sh -c "$(example sh | sed 's/^sudo //')")" 42
    assert_equal "$(/usr/bin/python3 -c "$(example python)" | xargs)" "exited 42 cancelled"
    assert_equal "$(head -c 4 plot.png | tail -c 3)" PNG
    stop_server
    # The second client may hang up before its request is read, and then nothing starts.
    [[ $(jq -r 'select(.event == "end").ending' "$AUDIT" | xargs) =~ ^exited\ exited(\ killed)?$ ]]
}

@test "what did not arrive is an error, beside all that did" {
    serve
    execute 'cd /output; echo ran; echo 1 >.hidden; touch run .envrc; chmod +x run; mkdir empty'
    assert_equal "$(body '[.stdout, .exitCode, .files, .executable]')" '["ran\n",0,{".hidden":{"text":"1\n"},"run":{"text":""}},["run"]]'
    assert_equal "$(body '[.error, .incomplete[].subject, .artifactsSkipped[].path]')" \
        '["incomplete: artifact .envrc: a shell would run it","artifact .envrc",".envrc","empty"]'
    execute 'cd /output; for n in 1 2 3 4 5; do ln -s target $n; done'
    assert_equal "$(body '[(.incomplete | length), (.error | split("; ") | last)]')" '[5,"and 2 more"]'
}

@test "an artifact of control characters comes as base64, and text with a few of them stays text" {
    serve
    execute 'cd /output; head -c 3000000 /dev/zero | tr "\0" "\1" >ones; yes "$(printf "\033[31mthis test has failed\033[0m")" | head -n 999 >log
        yes "" | head -n 9999 >lines'
    assert_equal "$(body '.files | map_values(keys[0])')" '{"lines":"text","log":"text","ones":"base64"}'
    assert_equal "$(body .files.ones.base64 | base64 -d | sha256sum | cut -d' ' -f1)" "$(body '.artifacts[2].sha256')"
    (($(stat -c %s "$WORK/body") < 4100000))
}

is_failing() { [[ $(call /healthz) == 503 ]]; }

hide() { mv "$NEEDED" "$WORK/hidden"; }
restore() { mv "$WORK/hidden" "$NEEDED"; }

# fails_and_recovers BREAK MEND CAUSE [SERVE-OPTION...]
fails_and_recovers() {
    "$1"
    run -1 timeout 60 runcage serve --socket "$SOCKET" "${@:4}"
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" "$3"
    [[ ! -e $SOCKET ]]
    assert_nothing_left
    "$2"
    serve "${@:4}"
    "$1"
    # A sandbox that was ready may still work.
    post '{"command": ["true"]}'
    eventually is_failing
    assert_contains "$(body .error)" "$3"
    assert_equal "$(post '{"command": ["true"]}')" 500
    "$2"
    eventually is_serving
    execute true
}

@test "with a full or unwritable audit log it does not start, or is unhealthy until that is mended" {
    mkdir "$WORK/disk"
    mount -t tmpfs -o size=256k tmpfs "$WORK/disk"
    policy '{}'
    jq --arg path "$WORK/disk/log" '.audit.path = $path' /etc/runcage/policy.json >changed && cp changed /etc/runcage/policy.json
    fill() { run ! cp /dev/zero "$WORK/disk/filler"; }
    empty() { rm "$WORK/disk/filler"; }
    fails_and_recovers fill empty "no space left"
    stop_server
    lock() { mount -o remount,ro "$WORK/disk"; }
    unlock() { mount -o remount,rw "$WORK/disk"; }
    fails_and_recovers lock unlock "read-only file system"
}

@test "with a secret missing it does not start, or is unhealthy until that is mended" {
    echo made-up-token >"$WORK/token"
    policy "{\"default\": {\"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}}}}"
    NEEDED="$WORK/token"
    fails_and_recovers hide restore secrets.TOKEN
}

# bats test_tags=native
@test "with its back end missing it does not start, or is unhealthy until that is mended, and says so once" {
    command -v runsc || skip "runsc is not installed"
    ln -s "$(command -v runsc)" "$WORK/runsc"
    policy "{\"default\": {\"backend\": \"gvisor\", \"gvisor\": {\"path\": \"$WORK/runsc\"}}}"
    NEEDED="$WORK/runsc"
    fails_and_recovers hide restore "$WORK/runsc"
    assert_equal "$(grep -c 'no sandbox can be made' "$WORK/server.log") $(grep -c 'can be made .* again' "$WORK/server.log")" "1 1"
    assert_lacks "$(events)" refused
}

@test "a server with no pool also finds out by itself that a base is back" {
    NEEDED=rootfs
    fails_and_recovers hide restore rootfs --pool 0 --base default=rootfs
    eventually is_store_empty
}

@test "a pool that keeps failing is logged once, and not at each attempt" {
    mkdir "$WORK/state" && mount -t tmpfs -o size=256k tmpfs "$WORK/state"
    launch_server runcage --root "$WORK/state" serve --socket "$SOCKET" --pool 0
    trial_is_gone() { [[ -z $(ls "$WORK/state") ]]; }
    eventually trial_is_gone
    run ! cp /dev/zero "$WORK/state/filler"
    assert_equal "$(post '{"command": ["true"]}') $(call /healthz)" "500 503"
    local logged attempt
    logged=$(cat "$WORK/server.log")
    attempt=$(body .error)
    has_tried_again() { is_failing && [[ $(body .error) != "$attempt" ]]; }
    eventually has_tried_again
    assert_equal "$(cat "$WORK/server.log")" "$logged"
}

@test "requests that keep failing for any other cause make it unhealthy, until one succeeds" {
    serve --pool 0
    local n
    for n in 1 2 3; do
        assert_equal "$(call /healthz)" 200
        post_as 0 running "$SLEEPER"
        has_started() { (($(events | grep -o start | wc -l) == n)); }
        eventually has_started
        kill -9 "$(warden_of "$(jq -rs 'map(select(.event == "start")) | last.container' "$AUDIT")")"
        wait $!
    done
    assert_equal "$(call /healthz) $(body .error)" "503 the latest requests all failed: the sandbox's warden died"
    execute true
    assert_equal "$(call /healthz)" 200
}
