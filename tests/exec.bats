#!/usr/bin/env bats
# exec, and the policy over it.
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
    setup_bundle
    args sleep 60
}

last_record() { jq -rcs "map(select(.event == \"$1\")) | last | $2" "$AUDIT"; }

# bats test_tags=guest,native
@test "an exec is in the container's namespaces and cgroup, and returns its status" {
    start_detached c
    run -6 runcage exec c sh -c 'for file in /proc/1/ns/*; do [ $(readlink $file) = $(readlink /proc/self/ns/${file##*/}) ] || echo $file; done
        cmp /proc/1/cgroup /proc/self/cgroup; ls /proc/$$/fd; exit 6' 7</
    assert_equal "${lines[*]}" "0 1 2"
}

@test "an exec gets the same environment filter, capabilities and seccomp" {
    jq '.process | .args = ["sh", "-c", "echo $TASK_A$SECRET $RUNCAGE_DROPPED_ENV; grep CapEff /proc/self/status | cut -f2; probe no-new-privileges; probe call unshare 0"]
        | .env += ["TASK_A=1", "SECRET=made-up"] | .noNewPrivileges = false' config.json >"$WORK/process"
    start_detached c
    assert_equal "$(runcage exec --process "$WORK/process" c | xargs)" "1 SECRET 0000000000000000 1 EPERM"
    assert_equal "$(runcage exec --cap CAP_SYS_ADMIN c grep CapEff /proc/self/status)" $'CapEff:\t0000000000000000'
    RUNTIME=runcage-trusted start_detached plain
    assert_equal "$(runcage exec --process "$WORK/process" plain | xargs)" "1made-up 00000000a80425fb 0 ok"
}

@test "the container's profile governs an exec, whatever the caller's name or the policy is by then" {
    start_detached c
    policy '{"default": {"enforce": false}}'
    rm config.json
    run -1 runcage-trusted exec c probe call unshare 0
    assert_equal "$output" EPERM
}

@test "an exec has a record at its start and at its end, with no argument in either" {
    start_detached c
    run -3 runcage exec -e SECRET=made-up c sh -c 'echo made-up; exit 3'
    assert_equal "$(events)" "start exec exec-end"
    assert_equal "$(last_record exec '[.program, .decisions[0].subject, .execution]')" "[\"sh\",\"env SECRET\",$(last_record start '.execution | tojson')]"
    assert_equal "$(last_record exec-end '[.ending, .exitCode, .usage.outputBytes, .exec]')" "[\"exited\",3,8,$(last_record exec '.exec | tojson')]"
    run -1 grep made-up "$AUDIT"
}

@test "each exec has an output cap of its own, which ends it and not the container" {
    limit output 1000
    start_detached c
    for _ in 1 2; do assert_equal "$(runcage exec c probe flood 1000 | wc -c)" 1000; done
    run -137 --separate-stderr runcage exec c sh -c 'probe flood 100000000; sleep 30'
    assert_equal "${#output} ${stderr?}" "1000 runcage: stopped: output limit of 1000B reached (limits.output)"
    assert_equal "$(last_record exec-end .ending)" output
    has_status c running
}

@test "an exec dies with the container, also in the host's pid namespace" {
    for RUNTIME in runcage runcage-trusted; do
        start_detached c
        runcage exec -d --pid-file "$WORK/pid" c sleep 60 </dev/null &>/dev/null 3>&-
        runcage kill c KILL
        eventually is_gone "$(cat "$WORK/pid")"
        eventually has_status c stopped
        runcage delete c
        assert_nothing_left
        drop_namespace pid
    done
}

@test "whoever reaps a detached exec gets its status and all its output" {
    start_detached c
    run -0 "$PROBE" reap "$WORK/pid" runcage exec -d --pid-file "$WORK/pid" c sh -c 'seq 30000; exit 9'
    assert_equal "${#lines[@]} ${lines[-1]}" "30001 reaped 9"
}

@test "an exec can have a terminal" {
    start_detached c
    "$BUILD/tools/console" "$WORK/console" </dev/null >"$WORK/screen" 3>&- &
    eventually is_listening_at "$WORK/console"
    runcage exec -d -t --console-socket "$WORK/console" c tty 3>&-
    wait $!
    assert_equal "$(cat "$WORK/screen")" $'/dev/pts/0\r'
    assert_equal "$(runcage exec -t c tty </dev/null)" "$(by_backend /dev/pts/0 /dev/pts/1 /dev/pts/0)"
}

# bats test_tags=no-microvm
@test "an exec is refused before start, in a pause container, and with descriptors" {
    create c
    run -255 runcage exec c true
    assert_contains "$output" 'refused by profile "default": an exec before start'
    runcage start c
    run -255 runcage exec --preserve-fds 1 c true 3</dev/null
    assert_contains "$output" --preserve-fds
    annotate io.kubernetes.cri.container-type sandbox
    start_detached pause
    run -255 runcage exec pause true
    assert_contains "$output" "takes no exec"
    assert_equal "$(events)" "refused start refused start refused"
}

