#!/usr/bin/env bats
# What is particular to the gVisor back end. tests/gvisor.sh makes it the default profile's.
# shellcheck disable=SC2016,SC2154

load ../helpers

gvisor() { policy "{\"default\": {\"gvisor\": $1}}"; }
runsc_processes() { pgrep -r R,S,D,T -f -- '--root=/dev/shm/state' || true; }
no_runsc_is_running() { [[ -z $(runsc_processes) ]]; }
sentry() { pgrep -o -f -- '^runsc-sandbox '; }

# wrap_runsc SCRIPT: runs it in place of every call but the one for the version, and then the real runsc.
wrap_runsc() {
    printf '#!/bin/sh\n[ "$1" = --version ] || { %s\n}\nexec /usr/bin/runsc "$@"\n' "$1" >"$WORK/runsc"
    chmod 755 "$WORK/runsc"
    gvisor "{\"path\": \"$WORK/runsc\"}"
}

fake_version() {
    printf '#!/bin/sh\n[ "$1" = --version ] && echo "%s" || exec /usr/bin/runsc "$@"\n' "$1" >"$WORK/runsc"
    chmod 755 "$WORK/runsc"
}

# Leaves all that runsc is given or keeps in $WORK/given.
spy_on_runsc() {
    mkdir -m 777 "$WORK/given"
    wrap_runsc "{ echo \"\$@\"; env; } >$WORK/given/call; cp /dev/shm/config.json $WORK/given"
}

@test "the kernel inside is gVisor's, by the profile or by the name, and the receipt has runsc's version" {
    script 'dmesg | grep -o gVisor | head -n 1; uname -r'
    assert_equal "$(runcage run c | xargs)" "gVisor 4.4.0"
    assert_equal "$(receipt '"\(.backend) runsc version \(.versions.backend)"')" "gvisor $(runsc --version | head -n 1)"
    rm -r /etc/runcage
    assert_equal "$(runcage-gvisor run c | xargs)" "gVisor 4.4.0"
    assert_equal "$(runcage run c 2>/dev/null | xargs)" "$(uname -r)"
    assert_nothing_left
    no_runsc_is_running
}

@test "a runsc that is missing, too old or no runsc is refused, and nothing runs natively" {
    script 'echo ran'
    gvisor '{"path": "/no/such/runsc"}'
    assert_refused "runsc is not at /no/such/runsc, or is no program (gvisor.path)"
    assert_contains "$(runcage explain)" "the back end, which this host would refuse"
    install -o 1000 /bin/true "$WORK/theirs"
    gvisor "{\"path\": \"$WORK/theirs\"}"
    assert_refused "can be changed by others than root"
    gvisor '{"minVersion": "20990101"}'
    assert_refused "is older than 20990101 (gvisor.minVersion)"
    gvisor "{\"path\": \"$WORK/runsc\", \"minVersion\": \"20240212.1\"}"
    fake_version "runsc version release-20240212.0"
    assert_refused "runsc release-20240212.0 is older than 20240212.1"
    fake_version "runc version 1.4.1"
    assert_refused "which is no release of runsc"
    fake_version "runsc version release-20240212.1"
    assert_equal "$(runcage run c) $(receipt .versions.backend)" "ran release-20240212.1"
    gvisor "{\"path\": \"$WORK/runsc\", \"minVersion\": \"20200101\"}"
    fake_version "runsc version 0.0~20221219.0"
    assert_refused "runsc 0.0~20221219.0 is older than 20230807"
    assert_refused "apt-get install runsc/bookworm-backports"
}

