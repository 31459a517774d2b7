#!/usr/bin/env bats
# Real containerd, through ctr. Its CRI handlers are tested in kubernetes.bats.
# shellcheck disable=SC2016,SC2154

load ../engines

STATE=/run/containerd/runc/default

setup_file() {
    install_runcage
    start_containerd
    image_archive localhost/test:1 sh | ctr images import - >/dev/null
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
    local id
    for id in $(ctr tasks list -q); do ctr tasks delete --force "$id" &>/dev/null; done
    for id in $(ctr containers list -q); do ctr containers delete "$id"; done
    rm -rf /etc/runcage
}

ctr_run() { ctr run --runc-binary "${RUNTIME:-runcage}" "$@"; }
task_field() { ctr tasks list | awk -v id="$1" -v field="$2" '$1 == id {print $field}'; }
task_status() { task_field "$1" 3; }
ending_of() { receipts "map(select(.container == \"$1\")) | last | [.ending, .exitCode]"; }

@test "ctr runs a container with no secrets and a read-only base, and gets its status" {
    options=(--rm --env API_KEY=made-up localhost/test:1 c sh -c 'echo "[$API_KEY]"; touch /new 2>/dev/null && echo written; exit 42')
    run -42 --separate-stderr ctr_run "${options[@]}"
    assert_contains "$stderr" "runcage: warning: withheld the variable API_KEY (env.allow)"
    assert_equal "$output $(ending_of c)" '[] ["exited",42]'
    assert_engine_left_nothing $STATE
    RUNTIME=runc run -42 ctr_run "${options[@]}"
    assert_equal "$output" $'[made-up]\nwritten'
}

@test "ctr shows a refusal, and a cap's reason" {
    run -1 ctr_run --rm --net-host localhost/test:1 c true
    assert_contains "$output" 'refused by profile "default": the bundle has no network namespace'
    run -137 ctr_run --rm --annotation io.runcage.limits.wallTime=300ms localhost/test:1 d sleep 60
    assert_equal "$output" "runcage: stopped: wall time limit of 300ms reached (limits.wallTime)"
    assert_engine_left_nothing $STATE
}

@test "ctr execs, lists, pauses, measures and kills" {
    ctr_run --detach --null-io localhost/test:1 c sleep 60
    run -4 ctr tasks exec --exec-id e c sh -c 'echo inside; exit 4'
    assert_equal "$output" inside
    assert_equal "$(ctr tasks ps c | awk 'NR > 1 {print $1}')" "$(task_field c 2)"
    ctr tasks pause c
    assert_equal "$(task_status c)" PAUSED
    ctr tasks resume c
    assert_equal "$(ctr tasks metrics --format json c | jq .pids.limit)" 128
    ctr tasks kill --signal KILL c
    patiently prints STOPPED task_status c
    mentions "exit code 137" ctr tasks delete c
    assert_equal "$(ending_of c)" '["killed",137]'
}

@test "containers keep their caps and exit codes while containerd is away, and after it is back" {
    mkdir signals
    waiting() {
        ctr_run --detach --log-uri "file://$PWD/$1.log" --mount "type=bind,src=$PWD/signals,dst=/signals,options=rbind:ro" "${@:4}" \
            localhost/test:1 "$1" sh -c "until [ -e /signals/$2 ]; do sleep 0.1; done; $3"
    }
    policy '{"default": {"limits": {"wallTime": "10m", "memory": "64MiB"}}}'
    for when in away back; do
        waiting "exit-$when" $when 'exit 42'
        waiting "memory-$when" $when 'probe hog 200'
        waiting "output-$when" $when 'head -c 20000000 /dev/zero; sleep 600'
    done
    waiting clock never true --annotation io.runcage.limits.wallTime=5s

    stop_daemon containerd KILL
    touch signals/away
    patiently prints '["exited",42]' ending_of exit-away
    patiently prints '["memory",137]' ending_of memory-away
    patiently prints '["output",137]' ending_of output-away
    patiently prints '["wall-time",137]' ending_of clock

    start_containerd
    assert_equal "$(task_status exit-back)" RUNNING
    assert_equal "$(ctr tasks exec --exec-id e exit-back echo inside)" inside
    touch signals/back
    # containerd 2 forgets a task of ctr's that ended while it was away, under any runtime.
    for expected in exit-back:42 {memory,output}-back:137; do
        patiently prints STOPPED task_status "${expected%:*}"
        mentions "exit code ${expected#*:}" ctr tasks delete "${expected%:*}"
    done
    assert_equal "$(ending_of memory-back) $(ending_of output-back)" '["memory",137] ["output",137]'
    assert_engine_left_nothing $STATE
}

@test "the handlers for containerd 2 are those for containerd 1, under the plugin's new name" {
    settings() { grep -v '^#\|^$' "$SHIPPED/containerd/containerd-$1.toml"; }
    assert_equal "$(settings 2)" "$(settings 1 | sed 's/io.containerd.grpc.v1.cri/io.containerd.cri.v1.runtime/')"
}

@test "the handlers can be appended to containerd's default configuration, and with runc's to the distribution's" {
    handlers() { containerd --config config.toml config dump | sed -n 's/.*\.runtimes\.\([a-z-]*\)]$/\1/p' | xargs; }
    containerd config default | cat - "$SHIPPED/containerd/containerd-2.toml" >config.toml
    prints "runc runcage runcage-agent runcage-agent-gvisor runcage-gvisor" handlers
    sed -E 's/^#(\[|  )/\1/' "$SHIPPED/containerd/containerd-1.toml" | cat "$PEERS/engines/etc/containerd/config.toml" - >config.toml
    prints "runc runcage runcage-agent runcage-agent-gvisor runcage-gvisor" handlers
}