@test "an exec's working folder cannot lead out through a descriptor" {
    RUNTIME=runcage-trusted start_detached c
    for fd in {3..25}; do run -255 runcage exec --cwd "/proc/self/fd/$fd" c true 9</; done
}

@test "the host's sockets are shut to an exec too, and the container's own are not" {
    [[ $("$PROBE" landlock) -ge 9 ]] || skip "this kernel's Landlock cannot restrict sockets"
    mkdir "$WORK/data"
    "$PROBE" unix-listen "$WORK/data/host.sock" 3>&-
    bind_mount "$WORK/data" /workspace/data
    script 'probe unix-listen /tmp/own.sock; echo ready; sleep 60'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    assert_equal "$(runcage exec c sh -c 'probe unix /workspace/data/host.sock; probe unix /tmp/own.sock' | xargs)" "$(by_backend EACCES ECONNREFUSED) ok"
}

@test "an exec can go into a cgroup beneath the container's, and take the CPUs that it is given" {
    config '.linux.cgroupsPath = "/runcage-top" | .process.execCPUAffinity = {initial: "0", final: "0"}'
    RUNTIME=runcage-trusted start_detached c
    find /sys/fs/cgroup -maxdepth 2 -name runcage-top -path '*/pids/*' -exec mkdir {}/below \;
    is_cgroup_v2 || assert_contains "$(runcage exec --cgroup pids:below c cat /proc/self/cgroup)" ":pids:/runcage-top/below"
    run -255 runcage exec --cgroup .. c true
    assert_contains "$output" "not a sub cgroup path"
    assert_equal "$(runcage exec c grep Cpus_allowed_list /proc/self/status)" $'Cpus_allowed_list:\t0'
    runcage delete --force c
    assert_nothing_left
}

@test "an exec that a cap of its container ends is told which" {
    limit wallTime 4s
    start_detached c
    run -137 runcage exec c sleep 30
    assert_equal "$output" "runcage: stopped: wall time limit of 4s reached (limits.wallTime)"
    assert_equal "$(last_record exec-end .ending)" wall-time
}

@test "an exec that nobody reaps does not hold up the container's receipt" {
    for ending in wall-time killed; do
        [[ $ending == wall-time ]] && limit wallTime 4s || limit wallTime 60s
        start_detached c
        runcage exec c sh -c 'echo ready; sleep 30' >"$WORK/out" 3>&- &
        eventually grep -q ready "$WORK/out"
        kill -STOP $!
        [[ $ending == killed ]] || eventually has_status c stopped
        runcage delete --force c
        assert_equal "$(receipt '[.ending, .exitCode]')" "[\"$ending\",137]"
        kill -CONT $!
        assert_status 137 wait $!
        rm "$WORK/out"
    done
}

@test "an exec that fails is recorded, and one as another user has that user's home, and can write to /tmp" {
    start_detached c
    run -255 runcage exec c nosuch
    assert_equal "$(last_record exec-end '[.ending, .exitCode]')" '["failed",255]'
    assert_equal "$(runcage exec --user 1000 c sh -c 'touch /tmp/a && echo ~')" /home/user
}

@test "an exec that waits for a paused container can be interrupted" {
    start_detached c
    runcage pause c
    # Its half-made process stays frozen until the resume, so it must hold nothing that bats waits for.
    assert_status 124 timeout 0.5 runcage exec --ignore-paused c true &>/dev/null 3>&-
    runcage resume c
}

@test "an exec's output is whole when a child of the command writes it after the command has ended" {
    start_detached c
    late='(while [ -e /proc/$$/fd/1 ]; do :; done; sleep 0.1; echo late; echo PASSED >&2) & exit 3'
    run -3 runcage exec c sh -c "$late"
    assert_equal "${#lines[@]} ${lines[-1]}" "2 PASSED"
    run -0 "$PROBE" reap "$WORK/pid" runcage exec -d --pid-file "$WORK/pid" c sh -c "$late"
    assert_equal "${#lines[@]} ${lines[*]: -2}" "3 PASSED reaped 3"
}

# Writes to its output once /tmp/go is there, and then shows that it has survived that.
DAEMON='(until [ -e /tmp/go ]; do sleep 0.05; done; seq 100000 && touch /tmp/survived) & echo started'

@test "a background process that keeps an exec's output neither holds up the caller nor dies of writing" {
    start_detached c
    run -0 --separate-stderr runcage exec c sh -c "$DAEMON"
    assert_equal "$output" started
    on_microvm || assert_contains "${stderr?}" "a background process still holds stdout or stderr"
    relay_has_no_capabilities() { grep -qx 'CapPrm:.0*' "/proc/$(pgrep -r R,S,D -x runcage-relay)/status"; }
    on_microvm || eventually relay_has_no_capabilities
    runcage exec c touch /tmp/go
    eventually runcage exec c test -e /tmp/survived
    eventually assert_status 1 pgrep -r R,S,D -x runcage-relay
}

