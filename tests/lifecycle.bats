#!/usr/bin/env bats
# The verbs, as runc has them.
# shellcheck disable=SC2016,SC2034,SC2094

load helpers

@test "run passes on stdin, stdout, stderr and the exit status, and leaves nothing" {
    script 'read -r line; echo "out $line"; echo err >&2; exit 7'
    run -7 --separate-stderr runcage run c <<<hello
    assert_equal "$output" "out hello"
    assert_equal "${stderr?}" err
    assert_nothing_left
}

@test "stdout and stderr keep their order when they go to one place" {
    script 'for i in 1 2 3 4 5 6 7 8; do echo "o$i"; echo "e$i" >&2; done'
    run -0 runcage run c
    assert_equal "${lines[*]}" "o1 e1 o2 e2 o3 e3 o4 e4 o5 e5 o6 e6 o7 e7 o8 e8"
}

@test "large binary input comes back whole" {
    args cat
    head -c 5M /dev/urandom >"$WORK/in"
    runcage run c <"$WORK/in" | cmp - "$WORK/in"
}

# bats test_tags=native
@test "a reader that leaves ends a writer, as a pipe would" {
    script 'yes; echo "yes ended with $?" >&2'
    runcage run c 2>"$WORK/err" | head -n 1
    assert_equal "$(cat "$WORK/err")" "yes ended with 141"
}

@test "a container goes from created to running to stopped" {
    annotate note kept
    script 'echo started; exec sleep 30'
    create --pid-file "$WORK/pid" c
    run -0 runcage state c
    assert_equal "$(jq -c 'del(.created)' <<<"$output")" \
        "{\"ociVersion\":\"1.3.0\",\"id\":\"c\",\"pid\":$(cat "$WORK/pid"),\"status\":\"created\",\"bundle\":\"$PWD\",\"rootfs\":\"$PWD/rootfs\",\"annotations\":{\"note\":\"kept\"},\"owner\":\"\"}"
    [[ ! -s $WORK/c.out ]]
    runcage start c
    has_status c running
    eventually grep -q started "$WORK/c.out"
    runcage kill c KILL
    eventually has_status c stopped
    assert_equal "$(state_of c pid)" 0
    runcage delete c
    assert_equal "$(receipt '[.ending, .exitCode]')" '["killed",137]'
    assert_nothing_left
}

@test "whoever reaps the pid in the pid file gets the true status" {
    script 'exit 42'
    run -0 "$PROBE" reap "$WORK/pid" runcage run -d --pid-file "$WORK/pid" c
    assert_equal "$output" "reaped 42"
}

@test "verbs in the wrong state fail in the words that engines match" {
    args sleep 30
    for verb in state start kill delete; do
        run -1 runcage "$verb" missing
        assert_equal "$output" "runcage: container does not exist"
    done
    runcage delete --force missing
    start_detached c
    run -1 runcage run c
    assert_contains "$output" "container with given ID already exists"
    run -1 runcage start c
    assert_contains "$output" "cannot start an already running container"
    run -1 runcage delete c
    assert_contains "$output" "cannot delete container c that is not stopped: running"
    runcage kill c 9
    eventually has_status c stopped
    run -1 runcage kill c 9
    assert_contains "$output" "container not running"
    runcage kill --all c 9
    run -1 runcage start c
    assert_contains "$output" "cannot start a container that has stopped"
}

@test "a created container can be killed or deleted without ever running" {
    script 'echo ran'
    create a
    runcage kill a
    eventually has_status a stopped
    assert_equal "$(receipt .ending)" killed
    create b
    runcage delete b
    assert_equal "$(cat "$WORK"/{a,b}.out)" ""
    assert_equal "$(events)" "end end"
}

@test "kill takes names and numbers, and --all reaches every process" {
    script 'trap "echo got USR1" USR1; trap "echo got TERM" TERM; sleep 30 & echo ready; while ! wait; do :; done; echo child ended'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    runcage kill c SIGUSR1
    eventually grep -q "got USR1" "$WORK/c.out"
    run -1 runcage kill c NOSUCH
    assert_contains "$output" 'unknown signal "NOSUCH"'
    runcage kill --all c 15
    eventually grep -q "child ended" "$WORK/c.out"
}