@test "the programs that runsc starts from beside itself are checked as it is, and the receipt has the sentry's hash" {
    mkdir -m 755 "$WORK/gvisor-bin" "$WORK/links"
    install /bin/true "$WORK/gvisor-bin/gvisor_sentry"
    install /bin/true "$WORK/gvisor-bin/checkpointgofer"
    fake_version "runsc version release-20260914.0"
    ln -s ../runsc "$WORK/links/runsc"
    gvisor "{\"path\": \"$WORK/links/runsc\"}"
    for program in /bin/true /bin/false; do
        cat $program >"$WORK/gvisor-bin/gvisor_sentry"
        runcage run c
        assert_equal "$(receipt .versions.backend)" "release-20260914.0, gvisor_sentry sha256:$(sha256sum <$program | cut -c 1-64)"
    done
    for part in "$WORK"/gvisor-bin{,/gvisor_sentry,/checkpointgofer}; do
        chmod g+w "$part"
        assert_refused "$part can be changed by others than root (gvisor.path)"
        chmod g-w "$part"
    done
}

@test "gVisor's kernel holds no capability, unless the policy asks for directfs and the caller does not decline it" {
    sentrys_capabilities() {
        runcage "$@" run --detach c </dev/null &>"$WORK/c.err" 3>&-
        runcage exec c cat /etc/passwd >/dev/null
        awk '$1 == "CapEff:" {print $2 ~ /^0+$/ ? "none" : "some"}' "/proc/$(sentry)/status"
        runcage delete --force c
    }
    args sleep 60
    assert_equal "$(sentrys_capabilities) $(sentrys_capabilities --directfs)" "none none"
    assert_decision ignored runsc flag --directfs=true backend
    gvisor '{"directfs": true}'
    assert_equal "$(sentrys_capabilities) $(sentrys_capabilities --directfs=false)" "some none"
}

@test "a runsc that fails gives its reason at create, and leaves nothing" {
    wrap_runsc 'echo "made-up failure" >&2; exit 128'
    run -1 runcage run c
    assert_equal "$output $(receipt .ending)" "runcage: unable to start container process: runsc failed: made-up failure failed"
    wrap_runsc 'sleep 60 & exit 0'
    run -1 runcage run c
    assert_contains "$output" "runsc exited with status 0 before the workload ended"
    assert_nothing_left
}

@test "an older runsc is refused the barrier that only KVM uses, and neither its errors nor the workload's barriers suffer" {
    call=$(printf '#include <sys/syscall.h>\nSYS_membarrier' | cc -E -P - | tail -n 1)
    # The commands register for the process's own barrier, use it, and use the global one.
    barriers="import ctypes; print(*(ctypes.CDLL(None).syscall($call, command, 0, 0) for command in (16, 8, 1)))"
    run -0 runcage once -- /usr/bin/python3 -c "$barriers"
    assert_equal "$output" "0 0 0"

    wrap_runsc "/usr/bin/python3 -c '$barriers'; exit 1"
    run -1 runcage run c
    assert_contains "$output" "runsc failed: -1 -1 0"
    gvisor "{\"path\": \"$WORK/runsc\", \"platform\": \"kvm\"}"
    run -1 runcage run c
    assert_contains "$output" "runsc failed: 0 0 0"

    # A current release asks for the barrier only when it needs it.
    wrap_runsc "/usr/bin/python3 -c '$barriers'; exit 1"
    sed -i '$s/.*/echo runsc version release-20260914.0/' "$WORK/runsc"
    run -1 runcage run c
    assert_contains "$output" "runsc failed: 0 0 0"

    wrap_runsc 'echo panic: MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED; echo stack; exit 2'
    run -1 runcage run c
    assert_contains "$output" "runsc failed: panic: MEMBARRIER"

    wrap_runsc 'set -- --made-up-flag'
    run -1 runcage run c
    assert_contains "$output" "runsc failed: flag provided but not defined: -made-up-flag"
    assert_nothing_left
}

@test "a sandbox that is killed ends as failed, says so, and leaves nothing" {
    args sleep 60
    for victim in '^runsc-sandbox ' '^runsc-gofer |^/usr/bin/runsc '; do
        start_detached c
        pgrep -f -- "$victim" | xargs kill -9
        eventually has_status c stopped
        assert_equal "$(receipt '[.ending, .exitCode, .key, .teardown]')" '["failed",137,"backend","clean"]'
        eventually grep -q '^runcage: stopped: runsc .* (backend)$' "$WORK/c.err"
        no_runsc_is_running
        runcage delete c
    done
    assert_nothing_left
}

