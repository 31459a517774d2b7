#!/usr/bin/env bats
# A lasting sandbox's layer on disk, its users, and its scratch caps. Every writer here stops by itself at 64 MiB or 40,000 files.
# shellcheck disable=SC2016 # the scripts are for the sandbox's shell

load helpers
load sandbox

LAYERS=/var/lib/runcage/layers

setup_file() { share_sandbox --limit scratch=8MiB --limit scratchFiles=500; }
setup() { use_shared_sandbox; }
teardown_file() { teardown_sandboxes; }

teardown() {
    ID=$SHARED_ID
    runcage sandbox list -q | grep -vx "$ID" | xargs -r runcage sandbox destroy
    ! mountpoint -q $LAYERS || umount -l $LAYERS
    inside_sh 'rm -rf /workspace/*'
}

as_user() { runcage sandbox exec --user user "$ID" -- "$@" </dev/null; }
layer() { jq -r .layer "/run/runcage/$ID/state.json"; }
upper() { echo "$(layer)/upper"; }
last_exec() { jq -rcs "map(select(.event == \"exec-end\")) | last | $1" "$AUDIT"; }
is_running() { inside pgrep -f "^$1" >/dev/null; }
has_stopped() { ! is_running "$1"; }
can_write() { inside_sh 'echo some >probe && rm probe' 2>/dev/null; }
cannot_write() { ! can_write; }

# The CPU alarm needs the v2 tree or a perf_event hierarchy, so those are hidden where the host can do without them.
new_sandbox_without_alarm() {
    ID=$(unshare -m sh -c 'umount /sys/fs/cgroup/unified /sys/fs/cgroup/perf_event 2>/dev/null; exec runcage sandbox create --limit scratch=8MiB' 3>&-)
}

# bats test_tags=native
@test "the watcher of a sandbox with no process sleeps even without a CPU alarm, and wakes for the next command" {
    new_sandbox_without_alarm
    watcher=$(pgrep -P "$(warden_of "$ID")" -x runcage-disk)
    is_asleep() { [[ $(grep ctxt "/proc/$watcher/status") == "$(sleep 0.2 && grep ctxt "/proc/$watcher/status")" ]]; }
    inside true
    eventually is_asleep

    # Only a watcher that is awake can stop this writer, since no command ends meanwhile.
    run ! inside_sh 'head -c 16M /dev/zero >big; for i in $(seq 400); do echo more >>big || exit; sleep 0.05; done'
    assert_contains "$output" limits.scratch
}

@test "a copy that cannot fit names the flag of create that would allow it" {
    truncate -s 9M "$BATS_TEST_TMPDIR/big"
    run -1 runcage sandbox cp "$BATS_TEST_TMPDIR/big" "$ID:"
    assert_contains "$output" "create the sandbox with --limit scratch=9MiB"
}

