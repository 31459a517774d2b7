#!/usr/bin/env bats
# The warden of a lasting sandbox: commands side by side, their caps, secrets, time and callers' rights.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load sandbox

SECRET=sk-made-up-0123456789abcdef

# The statuses of session_client.
INVALID=1 FORBIDDEN=2 NO_PROCESS=3 OPERATION=6

setup_file() {
    setup_sandboxes
    echo $SECRET >token
    sandbox_policy '{"agent": {"limits": {"output": "4MiB", "memory": "256MiB"},
        "secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    new_sandbox --name box --env OWN=sandbox --env BOTH=sandbox
    export SHARED_WORK=$WORK SHARED_ID=$ID
}

setup() { use_shared_sandbox; }
teardown() { :; }
teardown_file() { teardown_sandboxes; }

ask() { "$BUILD/tools/session_client" "$ID" "$@"; }
exec_json() { runcage sandbox exec --json "$@" </dev/null; }
detach() { runcage sandbox exec --detach "$ID" -- sh -c "$1" </dev/null; }
runs() { inside pgrep -fx "$1" >/dev/null; }
has_stopped() { ! runs "$1"; }
is_listed() { [[ $(ask commands) == *"$1"* ]]; }
is_unlisted() { ! is_listed "$1"; }
ending_of() { jq -rc "select(.event == \"end\" and .container == \"$ID\") | [.ending, .key, .reason]" "$AUDIT"; }

@test "a request's variables pass whatever env.allow says, on top of the sandbox's own" {
    run -0 runcage sandbox exec -e BOTH=request -e AWS_SECRET_ACCESS_KEY=made-up box -- sh -c 'echo $OWN $BOTH $AWS_SECRET_ACCESS_KEY' </dev/null
    assert_equal "$output" "sandbox request made-up"
}

@test "short commands that run side by side all succeed, and leave the warden no descriptor" {
    local warden clients=() before
    warden=$(warden_of "$ID")
    descriptors() { find "/proc/$warden/fd" -mindepth 1 | wc -l; }
    is_as_before() { (($(descriptors) <= before)); }
    before=$(descriptors)
    for _ in 1 2 3 4; do
        for ((round = 0; round < ${COMMAND_ROUNDS:-10}; round++)); do inside true || exit; done 3>&- &
        clients+=($!)
    done
    for client in "${clients[@]}"; do wait "$client"; done
    eventually is_as_before
}

@test "a client that never reads holds up only its own command, which a timeout or a kill still ends" {
    mkfifo unread
    exec 7<>unread
    ask tag=stuck terminal=1 run yes >unread 3>&- 7>&- &
    ask tag=timed timeout=200 run yes >unread 2>early 3>&- 7>&- &
    eventually is_listed stuck
    assert_equal "$(inside echo other)" other

    # On a slow host the timeout can come before the start, and its own client then hears of that.
    has_timed_out() { [[ $(cat early && ask tag=timed attach 2>&1 >/dev/null) == *"its timeout of 200ms ran out"* ]]; }
    eventually has_timed_out
    ask tag=stuck number=9 signal
    eventually is_unlisted stuck
    assert_equal "$(jq -r 'select(.ending == "killed") | .usage.outputBytes < 2000000' "$AUDIT" | tail -n 1)" true
    exec 7>&-
}

@test "several clients hear one command, and its end stays there for a later one" {
    local pid first
    inside mkfifo gate
    pid=$(detach 'echo early; read -r _ <gate; echo late; exit 7')
    runcage sandbox attach box "$pid" </dev/null >first 3>&- &
    first=$!
    eventually grep -q early first
    echo | runcage sandbox exec -i box -- tee gate >/dev/null
    assert_status 7 wait $first
    assert_equal "$(<first)" $'early\nlate'
    run -7 runcage sandbox attach box "$pid" </dev/null
    assert_equal "$output" ""

    pid=$(runcage sandbox exec --detach -i box -- cat </dev/null)
    for name in one two; do ask pid="$pid" attach >$name 3>&- & done
    both_hear() { echo word | ask pid="$pid" input=cut write && grep -q word one && grep -q word two; }
    eventually both_hear
    ask pid="$pid" input=end write </dev/null
    wait $!
    run -$NO_PROCESS ask pid="$pid" number=15 signal
}

@test "with nobody attached, the start of the output waits and the rest is counted" {
    local pid
    pid=$(detach 'head -c 1100000 /dev/zero')
    eventually is_unlisted 1100000
    assert_status 125 runcage sandbox attach box "$pid" </dev/null >kept 2>said
    assert_contains "$(<said)" "$((1100000 - $(wc -c <kept))) bytes were dropped"
    [[ -s kept ]]
}