@test "runsc dies with the warden" {
    args sleep 60
    start_detached c
    [[ -n $(runsc_processes) ]]
    kill -9 "$(warden_of c)"
    eventually no_runsc_is_running
    runcage delete c
    assert_equal "$(receipt .ending)" lost
    assert_nothing_left
}

@test "runsc is given nothing of the bundle's annotations, miscased keys, arguments or secrets" {
    spy_on_runsc
    echo made-up-token >"$WORK/token"
    policy "$(jq --arg file "$WORK/token" '.profiles | .default.secrets.TOKEN = {$file, as: "env"}' /etc/runcage/policy.json)"
    mkdir "$WORK/data"
    annotate dev.gvisor.flag.network host
    annotate dev.gvisor.flag.host-uds all
    config '.Mounts = [{destination: "/data", source: $data, type: "bind", options: ["rbind"]}] | .Linux = {namespaces: []}' \
        --arg data "$WORK/data"
    script 'test -e /data || echo "${#TOKEN} made-up-argument"; exec sleep 60'
    start_detached c
    eventually grep -qx "13 made-up-argument" "$WORK/c.out"
    cp -r "/proc/$(pgrep -P "$(state_of c pid)")/root/dev/shm/state" "$WORK/given"
    grep -rq runcage-agent "$WORK/given/state"
    run -1 grep -rE 'made-up|dev\.gvisor|Mounts"|Linux"|/data' "$WORK/given/call" "$WORK/given/config.json"
    run -1 grep -rE 'made-up|dev\.gvisor' "$WORK/given/state"
    assert_contains "$(cat "$WORK/given/call")" "--network=none run --bundle=/dev/shm $(jq -r .execution "$AUDIT")"
}

@test "IDs that are prefixes of each other are separate containers" {
    args sleep 60
    for id in abc abcdef; do start_detached $id; done
    runcage delete --force abc
    runcage delete --force ab
    assert_equal "$(runcage exec abcdef echo alive)" alive
}

@test "signals reach the workload, whether it is created, paused or running" {
    args sleep 60
    create c
    runcage kill c TERM
    eventually has_status c stopped
    assert_equal "$(receipt '[.ending, .exitCode]')" '["killed",143]'
    script 'trap "echo got" USR1; sleep 60 & trap "wait $!; echo child \$?" USR2; echo ready; while :; do sleep 0.1; done 2>/dev/null'
    start_detached d
    eventually grep -q ready "$WORK/d.out"
    runcage pause d
    runcage kill d USR1
    runcage resume d
    eventually grep -q got "$WORK/d.out"
    runcage kill --all d USR2
    eventually grep -q "child 140" "$WORK/d.out"
    runcage pause d
    runcage kill d KILL
    eventually has_status d stopped
    assert_equal "$(receipt '[.ending, .exitCode]')" '["killed",137]'
}

@test "a death by signal is told from an exit with the same status" {
    script 'exit 139'
    run -139 runcage run c
    assert_equal "$(receipt .ending)" exited
    run -139 runcage once -- sh -c 'kill -SEGV $$'
    assert_equal "$(receipt .ending)" signaled
}

@test "ps shows the workload's processes, and with options or as JSON the host's" {
    script 'sleep 61 & exec sleep 62'
    start_detached c
    eventually bash -c '[[ $(runcage ps c | awk "{print \$4, \$5}" | xargs) == "CMD sleep 62 sleep 61" ]]'
    assert_contains "$(runcage ps c -e -o pid,args)" runsc-sandbox
    assert_equal "$(runcage ps --format json c | jq min)" "$(state_of c pid)"
}

