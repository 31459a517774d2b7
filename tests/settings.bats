#!/usr/bin/env bats
# The variables and limits that a caller asks for: it gets them, or it is told.
# shellcheck disable=SC2016,SC2154

load helpers

saved_limits() { jq -r '.config.linux.resources | "\(.memory.limit) \(.cpu.quota) \(.pids.limit)"' /run/runcage/c/terms.json; }

@test "plain values pass, and one line names the rest, also where an engine keeps a log" {
    config '.process.env += ["PORT=3000", "CONF=/etc/app", "ELSEWHERE=/nosuch/app", "NOTE=made-up", "DB_PIN=1234"]'
    script 'echo $PORT $CONF $ELSEWHERE $NOTE $DB_PIN'
    run -0 --separate-stderr runcage --log "$WORK/log" --log-format json run c
    assert_equal "$output" "3000 /etc/app"
    assert_equal "$stderr" "runcage: warning: withheld the variables ELSEWHERE, NOTE, DB_PIN (env.allow)"
    run -0 runcage-trusted run c
    assert_equal "$output" "3000 /etc/app /nosuch/app made-up 1234"
}

@test "an exec gets plain values too, and names only what is new" {
    config '.process.env += ["NOTE=made-up"]'
    args sleep 60
    start_detached c
    assert_equal "$(cat "$WORK/c.err")" "runcage: warning: withheld the variable NOTE (env.allow)"
    run -0 runcage exec -e NOTE=made-up -e SHARD=3 -e CONF=/etc/app c sh -c 'echo $SHARD $CONF'
    assert_equal "$output" "3 /etc/app"
    run -0 runcage exec -e NOTE=made-up -e OTHER=/nosuch c true
    assert_equal "$output" "runcage: warning: withheld the variable OTHER (env.allow)"
    run -0 runcage exec -e NOTE=changed c sh -c 'echo $RUNCAGE_DROPPED_ENV'
    assert_equal "$output" $'runcage: warning: withheld the variable NOTE (env.allow)\nNOTE'
}

@test "create says what it lowered, unless that is the engine's own default" {
    annotate io.container.manager libpod
    config '.linux.resources += {memory: {limit: 268435456, swap: 536870912}, pids: {limit: 2048}}
        | .process.rlimits = [{type: "RLIMIT_NOFILE", soft: 1048576, hard: 1048576}]'
    args true
    run -0 runcage run c
    assert_equal "$output" ""
    config '.linux.resources += {memory: {limit: 2147483648}, cpu: {quota: 100000, period: 50000}, pids: {limit: 500}}
        | .process.rlimits[0] += {soft: 4096, hard: 4096} | .mounts += [{destination: "/big", type: "tmpfs", options: ["size=1g"]}]'
    run -0 runcage run c
    assert_equal "$output" "runcage: warning: lowered the memory limit from 2GiB to 512MiB (limits.memory), \
the CPU limit from 2 to 1 (limits.cpus), the pids limit from 500 to 128 (limits.pids), \
the open files limit from 4096 to 1024 (limits.openFiles), the size of /big from 1GiB to 256MiB (limits.scratch)"
}

@test "a dropped capability is named if it is beyond the engines' default sets" {
    config '.process.capabilities.bounding += ["CAP_SYS_PTRACE", "CAP_IPC_LOCK"]'
    policy '{"default": {"capabilities": ["IPC_LOCK"]}}'
    args true
    run -0 runcage run c
    assert_equal "$output" "runcage: warning: lowered the capabilities to leave out CAP_SYS_PTRACE (capabilities)"

    config '.process.capabilities = {bounding: ["CAP_CHOWN", "CAP_NET_RAW"]}'
    assert_equal "$(runcage run c 2>&1)" ""
    config '.annotations["io.container.manager"] = "libpod"'
    assert_equal "$(runcage run c 2>&1)" "runcage: warning: lowered the capabilities to leave out CAP_NET_RAW (capabilities)"
    config '.process.capabilities.bounding += ["CAP_MKNOD", "CAP_AUDIT_WRITE"]'
    assert_equal "$(runcage run c 2>&1)" ""
}

@test "an update above the profile is refused, unless it repeats what create was sent" {
    config '.linux.resources += {memory: {limit: 2147483648}, cpu: {quota: 200000}, pids: {limit: 500}}'
    args sleep 60
    start_detached c
    for flag in --memory=1g --cpu-quota=150000 --cpu-period=25000 --pids-limit=129; do
        run -1 runcage update "$flag" c
        assert_contains "$output" "above the profile's"
    done
    run -1 runcage update --memory 200m --memory-swap 2g c
    assert_contains "$output" "sets swap"
    assert_equal "$(tail -n 1 "$AUDIT" | jq -r .event)" refused
    runcage update --memory 2g --cpu-quota 200000 --pids-limit 50 c
    assert_equal "$(saved_limits)" "536870912 100000 50"
}

@test "a container whose saved terms are the last release's keeps their rules" {
    args sleep 60
    start_detached c
    sed -Ei 's/"requested":\{[^}]*\},?//; s/,"plainValues":true//' /run/runcage/c/terms.json
    runcage update --memory 1g c
    assert_equal "$(saved_limits)" "536870912 100000 128"
    assert_equal "$(runcage exec -e SHARD=3 c sh -c 'echo "[$SHARD]"')" "[]"
}

@test "a pids limit of 0 is the profile's cap, at update too" {
    config '.linux.resources.pids = {limit: 0}'
    script 'sleep 60 & wait'
    start_detached c
    runcage update --pids-limit 0 c
    assert_equal "$(saved_limits) $(runcage exec c sh -c 'echo forked | cat')" "536870912 100000 128 forked"
    assert_equal "$(cat "$WORK/c.err")" ""
}

# bats test_tags=native
@test "in a plain container, a pids limit of 0 is a real one only from version 1.3" {
    config '.linux.resources.pids = {limit: 0} | .ociVersion = "1.2.1"'
    script 'echo forked | cat'
    assert_equal "$(runcage-trusted run c)" forked
    config '.ociVersion = "1.3.0"'
    run ! runcage-trusted run c
    assert_contains "$output" "can't fork"
}

# bats test_tags=no-microvm
@test "a config without a process is created, and fails at start with no effect" {
    config 'del(.process)'
    for RUNTIME in runcage runcage-trusted; do
        create c
        run -1 runcage start c
        assert_contains "$output" "config has no process"
        has_status c created
        runcage delete --force c
        run -1 "$RUNTIME" run c
        assert_contains "$output" "config has no process"
    done
    assert_nothing_left
}