@test "an end waits for the children that hold the output, and a timeout kills them after their parent has gone" {
    run -0 ask run sh -c '(while kill -0 $$ 2>/dev/null; do :; done; echo last) &'
    assert_equal "$output" last
    run -0 ask timeout=200 run sh -c 'sleep 311 &'
    assert_equal "$output" "its timeout of 200ms ran out"
    eventually has_stopped 'sleep 311'
}

@test "a command at the output or the memory cap ends alone, and each command has the whole output cap" {
    inside_sh 'echo kept >file'
    detach 'exec sleep 312' >/dev/null
    assert_status 137 inside yes >flood 2>said
    assert_equal "$(wc -c <flood) $(tail -n 1 said)" "4194304 runcage: stopped: output limit of 4MiB reached (limits.output)"
    assert_equal "$(inside head -c 4194304 /dev/zero | wc -c)" 4194304

    # On gVisor the cap is watched, and only what grows slowly near it is sure to end alone.
    run -137 exec_json box -- python3 -c 'import sys, time
held = []
while len(held) < 256:
    held.append(b"x" * (2 << 20))
    time.sleep(float(sys.argv[1]) * (len(held) > 50))' "$(by_backend 0 0.04)"
    assert_equal "$(jq -c '[.ending, .key, .reason]' <<<"$output")" '["memory","limits.memory","memory limit of 256MiB reached"]'
    run -137 exec_json box -- sh -c 'kill -KILL $$'
    assert_equal "$(jq -c '[.ending, .key]' <<<"$output")" '["signaled",null]'
    assert_equal "$(inside cat file)" kept
    runs 'sleep 312'
}

@test "a secret is replaced in output, also across writes and at a terminal" {
    run -0 inside_sh 'printf "a %.9s" $TOKEN; sleep 0.05; echo ${TOKEN#?????????} b; echo $TOKEN >&2; printf sk-'
    assert_lacks "$output" 0123456789
    assert_contains "$output" "a [secret TOKEN] b"
    assert_contains "$output" "sk-"
    run -0 runcage sandbox exec -t box -- sh -c 'echo $TOKEN' </dev/null
    assert_equal "$output" $'[secret TOKEN]\r'

    # The prompt ends as the secret begins, and is shown while the program still waits.
    runcage sandbox exec -t box -- sh -c 'printf task; exec sleep 313' </dev/null >screen 3>&- &
    eventually grep -q task screen
    kill $!
}

@test "a file that holds a secret does not leave, not even in part, while one without does" {
    inside_sh 'head -c 65530 /dev/zero >clean; cp clean /root/dirty; echo $TOKEN >>/root/dirty'
    assert_equal "$(ask operate read /workspace/clean | wc -c)" 65530
    assert_status $FORBIDDEN ask operate read /root/dirty >got 2>said
    assert_contains "$(<said)" "/root/dirty holds a granted secret"
    assert_equal "$(tr -d '\0' <got)" ""
}

@test "an operation's failure is its errno's message, and an upload that is cut off does not pass for whole" {
    run -$OPERATION ask operate read $'/no\e[1mfile'
    assert_contains "$output" "/no?[1mfile"
    cut_upload() { echo half && eventually inside test -s half; }
    cut_upload | ask input=cut operate write /workspace/half
    has_failed() { grep -q '"direction":"in","result":"failed"' "$AUDIT"; }
    eventually has_failed
    echo whole | ask input=end operate write /workspace/whole
    assert_equal "$(jq -r 'select(.event == "file-end" and .direction == "in" and .result == "complete") | .bytes' "$AUDIT")" 6
}

@test "a caller gets no more than its rights, and a wrong opening is refused" {
    inside_sh 'echo text >plain'
    assert_equal "$(ask rights=download operate read /workspace/plain)" text
    run -$FORBIDDEN ask rights=download run cat /workspace/plain
    run -$FORBIDDEN ask rights=work destroy
    run -$INVALID ask rights=work fault=second-caller destroy
    run -$INVALID ask fault=unsealed show
    assert_contains "$output" "not in a sealed file"
    run -$INVALID ask fault=large show
    assert_contains "$output" "larger than 4MiB"
    run -$INVALID ask fault=cut show
    assert_equal "$(ask rights=owner show | jq -r .id)" "$ID"
}