@test "an update of the pids limit holds for the processes that are running, or is refused" {
    script 'until [ "$(ulimit -u)" = 5 ]; do sleep 0.05; done; exec probe forks 50'
    start_detached c
    runcage update --pids-limit 20 --memory 100m c
    run -1 runcage update --pids-limit 21 c
    assert_contains "$output" "gVisor cannot raise the pids limit"
    assert_equal "$(runcage events --stats c | jq .data.memory.usage.limit)" 104857600
    runcage update --pids-limit 5 c
    eventually has_status c stopped
    assert_equal "$(cat "$WORK/c.out")" 4
}

@test "every writable place is bounded, and a mask in gVisor's own /proc holds" {
    limit scratch 1MiB
    config '.linux.maskedPaths += ["/proc/cpuinfo"]'
    script 'for place in /tmp /dev /dev/shm; do head -c 600000 /dev/zero >$place/a; head -c 600000 /dev/zero >$place/b || echo full
        rm $place/a $place/b; done 2>/dev/null; wc -c </proc/cpuinfo; ls /dev'
    assert_equal "$(runcage run c | xargs)" "full full full 0 fd full null ptmx pts random shm stderr stdin stdout tty urandom zero"
}

@test "the CPU quota is in force by the time that create returns" {
    config '.linux.resources.cpu = {quota: 20000, period: 100000} | .linux.cgroupsPath = "/quota"'
    create c
    assert_equal "$(cat /sys/fs/cgroup/{quota/cpu.max,cpu/quota/cpu.cfs_quota_us} 2>/dev/null | cut -d' ' -f1)" 20000
}

@test "a change to a bind on the host is seen inside" {
    mkdir "$WORK/data"
    bind_mount "$WORK/data" /data
    args sleep 60
    start_detached c
    run -1 runcage exec c cat /data/file
    echo new >"$WORK/data/file"
    assert_equal "$(runcage exec c cat /data/file)" new
}

@test "the workload can neither signal nor read its pid 1" {
    run -0 runcage once -- sh -c 'kill -9 1; head -c 1 /proc/1/mem; [ /proc/1/fd/2 -ef /dev/null ] && echo alive'
    assert_equal "$(grep -ciE 'not permitted|permission denied' <<<"$output") ${lines[-1]}" "2 alive"
}

