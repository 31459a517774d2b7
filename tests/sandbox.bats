#!/usr/bin/env bats
# The verbs of `runcage sandbox`, from a script and at a terminal. Most tests share one sandbox.
# Those about the command line alone are tagged "native", since the back end plays no part in them.
# CI runs those tagged "guest" on cgroup v2 too, and those tagged "microvm" on the emulated microVM.
# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031,SC2094

load helpers
load sandbox

setup_file() { share_sandbox --name box --env GREETING=hello --allow allowed.example.test:80; }
setup() { use_shared_sandbox; }
teardown() { runcage sandbox list -q | grep -vx "$SHARED_ID" | xargs -r runcage sandbox destroy; }
teardown_file() { teardown_sandboxes; }

sandbox() { runcage sandbox "$@" 3>&-; }
is_running() { inside pgrep -f "^$1\$" >/dev/null; }
is_not_running() { assert_status 1 is_running "$1" 2>/dev/null; }

# bats test_tags=guest,microvm
@test "files stay from one command to the next, which start in /workspace as root under the profile agent" {
    [[ $ID =~ ^[a-z0-9]{20}$ ]]
    inside_sh 'echo kept >note'
    run -0 inside_sh 'echo $(cat /workspace/note) $(id -un) $HOME $GREETING $E2B_SANDBOX_ID $(hostname)'
    assert_equal "$output" "kept root /root hello $ID runcage"
    assert_equal "$(shown '[.profile, .backend, .settings.name]')" "[\"agent\",\"${BACKEND:-native}\",\"box\"]"
}

@test "exec keeps the two streams apart, and exits as a shell would" {
    run -7 --separate-stderr inside_sh 'echo out; echo err >&2; exit 7'
    assert_equal "$output $stderr" "out err"
    run -143 inside_sh 'kill -TERM $$'
    run -127 inside nosuch
    assert_contains "$output" nosuch
    run -126 inside /etc/passwd
    assert_contains "$output" /etc/passwd
}

@test "exec takes a user, a directory and variables, before or after the ID" {
    inside mkdir -p sub
    run -0 sandbox exec --user user box --cwd sub --env 'A=b c' -e GREETING=bye sh -c 'echo $(id -un) $HOME $PWD $A $GREETING' </dev/null
    assert_equal "$output" "user /home/user /workspace/sub b c bye"
    run -125 sandbox exec --user nosuch box -- true
    assert_contains "$output" nosuch
    run -125 sandbox exec --cwd /nosuch box -- true
    assert_contains "$output" /nosuch
}

# bats test_tags=native
@test "a mistake on the command line is named, and nothing runs" {
    refused() {
        run "-$1" sandbox "${@:3}" </dev/null
        assert_equal "${#lines[@]}" 1
        assert_contains "$output" "$2"
    }
    refused 125 'not defined: -nosuch' exec --nosuch box -- true
    refused 125 'minimum of 2' exec box
    refused 125 'ID is empty' exec '' -- true
    refused 125 'no sandbox "nosuch"' exec nosuch -- true
    refused 125 'name is empty' exec box -- ''
    refused 125 'invalid timeout "soon"' exec --timeout soon box -- true
    refused 125 'invalid timeout ""' exec --timeout '' box -- true
    refused 125 '--user: the name is empty' exec --user '' box -- true
    refused 125 'expected NAME=VALUE' exec --env A box -- true
    refused 125 'invalid pid "0"' attach box 0
    refused 1 'unknown signal "NOSUCH"' signal box 5 NOSUCH
    refused 1 'see runcage sandbox --help' nosuch
    refused 1 'invalid timeout "0"' create --timeout 0
    refused 1 '--name: the name is empty' create --name ''
    refused 1 box create --name box
    refused 1 'unknown limit "memroy"' create --limit memroy=1
    refused 1 'needs a profile that enforces' create --profile trusted
    refused 1 'two profiles are named' --profile agent create --profile default
    for port in 0 65536 70000:80 :80 80: http 0.0.0.0:80:80; do refused 1 "invalid port \"$port\"" forward box "$port"; done
    assert_equal "$(sandbox list -q)" "$ID"
}

# bats test_tags=native
@test "a wrong number of arguments is answered with those that the verb takes" {
    run -1 runcage sandbox timeout "$ID"
    assert_contains "$output" "ID TIME"
    run -1 runcage sandbox create --timeout 5 minutes
    assert_contains "$output" 'takes only flags, and "minutes" is none'
}

