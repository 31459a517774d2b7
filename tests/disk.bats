#!/usr/bin/env bats
# The scratch caps in their watched form: on an engine's layer and in volumes. No container writes more than 48 MiB.
# shellcheck disable=SC2016 # scripts are for the container's shell

load helpers
load disk

setup() {
    setup_bundle
    DISK=$(mktemp -d /tmp/disk.XXXXXX)
    mv rootfs "$WORK/image"
    make_layered_bundle "$DISK" "$WORK/image"
    config '.process.cwd = "/tmp"'
    limit scratch 16MiB
}

teardown() {
    teardown_bundle
    [[ -n ${DISK:-} ]] || return 0
    findmnt -rno TARGET | grep "^$DISK/\|^/var/lib/docker" | sort -r | xargs -r umount -l
    rm -rf "$DISK" /var/lib/docker
}

watcher_of() { pgrep -P "$(warden_of "$1")" -x runcage-disk; }
wake_ups() { awk '/ctxt_switches/ { sum += $2 } END { print sum }' "/proc/$1/status"; }
is_asleep() { local before && before=$(wake_ups "$1") && sleep 0.5 && [[ $(wake_ups "$1") == "$before" ]]; }
is_freezing() {
    jq -r '.cgroup[].path | . + "/freezer.state", . + "/cgroup.freeze"' "/run/runcage/$1/state.json" | xargs cat 2>/dev/null | grep -q 'FR\|^1'
}

@test "a writer is ended past limits.scratch, however it writes and wherever it keeps its files" {
    for kind in write fallocate mmap unlinked mapped queued; do
        args writer $kind 48
        run -137 runcage run "$kind"
        assert_equal "${lines[-1]}" "runcage: stopped: scratch limit of 16MiB reached (limits.scratch)"
        assert_equal "$(receipt '[.ending, .key, .capsHit, .enforcement.scratch, .enforcement.pids, .enforcement.wallTime]')" \
            '["scratch","limits.scratch",["scratch"],"watched","kernel","watched"]'
        # The last three kinds leave a file too, if they are killed between making it and unlinking it.
        rm -f rootfs/tmp/{"$kind",unlinked}.*
    done
    assert_nothing_left
}

@test "what a workload deletes, links or leaves sparse, and what others write, is not held against it" {
    script 'for i in 1 2 3 4 5 6 7 8; do dd if=/dev/zero of=a bs=1M count=10 2>/dev/null; ln a b; ln a c; truncate -s 15M hole
        sleep 0.06; rm a b c; done; echo done'
    head -c 100M /dev/zero >"$DISK/neighbour" 3>&- &
    run -0 runcage run churn
    wait $!
    assert_equal "$output $(receipt .capsHit)" "done []"
}

@test "a file on a socket's queue is charged at its size, whatever others write meanwhile" {
    script 'writer queued 8 & while :; do :; done'
    start_detached busy
    eventually grep -q written "$WORK/busy.out"
    for others in 1 2 3 4 5 6; do head -c 40M /dev/zero >"$DISK/$others" && sleep 0.06; done
    has_status busy running
}

@test "the copies that an overlay's index keeps count" {
    mkdir "$WORK/image/tmp"
    for i in 1 2 3 4; do touch "$WORK/image/tmp/a$i" && ln "$WORK/image/tmp/a$i" "$WORK/image/tmp/b$i"; done
    make_layered_bundle "$DISK/indexed" "$WORK/image" index=on
    limit scratch 16MiB
    [[ -d $DISK/indexed/snapshot/work/index ]] || skip "this file system cannot have an overlay's index"
    script 'for i in 1 2 3 4; do head -c 12m /dev/zero >>/tmp/a$i; rm /tmp/a$i; done; sleep 5'
    run -137 runcage run indexed
    assert_equal "$(receipt .ending)" scratch
}

@test "a workload is ended past limits.scratchFiles" {
    limit scratchFiles 100
    args writer files 300
    run -137 runcage run files
    assert_equal "$(receipt '[.ending, .key, .reason]')" '["scratch","limits.scratchFiles","scratch file limit of 100 reached"]'
}

@test "an idle container is not looked at, and an exec in it cannot preallocate or pass the cap" {
    args sleep 100
    start_detached idle
    # gVisor has timers of its own, so it is never quite idle.
    if on_native; then eventually is_asleep "$(watcher_of idle)"; fi
    run -1 runcage exec idle writer preallocate 8
    assert_contains "$output" "Operation not supported"
    run -137 runcage exec idle writer mmap 48
    eventually has_status idle stopped
    assert_equal "$(receipt .ending) $(jq -rs 'map(select(.event == "exec-end")) | last.ending' "$AUDIT")" "scratch scratch"
}