@test "root inside, with KILL and SETUID, cannot name the agent" {
    once_as_root() { runcage --profile agent-gvisor once -- "$@"; }
    run -0 once_as_root sh -c 'kill -9 1 2>/dev/null; kill -9 -1 2>/dev/null; echo $PPID; cat /proc/[0-9]*/comm; grep CapEff /proc/self/status'
    assert_equal "${lines[0]} ${lines[1]}" "0 runcage-reaper"
    assert_lacks "$output" runcage-agent
    (((0x${lines[-1]##*$'\t'} & 0xa0) == 0xa0))

    # A signal to the process group of pid 1 reaches only the child that tried to join it.
    run -0 once_as_root /usr/bin/python3 -c '
import os
if os.fork() == 0:
    os.setpgid(0, 0)
    try: os.setpgid(0, 1)
    finally: os.kill(0, 9)
print(os.wait()[1])'
    assert_equal "$output $(receipt .ending)" "9 exited"
}

@test "an exec as root cannot kill the reaper of once either" {
    runcage --profile agent-gvisor once -- sh -c 'echo up; exec sleep 60' >"$WORK/once.out" 3>&- &
    local once=$!
    eventually grep -q up "$WORK/once.out"
    run -1 runcage exec "$(runcage list -q)" sh -c 'kill -9 1'
    assert_contains "$output" "not permitted"
    kill "$once"
    wait "$once" || true
    assert_equal "$(receipt .exitCode)" 143
}

@test "if the agent dies, the ending says so and does not blame memory" {
    args sleep 60
    start_detached c
    runsc=$(pgrep -P "$(state_of c pid)")
    # The sandbox may be gone before runsc has its answer.
    run nsenter --target "$runsc" --mount --pid runsc --root=/dev/shm/state kill "$(jq -r .execution "$AUDIT")" KILL
    eventually grep -q '"end"' "$AUDIT"
    assert_equal "$(receipt '[.ending, .exitCode, .key, .capsHit, .reason]')" '["failed",137,"backend",[],"runsc or the agent inside it was killed"]'
    runcage delete c
    assert_nothing_left
}

@test "host sockets are used only where the profile or a pod needs them, and the receipt says so" {
    runcage run c
    assert_decision set gVisor network none backend
    annotate io.kubernetes.cri.container-type sandbox
    start_detached pause
    no_runsc_is_running
    reset_config
    join_namespace network "/proc/$(state_of pause pid)/ns/net"
    script 'echo ready; exec nc -ll -p 8080 -e echo hello'
    start_detached server
    script 'until nc 127.0.0.1 8080; do sleep 0.05; done 2>/dev/null'
    assert_equal "$(runcage run client </dev/null)" hello
    assert_decision set gVisor network host backend
}

@test "in host-socket mode, runsc has no privilege over the sealed namespace" {
    policy '{"default": {"network": {"listen": [8080]}}}'
    args sleep 60
    start_detached c
    assert_equal "$(readlink "/proc/$(sentry)/ns/net")" "$(readlink "/proc/$(state_of c pid)/ns/net")"
    run -0 nsenter --target "$(sentry)" --net nft list tables
    assert_contains "$output" runcage-
    run -1 nsenter --target "$(sentry)" --net --user nft flush ruleset
    assert_contains "$output" "Operation not permitted"
}

@test "with a unique identity, runsc runs under host IDs of the execution's own, in both network modes" {
    script 'touch /tmp/mine /workspace/mine && echo ready; exec sleep 60'
    for listen in '[]' '[8080]'; do
        policy "{\"default\": {\"identity\": \"unique\", \"network\": {\"listen\": $listen}}}"
        start_detached c
        eventually grep -q ready "$WORK/c.out"
        assert_equal "$(runcage exec c id -u)" 0
        uids+=("$(runsc_processes | xargs ps -o uid= -p | sort -n | head -n 1)")
        runcage delete --force c
    done
    ((uids[0] >= 1879048192 && uids[1] >= 1879048192 && uids[0] != uids[1]))
}

@test "what gVisor cannot do is refused by name" {
    "$PROBE" unix-listen "$WORK/engine.sock" 3>&-
    policy "{\"default\": {\"mounts\": {\"allow\": [\"$WORK\"]}}, \"plain\": {\"enforce\": false}}"
    bind_mount "$WORK/engine.sock" /engine.sock
    assert_refused "mount /engine.sock is a socket, a FIFO or a device"
    reset_config
    run -1 runcage --profile plain run c
    assert_contains "$output" "the gvisor back end needs a profile that enforces"
    args sleep 60
    start_detached first
    join_namespace pid "/proc/$(state_of first pid)/ns/pid"
    assert_refused "none can join a pid namespace (backend)"
}

@test "runsc's global flags choose gVisor, and can only tighten" {
    rm -r /etc/runcage
    args uname -r
    run -0 --separate-stderr runcage --platform ptrace --network host --host-uds all --net-raw --overlay2 none --oci-seccomp \
        --debug-log "$WORK/log/" run c
    assert_equal "$output $(grep -o "ignored runsc's flag [^:]*" <<<"$stderr" | cut -d' ' -f4 | xargs)" "4.4.0 --host-uds=all --net-raw=true"
    assert_decision ignored runsc flag --host-uds=all backend
    assert_decision set gVisor network none backend
    grep -rq 'HostUDS: none\|--host-uds=none' "$WORK/log"
    ln -s "$RUNCAGE" "$WORK/runsc"
    assert_equal "$("$WORK/runsc" run c)" 4.4.0
    policy '{"default": {"gvisor": {"platform": "ptrace"}, "network": {"listen": [8080]}}}'
    runcage --network sandbox run c
    assert_decision set gVisor network host backend
    runcage --network none run c
    assert_decision set gVisor network none backend
    runcage --network none once --allow example.com:80 -- true
    assert_decision set gVisor network none backend
    run -1 runcage --platform kvm run c
    assert_contains "$output" "--platform kvm is not its ptrace (gvisor.platform)"
}

@test "a line can be edited at a terminal, and Ctrl-C reaches the foreground job alone" {
    /usr/bin/python3 - <<'END'
import os, pty, select
pid, terminal = pty.fork()
if pid == 0: os.execvp("runcage", ["runcage", "once", "--", "sh", "-i"])
def expect(text, seen=b""):
    while text not in seen:
        assert select.select([terminal], [], [], 30)[0], (text, seen)
        seen += os.read(terminal, 4096)
expect(b"# ")
os.write(terminal, b"echo $((6*9")
expect(b"6*9")
os.write(terminal, b"\x7f7))\r")
expect(b"42")
os.write(terminal, b"sleep 100 & sh -c 'echo $((7*7)); exec sleep 100'\r")
expect(b"49")
os.write(terminal, b"\x03")
expect(b"# ")
os.write(terminal, b"kill -0 $! && exit $((5+4))\r")
assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 9
END
}

@test "init's root is the container's, and runsc lets go of what the host unmounts" {
    mkdir "$WORK/shared"
    mount --bind "$WORK/shared" "$WORK/shared"
    mount --make-shared "$WORK/shared"
    mkdir "$WORK/shared/volume"
    mount -t tmpfs made-up-volume "$WORK/shared/volume"
    script 'echo inside >/tmp/mark; echo ready; exec sleep 60'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    init=$(state_of c pid)
    assert_equal "$(nsenter --target "$init" --mount cat /tmp/mark)" inside
    run -1 nsenter --target "$init" --mount test -e "$WORK"
    grep -q made-up-volume "/proc/$(pgrep -P "$init")/mountinfo"
    umount "$WORK/shared/volume"
    for pid in $init $(runsc_processes); do run -1 grep made-up-volume "/proc/$pid/mountinfo"; done
}

@test "an exec whose terminal nobody reads holds up nothing else" {
    args sleep 60
    start_detached c
    mkfifo "$WORK/unread"
    exec 7<>"$WORK/unread"
    runcage exec -t c sh -c 'yes & sleep 1; kill -9 $!; touch /tmp/done' </dev/null >"$WORK/unread" 3>&- 7>&- &
    eventually runcage exec c test -e /tmp/done
    sleep 0.5
    assert_contains "$(runcage ps c)" "sleep 60"
    exec 7>&-
}

@test "one write that is larger than a pipe arrives whole, which unbuffered Python counts on" {
    assert_equal "$(runcage once -- python3 -c 'print("x" * 900000)' </dev/null | wc -c)" 900001
}

@test "the caller's own files keep their modes when they are standard input, output and error" {
    local own=("$WORK"/own.{in,out,err})
    (umask 077 && echo given >"${own[0]}" && touch "${own[@]}")
    runcage once -- cat <"${own[0]}" >>"${own[1]}" 2>>"${own[2]}"
    assert_equal "$(stat -c %a "${own[@]}" | xargs)" "600 600 600"
    args cat
    runcage run first <"${own[0]}" >>"${own[1]}" 2>>"${own[2]}"
    assert_equal "$(stat -c %a "${own[@]}" | xargs)" "600 600 600"
    args sleep 60
    start_detached c
    runcage exec c cat <"${own[0]}" >>"${own[1]}" 2>>"${own[2]}"
    assert_equal "$(stat -c %a "${own[@]}" | xargs)" "600 600 600"
    assert_equal "$(xargs <"${own[1]}")" "given given given"
}

@test "a lasting sandbox ends if its agent does not confirm a kill" {
    local id pid
    id=$(runcage --profile agent-gvisor sandbox create 3>&-)
    pid=$(runcage sandbox exec --detach "$id" -- sleep 300 </dev/null)
    kill -STOP "$(sentry)"
    runcage sandbox signal "$id" "$pid" KILL
    PATIENCE=60 eventually test ! -e "/run/runcage/$id"
    assert_equal "$(receipt '[.ending, .reason]')" '["failed","its agent did not confirm the kill of a command"]'
    assert_nothing_left
}