@test "the group and each of its verbs have help" {
    verbs=$(runcage sandbox | awk '/^   [a-z]/ {print $1}')
    assert_contains "$verbs" $'create\nexec'
    assert_equal "$(runcage help sandbox)" "$(runcage sandbox --help)"
    for verb in $verbs; do assert_contains "$(runcage help sandbox "$verb")" "Usage: runcage sandbox $verb "; done
    assert_contains "$(sandbox exec --help)" --detach
}

@test "input passes only with -i, and flows while output does" {
    head -c 4M /dev/urandom >data
    sandbox exec -i box -- cat <data | cmp - data
    run -0 --separate-stderr sandbox exec box -- wc -c <data
    assert_equal "$output" 0
    assert_contains "$stderr" "to pass it on: -i"
    run -0 sandbox exec -it --timeout 90s box -- sh -c 'echo " has $(wc -c) bytes"' < <(printf abc)
    assert_contains "$output" "has 3 bytes"
    run -0 sandbox exec -i box -- head -c 0 </dev/zero
    assert_equal "$output" ""
}

# bats test_tags=native
@test "a reader that goes away ends the command quietly, and output that cannot be written is an error" {
    run -141 bash -o pipefail -c 'runcage sandbox exec box -- yes gone </dev/null | head -n 1'
    assert_equal "$output" gone
    eventually is_not_running 'yes gone'
    run -125 bash -c 'runcage sandbox exec box -- echo hi </dev/null >/dev/full'
    assert_equal "$output" "runcage: incomplete: stdout: it could not be written: No space left on device"
}

# bats test_tags=guest,microvm
@test "a timeout ends the command with its children, and the last line says so" {
    run -137 sandbox exec --timeout 200ms box -- sh -c 'printf unfinished; sleep 301 & sleep 301' </dev/null
    assert_equal "${lines[-1]}" "runcage: stopped: its timeout of 200ms ran out"
    eventually is_not_running 'sleep 301'
}

# bats test_tags=native
@test "a command that passes a cap ends alone, and the last line names the cap" {
    new_sandbox --limit output=1KiB
    inside touch kept
    run -137 inside yes
    assert_equal "${lines[-1]}" "runcage: stopped: output limit of 1KiB reached (limits.output)"
    inside test -e kept
}

@test "the hosts that a command was denied are named" {
    run -0 inside getent hosts allowed.example.test
    assert_lacks "$output" runcage
    run -0 inside_sh 'getent hosts "$(hostname)" && getent ahosts "$(hostname)"'
    assert_lacks "$output" denied
    run -2 inside getent hosts denied.example.test
    assert_contains "$output" "runcage: denied denied.example.test"
}

# bats test_tags=native
@test "--json prints one object, after a failure too" {
    run -3 --separate-stderr sandbox exec --json box -- sh -c 'printf "a\033\n"; echo b >&2; exit 3' </dev/null
    assert_equal "$(jq -c '[.sandbox, .stdout, .stderr, .exitCode, .timedOut, .error]' <<<"$output")" "[\"$ID\",\"a\\u001b\\n\",\"b\\n\",3,false,null]"
    run -137 sandbox exec --json --timeout 20ms box -- sleep 300 </dev/null
    assert_equal "$(jq -c '[.exitCode, .signal, .timedOut, .reason != null]' <<<"$output")" '[137,9,true,true]'
    run -127 --separate-stderr sandbox exec --json box -- nosuch </dev/null
    assert_equal "$(jq -c '[.exitCode, (.error | contains("nosuch"))]' <<<"$output")" '[127,true]'
}

@test "a signal is passed on to the command, and the command dies with an exec that is killed" {
    runcage sandbox exec box -- sh -c 'trap "echo caught; exit 9" TERM; echo ready; sleep 302 & wait' </dev/null >said 3>&- &
    eventually grep -q ready said
    eventually is_running 'sleep 302'
    kill -TERM $!
    assert_status 9 wait $!
    assert_equal "$(<said)" $'ready\ncaught'

    runcage sandbox exec box -- sleep 303 </dev/null 3>&- &
    eventually is_running 'sleep 303'
    kill -KILL $!
    eventually is_not_running 'sleep 303'
}