@test "revoking a key closes its streams and refuses it from then on, and leaves other keys alone" {
    ask rights=work key=old run sleep 314 >said 2>&1 3>&- &
    eventually runs 'sleep 314'
    run -$FORBIDDEN ask rights=owner key=new tag=old revoke
    ask tag=old revoke
    assert_status $FORBIDDEN wait $!
    assert_equal "$(<said)" "the API key was revoked"
    eventually has_stopped 'sleep 314'
    run -$FORBIDDEN ask rights=work key=old run true
    ask rights=work key=new run true
    assert_equal "$(jq -r 'select(.event == "exec") | .apiKey' "$AUDIT" | tail -n 1)" new
}

@test "a forward carries both directions, each to its own end" {
    runcage sandbox exec --detach box -- python3 -c 'import socket
server = socket.create_server(("127.0.0.1", 8000))
open("listening", "w")
asked = server.accept()[0]
asked.sendall(b"%d" % len(asked.makefile("rb").read()))
asked.close()
telling = server.accept()[0]
telling.shutdown(socket.SHUT_WR)
open("heard", "wb").write(telling.makefile("rb").read())' </dev/null >/dev/null
    eventually inside test -e listening
    run -0 /usr/bin/python3 -c 'import socket, sys
address = ("127.0.0.1", int(sys.argv[1].split(":")[-1]))
asking = socket.create_connection(address)
asking.sendall(bytes(1000000))
asking.shutdown(socket.SHUT_WR)
print(asking.makefile().read())
told = socket.create_connection(address)
assert told.recv(1) == b""
told.sendall(b"after")' "$(runcage sandbox forward box 8000)"
    assert_equal "$output" 1000000
    eventually inside grep -q after heard
}

@test "metrics give the sandbox's limits and what it uses" {
    assert_equal "$(ask metrics | jq -c 'last | [.cpus, .memoryTotal, .diskTotal, .memoryUsed > 0, .cpuPermille <= 1000]')" \
        '[2,268435456,10737418240,true,true]'
}

@test "a name is taken once, also by creators that race, and is free again afterwards" {
    run -1 runcage sandbox create --name box
    assert_contains "$output" 'a sandbox with the name "box" exists already'
    run -1 runcage sandbox create --name a/b
    local racers=()
    for racer in 1 2 3; do
        runcage sandbox create --name twin >"made$racer" 2>/dev/null 3>&- &
        racers+=($!)
    done
    wait "${racers[@]}" || true
    assert_equal "$(cat made? | wc -l)" 1
    runcage sandbox destroy twin
    new_sandbox --name twin
    runcage sandbox destroy twin
}

@test "a paused sandbox has no timeout, whichever verb paused it, and a resumed one ends at its timeout" {
    new_sandbox --timeout 1h
    local wall_ms=$((8 * 3600 * 1000))
    detach 'exec sleep 315' >/dev/null
    assert_equal "$(shown '.endMs - .startedMs')" 3600000
    runcage pause "$ID"
    assert_equal "$(state_of "$ID") $(shown '[.paused, .endMs - .startedMs]')" "paused [true,$wall_ms]"
    runcage sandbox timeout "$ID" 1ms
    runcage sandbox timeout "$ID" 9h
    runcage resume "$ID"
    assert_equal "$(shown '[.paused, .endMs - .startedMs]')" "[false,$wall_ms]"
    runs 'sleep 315'
    runcage sandbox timeout "$ID" 1ms
    eventually has_ended
    assert_equal "$(ending_of)" '["timeout",null,"its timeout of 1ms ran out"]'
}

@test "a timeout past the wall time is lowered to it, and the receipt names the wall time" {
    assert_equal "$(runcage sandbox create --json --timeout 1h --limit wallTime=300ms 2>/dev/null 3>&- | tee made | jq '.endMs - .startedMs')" 300
    ID=$(jq -r .id made)
    eventually has_ended
    assert_equal "$(ending_of)" '["wall-time","limits.wallTime","wall time limit of 300ms reached"]'
}

@test "runc's verbs list, kill and delete a lasting sandbox, and its clients are told" {
    new_sandbox
    assert_contains "$(runcage list -q)" "$ID"
    run ! runcage exec "$ID" true
    assert_contains "$output" "runcage sandbox exec"
    inside sleep 316 2>said 3>&- &
    eventually is_listed 316
    runcage sandbox pause "$ID"
    runcage delete --force "$ID"
    assert_status 125 wait $!
    assert_contains "$(<said)" "from kill or delete"

    new_sandbox
    runcage kill "$ID"
    eventually has_ended
    assert_contains "$(ending_of)" '"killed"'
}