@test "all writes go to one directory that only root can reach, with the sandbox's own IDs" {
    printf '6.3\n%s\n' "$(uname -r)" | sort -CV || skip "this kernel cannot ID-map a tmpfs, which the base and the layer are on here"
    inside_sh 'echo kept | tee /workspace/a /tmp/a /root/a /etc/a /usr/bin/a >/dev/null && chown 12:34 /tmp/a'
    assert_equal "$(cd "$(upper)" && cat workspace/a tmp/a root/a etc/a usr/bin/a | uniq -c | xargs)" "5 kept"
    assert_equal "$(cd "$(upper)" && stat -c %u:%g tmp/a usr/bin/a home/user | xargs)" "12:34 0:0 1000:1000"
    [[ $(layer) == $LAYERS/v1/* && ! -e /usr/bin/a ]]
    run ! setpriv --reuid 65534 ls $LAYERS/v1
    run ! runcage once --mount "$(upper)/tmp" -- true
    assert_contains "$output" "runcage's own"
}

@test "user and root both have a login shell and a home, and share /workspace and /tmp" {
    run -0 as_user bash -l -c 'touch ~/a /workspace/users /tmp/users && echo "$(id -u) $(id -gn) $HOME $(command -v env)"'
    assert_equal "$output" "1000 user /home/user /usr/bin/env"
    run -0 inside bash -l -c 'touch ~/b /workspace/roots /tmp/roots && rm /workspace/users && echo "$(id -un) $HOME $(command -v env)"'
    assert_equal "$output" "root /root /usr/bin/env"
    as_user rm -f /workspace/roots
    run ! as_user touch /root/b
}

@test "a rootfs gets the users that it lacks and is not written, and its layer goes with the sandbox however deep it is" {
    make_rootfs base
    rm -r base/home base/root
    printf 'taken:x:1000:1000::/:/bin/sh' >base/etc/passwd
    new_sandbox --rootfs base
    assert_equal "$(as_user sh -l -c 'touch ~/a && id -u && id -un && stat -c %U ~' | xargs)" "1001 user user"
    assert_equal "$(inside_sh 'id -un; id -gn; id -u taken' | xargs)" "root root 1000"
    assert_equal "$(ls base/etc)" passwd

    local layer
    layer=$(layer)
    mkdir outside && touch outside/kept
    inside_sh 'd=$(printf "dddddddd/%.0s" $(seq 300)); mkdir -p a/$d b/$d c/$d && mv b a/$d && mv a c/$d && mkfifo fifo && ln -s "'"$WORK"'/outside" link && chmod 0 c'
    runcage sandbox destroy "$ID"
    [[ ! -e $layer && -e outside/kept ]]
}

# bats test_tags=native
@test "gc removes a layer that the state store has lost, and leaves one in use" {
    mkdir -p $LAYERS/v1/lost/upper/directory $LAYERS/v2/later
    run -0 runcage --root "$WORK/empty" gc
    assert_equal "$output" "removed $LAYERS/v1/lost"
    [[ -d $(upper) ]]
    rmdir $LAYERS/v2/later
}

# bats test_tags=native
@test "a file system that cannot be an upper layer is named, and nothing is left on it" {
    mkdir /etc/on-an-overlay
    mount --bind /etc/on-an-overlay $LAYERS
    run ! runcage sandbox create
    assert_contains "$output" "$LAYERS/v1 cannot hold an overlay's upper layer"
    assert_equal "$(ls $LAYERS/v1)" ""
}

@test "a command that passes the cap ends alone, nothing grows until something is deleted, and then all is as before" {
    mkdir -p "$WORK/in" && echo sent >"$WORK/in/file"
    inside_sh 'echo kept >kept'
    runcage sandbox exec --detach --user user "$ID" -- python3 -c 'import os, time
while not os.path.exists("go"): time.sleep(0.02)
print("late", file=open("late", "w"), flush=True)'
    run -137 inside_sh 'head -c 5M /dev/zero >big1; head -c 64M /dev/zero >big2'
    assert_contains "$output" "scratch limit of 8MiB reached (limits.scratch)"
    assert_equal "$(last_exec '[.ending, .key]')" '["scratch","limits.scratch"]'
    assert_equal "$(inside cat kept)" kept

    run -137 inside_sh 'echo more >>kept'
    assert_contains "$output" "(limits.scratch)"
    run ! runcage sandbox cp "$WORK/in/file" "$ID:/workspace/sent"
    assert_contains "$output" "no space left in the sandbox"
    assert_equal "$(cat "$(upper)/workspace/kept")" kept
    is_running python3

    inside_sh 'rm big*'
    inside_sh 'echo more >>kept'
    runcage sandbox cp "$WORK/in/file" "$ID:/workspace/sent"
    eventually inside_sh '! grep -q "^Max file size  *0 " /proc/$(pgrep python3)/limits'
    inside touch go
    eventually grep -q late "$(upper)/workspace/late"
}

@test "a background writer that ignores errors is killed, and what was started beside it lives on" {
    inside_sh 'sleep 600 >/dev/null 2>&1 &
        (trap "" XFSZ; until [ -e go ]; do sleep 0.02; done; exec bash -c "for i in {1..64}; do head -c 1M /dev/zero; done
            while :; do touch big; sleep 0.02; done" writer >big) >/dev/null 2>&1 &'
    inside touch go
    eventually cannot_write
    eventually has_stopped 'bash -c for i'
    inside pkill -f '^sleep 600'
}

@test "a command that makes too many files ends alone, and they can be deleted" {
    runcage sandbox exec --detach "$ID" -- sleep 601
    run -137 inside python3 -c 'import os
for i in range(40000):
    os.mkdir(str(i))
    for _ in range(5 * (i > 1000)): os.rmdir(str(i)), os.mkdir(str(i))'
    assert_contains "$output" "scratch file limit of 500 reached (limits.scratchFiles)"
    cannot_write
    inside pkill -f '^sleep 601'
    inside find . -mindepth 1 -delete
    can_write
}

@test "a sandbox stops growing before the host's disk is full, and goes on once that has room" {
    mount -t tmpfs -o size=200m,mode=700 small $LAYERS
    fallocate -l 191M $LAYERS/other
    new_sandbox
    for _ in 1 2 3 4; do inside_sh 'head -c 1M /dev/zero >>some' || break; done
    run ! inside_sh 'echo more >>some'
    assert_contains "$output" "the host's disk is nearly full"
    rm $LAYERS/other
    can_write
}