@test "a foreground run passes signals on" {
    script 'trap "exit 9" TERM; echo ready; sleep 30 & wait'
    runcage run c >"$WORK/out" 3>&- &
    eventually grep -q ready "$WORK/out"
    kill -TERM $!
    assert_status 9 wait $!
    assert_equal "$(receipt '[.ending, .exitCode]')" '["exited",9]'
}

@test "delete --force ends a foreground run" {
    args sleep 30
    runcage run c 3>&- &
    eventually has_status c running
    runcage delete --force c
    assert_status 137 wait $!
    assert_equal "$(events) $(receipt .ending)" "start end killed"
    assert_nothing_left
}

@test "run --keep leaves the stopped container" {
    runcage run --keep c
    has_status c stopped
    runcage delete c
    assert_nothing_left
}

@test "list shows containers as a table, as JSON and as IDs" {
    assert_equal "$(runcage list --format json)" null
    args sleep 30
    create b
    start_detached a
    assert_equal "$(runcage list -q | xargs)" "a b"
    assert_equal "$(runcage list -f json | jq -c 'map([.id, .status, .owner])')" '[["a","running","root"],["b","created","root"]]'
    run -0 runcage list
    [[ ${lines[0]} =~ ^ID\ +PID\ +STATUS\ +BUNDLE\ +CREATED\ +OWNER$ && ${lines[1]} =~ ^a\ +[0-9]+\ +running\ +$PWD ]]
    assert_equal "$(runcage --root "$WORK/other" list -q)" ""
}

@test "spec writes a config that runs, and never overwrites one" {
    run -1 runcage spec
    assert_contains "$output" "config.json exists"
    rm config.json
    runcage spec
    run -3 runcage run c <<<'exit 3'
}

@test "a program that is missing or cannot be run fails create" {
    args nosuch
    run -1 runcage create c
    assert_contains "$output" 'exec: "nosuch": executable file not found in $PATH'
    args /nosuch
    run -1 runcage create c
    assert_contains "$output" "no such file or directory"
    args /etc/passwd
    run -1 runcage create c
    assert_contains "$output" "permission denied"
    assert_equal "$(events) $(receipt .ending)" "end end end failed"
    assert_nothing_left
}

@test "a program that the kernel will not execute gives 255 and says why" {
    echo '#!/nosuch' >rootfs/bin/broken
    chmod +x rootfs/bin/broken
    args broken
    run -255 runcage run c
    assert_equal "$output" "exec /bin/broken: no such file or directory (its #! line names /nosuch, which is not in the container)"
    assert_equal "$(receipt .ending)" failed
}

@test "an error goes to stderr and, as runc's JSON, to the log" {
    run -1 runcage --log "$WORK/log" --log-format=json state missing
    assert_equal "$output" "runcage: container does not exist"
    assert_equal "$(jq -c '[.level, .msg, (.time | fromdate > 0)]' "$WORK/log")" '["error","container does not exist",true]'
}

@test "bad command lines and IDs are turned down" {
    run -1 runcage run --nosuch c
    assert_contains "$output" "flag provided but not defined: -nosuch"
    run -1 runcage state
    assert_contains "$output" "requires exactly 1 argument"
    for id in .. a/b 'a b' ''; do run -1 runcage run "$id"; done
    run -1 runcage --systemd-cgroup run c
    assert_contains "$output" "systemd over D-Bus"
    run -0 runcage run --help
    assert_contains "$output" --console-socket
}

@test "of many creates with one ID, one wins" {
    args sleep 30
    for i in {1..8}; do (create c && touch "$WORK/won.$i") 3>&- & racers+=($!); done
    wait "${racers[@]}" || true
    assert_equal "$(find "$WORK" -name 'won.*' | wc -l)" 1
    runcage start c
    runcage delete --force c
    assert_nothing_left
}

@test "a container that a later release made is left alone" {
    create c
    cp /run/runcage/c/state.json "$WORK/state"
    jq '.version = 2' "$WORK/state" >/run/runcage/c/state.json
    run -1 runcage delete --force c
    assert_contains "$output" "a later release"
    cp "$WORK/state" /run/runcage/c/state.json
}