# bats test_tags=microvm
@test "a detached command is listed, takes input and signals, and keeps its output for attach" {
    pid=$(sandbox exec --detach -i --env TOKEN=made-up box -- sh -c 'echo early; read line; echo "got $line"; exit 4')
    assert_equal "$(shown ".commands[] | select(.pid == $pid) | .args[0]")" sh
    assert_lacks "$(sandbox show --json box)" made-up
    assert_contains "$(sandbox show box | grep "^$pid ")" "sh -c echo early"
    run -4 sandbox attach -i box "$pid" <<<word
    assert_equal "$output" $'early\ngot word'

    pid=$(sandbox exec --detach box -- sleep 304)
    is_running 'sleep 304'
    sandbox signal box "$pid"
    eventually is_not_running 'sleep 304'
    run -1 sandbox signal box 99999
    assert_contains "$output" 99999
}

@test "a process that a command leaves in the background lives on" {
    run -0 inside_sh 'nohup sleep 305 >log 2>&1 &'
    assert_equal "$output" ""
    eventually is_running 'sleep 305'
}

@test "at a terminal, keys, sizes and Ctrl-C reach the command, and the terminal is restored" {
    /usr/bin/python3 "$PROJECT/tests/mocks/sandbox_terminal.py" box
}

# bats test_tags=guest
@test "a paused sandbox takes no command until it is resumed" {
    sandbox pause box
    sandbox pause box
    assert_contains "$(sandbox list | grep box)" paused
    assert_equal "$(shown .paused)" true
    run -125 inside true
    assert_contains "$output" "runcage sandbox resume $ID"
    sandbox resume box
    sandbox resume box
    inside true
}

# bats test_tags=native
@test "a name or a prefix stands for the ID, a link names the profile, and destroy goes on past a mistake" {
    first=$(runcage-default sandbox create --name first 3>&-)
    run -0 --separate-stderr sandbox --profile default create --timeout 2h --json
    assert_contains "$stderr" "lowered to limits.wallTime of 60s"
    second=$(jq -r .id <<<"$output")
    assert_equal "$(sandbox list --json | jq -c 'map([.id, .profile])')" "[[\"$second\",\"default\"],[\"$first\",\"default\"],[\"$ID\",\"agent\"]]"
    assert_equal "$(sandbox exec "${second:0:12}" -- printenv E2B_SANDBOX_ID </dev/null)" "$second"
    assert_equal "$(sandbox list -q --root "$WORK/elsewhere")" ""

    run -1 --separate-stderr sandbox destroy first nosuch "${second:0:12}" --json
    assert_contains "$stderr" 'runcage: there is no sandbox "nosuch"'
    assert_equal "$(jq -r .container <<<"$output" | xargs)" "$first $second"
    assert_equal "$(sandbox list -q)" "$ID"
    run -125 sandbox exec "$first" -- true
    assert_contains "$output" "sandbox $first has ended: "
}

# bats test_tags=guest
@test "inputs go in, artifacts come out at the timeout, and a command that runs then is told why it ended" {
    echo cargo >cargo.txt
    new_sandbox --input cargo.txt --artifacts out --principal me
    inside cp /input/cargo.txt /output/
    runcage sandbox exec "$ID" -- sleep 306 </dev/null 2>said 3>&- &
    eventually is_running 'sleep 306'
    sandbox timeout "$ID" 100ms
    assert_status 125 wait $!
    assert_contains "$(<said)" timeout
    eventually test ! -e "/run/runcage/$ID"
    assert_equal "$(<out/cargo.txt) $(receipt '.container + " " + .principal')" "cargo $ID me"
}

# bats test_tags=native
@test "a sandbox whose ID cannot be printed is not left behind" {
    run -1 bash -c 'runcage sandbox create >/dev/full' 3>&-
    assert_contains "$output" "no space left on device"
    assert_equal "$(sandbox list -q)" "$ID"
}

# bats test_tags=native
@test "without root, create says that it needs it" {
    mkdir -m 700 user
    chown 65534 user
    cp "$RUNCAGE" runcage
    run -1 setpriv --reuid 65534 --regid 65534 --clear-groups env HOME="$WORK/user" XDG_RUNTIME_DIR="$WORK/user" ./runcage sandbox create
    assert_contains "$output" "needs root"
}