@test "a restart gives no new allowance, lets the workload clean up, and is refused far past the cap" {
    args writer write 24
    run -137 runcage run first
    script 'head -c 2m /dev/zero >more; sleep 20'
    run -137 runcage run second
    script 'sleep 0.2; rm write.* more'
    run -0 runcage run third
    assert_equal "$(receipt .capsHit)" "[]"

    fallocate -l 200M rootfs/tmp/large
    run -1 runcage run fourth
    assert_contains "$output" "already hold 200MiB, and limits.scratch is 16MiB: raise the limit"
    limit scratch 256MiB
    args true
    runcage run fifth
}

@test "only the growth of a named volume counts, once however often it is mounted, and across restarts" {
    local volume=/var/lib/docker/volumes/data/_data
    mkdir -p $volume
    head -c 20M /dev/zero >$volume/old
    bind_mount $volume /data
    bind_mount $volume /again
    if on_gvisor; then policy '{"agent": {"backend": "gvisor"}}'; fi
    script 'head -c 10m /dev/zero >/data/first; sleep 0.3'
    run -0 runcage-agent run first
    assert_equal "$(receipt .capsHit)" "[]"
    script 'head -c 10m /dev/zero >second; sleep 20'
    run -137 runcage-agent run second
    assert_equal "$(receipt .ending)" scratch

    python3 -c 'import os, sys
for name in os.listxattr(sys.argv[1]):
    if name.startswith("trusted.runcage."):
        os.setxattr(sys.argv[1], name, b"\x7f" * 16)' "$LAYER"
    run -1 runcage-agent run third
    assert_contains "$output" "out of range"
}

@test "where trusted attributes are refused, as without root, a named volume's first size still outlasts a restart" {
    local volume=/var/lib/docker/volumes/data/_data
    without_trusted() { strace -o "$WORK/calls" -e trace=setxattr -e inject=setxattr:error=EPERM:when=1 runcage-agent run "$1"; }
    mkdir -p $volume
    head -c 20M /dev/zero >$volume/old
    bind_mount $volume /data
    if on_gvisor; then policy '{"agent": {"backend": "gvisor"}}'; fi
    script 'head -c 10m /dev/zero >/data/first'
    run -0 without_trusted first
    assert_contains "$(grep '= 0$' "$WORK/calls")" user.overlay.runcage.
    script 'head -c 10m /dev/zero >second; sleep 20'
    run -137 without_trusted second
    assert_equal "$(receipt .ending)" scratch
}

@test "a volume with directories nested thousands deep can be used, and what lies in them counts" {
    local volume=/var/lib/docker/volumes/deep/_data
    mkdir -p $volume
    bind_mount $volume /data
    if on_gvisor; then policy '{"agent": {"backend": "gvisor"}}'; fi
    # Two branches that part far down, so that the count has to find its way back from one to the other.
    grow() {
        python3 -c 'import os, sys
for branch in "ab":
    os.chdir(sys.argv[1])
    for name in "d" * 100 + branch * 2100:
        os.makedirs(name, exist_ok=True)
        os.chdir(name)
    open("file", "ab").write(bytes(int(sys.argv[2]) << 20))' $volume "$1"
    }
    grow 0
    args true
    runcage-agent run first
    grow 10
    script 'head -c 2m /dev/zero >/data/more; sleep 20'
    run -137 runcage-agent run second
    assert_equal "$(receipt .reason)" "scratch limit of 16MiB reached"
}

@test "a workload within its cap is ended before it fills the host's disk" {
    mkdir "$DISK/small"
    mount -t tmpfs -o size=100M small "$DISK/small"
    make_layered_bundle "$DISK/small" "$WORK/image"
    # The floor is 5 MiB here.
    fallocate -l 95M "$DISK/small/others"
    script 'for i in 1 2 3 4; do head -c 1m /dev/zero >/tmp/$i; sleep 0.1; done; sleep 20'
    run -137 runcage run full
    assert_equal "$(receipt '[.ending, .reason]')" "[\"scratch\",\"it went on writing while the host's disk was nearly out of space\"]"
}

@test "a container that is frozen for a count shows as running, can be paused, and does not outlive its watcher" {
    # So that a count takes long enough to be caught at.
    mkdir rootfs/many
    (cd rootfs/many && seq 3000 | xargs touch)
    script 'while :; do head -c 8m /dev/zero >a; sleep 0.01; done'
    start_detached busy
    local watcher && watcher=$(watcher_of busy)
    until is_freezing busy; do
        kill -CONT "$watcher"
        sleep 0.01
        kill -STOP "$watcher"
    done
    has_status busy running
    kill -CONT "$watcher"
    runcage pause busy
    sleep 0.2
    has_status busy paused
    runcage resume busy
    kill -KILL "$watcher"
    eventually has_status busy stopped
    assert_equal "$(receipt .reason)" "scratch could not be measured: its watcher died"

    start_detached orphan
    watcher=$(watcher_of orphan)
    kill -KILL "$(warden_of orphan)"
    eventually is_gone "$watcher"
}