# bats test_tags=no-microvm
@test "an engine gets an exec's status at once, and what its background process writes later, up to the cap" {
    limit output 500000
    start_detached c
    "$PROBE" reap "$WORK/pid" runcage exec -d --pid-file "$WORK/pid" c sh -c "$DAEMON" >"$WORK/out" 2>"$WORK/err" 3>&- &
    eventually grep -q "reaped 0" "$WORK/out"
    runcage exec c touch /tmp/go
    eventually grep -q "runcage: incomplete: output: it was cut" "$WORK/err"
    assert_equal "$(grep -v reaped "$WORK/out" | wc -c)" "$( (echo started && seq 100000) | head -c 500000 | grep '' | wc -c)"
    eventually grep -q '"event":"incomplete"' "$AUDIT"
    assert_contains "$(last_record incomplete .incomplete)" limits.output
}

start_with_memory() {
    policy '{"default": {"outOfMemory": "process"}}'
    limit memory "$1"
    start_detached c
}

# bats test_tags=guest
@test "outOfMemory: process ends the command that was hit, with the reason, and the container lives" {
    if is_cgroup_v2; then config '.linux.resources.unified["memory.oom.group"] = "1"'; fi
    mebibytes=$(by_backend 32 256 32)
    hog="probe hog $((mebibytes * 2))"
    start_with_memory "${mebibytes}MiB"
    runcage exec c sh -c 'sleep 60 >/dev/null 2>&1 & echo $! >/tmp/bystander'
    for command in "exec $hog" "$hog; exit"; do
        run -137 runcage exec c sh -c "$command"
        assert_equal "${lines[-1]}" "runcage: stopped: memory limit of ${mebibytes}MiB reached (limits.memory)"
        assert_equal "$(last_record exec-end '[.ending, .exitCode]')" '["memory",137]'
    done

    # A command that outlives its child's death keeps its own status.
    run -0 runcage exec c sh -c "$hog; echo child: \$?"
    assert_contains "$output" "child: 137"
    assert_contains "$output" "runcage: warning: memory limit reached, and a process was killed (limits.memory)"

    run -137 runcage exec c sh -c 'kill -0 $(cat /tmp/bystander) && probe hog 8 >/dev/null && kill -KILL $$'
    assert_equal "$output $(last_record exec-end .ending)" " signaled"
    runcage delete --force c
    assert_equal "$(receipt '[.ending, .capsHit, .enforcement.memory]')" "[\"killed\",[\"memory\"],\"$(by_backend kernel watched kernel)\"]"
}

# bats test_tags=no-microvm
@test "outOfMemory: process spares an init that is larger than the exec which fills memory with a file" {
    script 'x=$(seq 500000); echo ready; sleep 60; echo "$x"'
    config '.process.oomScoreAdj = 1000 | .mounts += [{destination: "/fill", type: "tmpfs", source: "tmpfs"}]'
    start_with_memory 192MiB
    eventually grep -q ready "$WORK/c.out"
    run -137 runcage exec c dd if=/dev/zero of=/fill/file bs=64k count=4000
    has_status c running
}

# bats test_tags=no-microvm
@test "outOfMemory: process puts one kill down to one command" {
    start_with_memory "$(by_backend 32MiB 256MiB)"
    runcage exec c sh -c 'echo ready; until [ -e /tmp/go ]; do sleep 0.05; done; kill -KILL $$' </dev/null &>"$WORK/other" 3>&- &
    eventually test -s "$WORK/other"
    run -137 runcage exec c probe hog "$(by_backend 64 512)"
    runcage exec c touch /tmp/go
    assert_status 137 wait $!
    assert_equal "$(jq -rs 'map(select(.event == "exec-end") | .ending) | sort | join(" ")' "$AUDIT")" "exited memory signaled"
}

# bats test_tags=no-microvm
@test "outOfMemory: process follows an update of the limit" {
    start_with_memory 512MiB
    runcage update --memory 256m c
    run -137 runcage exec c probe hog 400
    assert_equal "${lines[-1]}" "runcage: stopped: memory limit of 256MiB reached (limits.memory)"
    has_status c running
}

@test "outOfMemory: sandbox ends the container for an exec's hog" {
    limit memory 128MiB
    start_detached c
    run -137 runcage exec c probe hog 400
    eventually has_status c stopped
    assert_equal "$(receipt '[.ending, .enforcement.memory]')" '["memory","kernel"]'
}

@test "under agent, user 0 adds a user, unpacks files with their owners, and drops to that user" {
    steps='echo svc:x:70:70::/srv:/bin/sh >>/etc/passwd && mkdir -p /a /srv && echo x >/a/f && chown 70:70 /a/f && chmod 600 /a/f &&
        tar -C /a -c f | tar -C /srv -x && su svc -c "id -u && stat -c %u /srv/f && cat /srv/f"'
    RUNTIME=runcage-agent start_detached c
    assert_equal "$(runcage exec c sh -c "$steps" | xargs)" "70 70 x"
    policy '{"agent": {"capabilities": []}}'
    RUNTIME=runcage-agent start_detached bare
    run ! runcage exec bare sh -c "$steps"
}
