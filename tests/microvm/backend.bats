#!/usr/bin/env bats
# What is particular to the microVM back end, and one pass over each thing that a user does with it.
# A start takes seconds, so a test makes the most of each.
# shellcheck disable=SC2016,SC2154

load ../helpers
load ../service/service

microvm() { policy "{\"default\": {\"microvm\": $1}}"; }
machine_process() { pgrep -P "$(state_of c pid)" "$1"; }
no_machine_is_running() { [[ -z $(pgrep -r R,S,D,T 'qemu-system|virtiofsd|runcage-bridge') ]]; }
status_of() { awk -v key="$2:" '$1 == key {print $2}' "/proc/$1/status"; }

teardown() {
    stop_server
    teardown_bundle
}

# guest_with SCRIPT: an image whose init is that script, with the link as its descriptor 3.
guest_with() {
    rm -rf "$WORK/image"
    mkdir -p "$WORK/image"/{bin,dev,proc,tree}
    cpio --quiet -id -D "$WORK/image" 'modules/always/*' <"$BUILD/libexec/runcage/microvm-initrd"
    cp /bin/busybox "$WORK/image/bin"
    printf '%s\n' '#!/bin/busybox sh' '/bin/busybox --install -s /bin; mount -t devtmpfs dev /dev; mount -t proc proc /proc' \
        'for module in /modules/always/*; do insmod $module; done' \
        'until [ -e /dev/vport0p1 ] && command exec 3<>/dev/vport0p1; do sleep 0.1; done 2>/dev/null' "$1" 'sleep 600' >"$WORK/image/init"
    chmod 755 "$WORK/image/init"
    (cd "$WORK/image" && find . | cpio --quiet -o -H newc) >"$WORK/initrd"
    chmod 644 "$WORK/initrd"
}

@test "the kernel inside is the guest's, and the receipt says which, and that it was emulated" {
    script 'uname -r; cat /proc/sys/kernel/random/boot_id; date +%s; cat; echo said >&2; exit 7'
    run -7 --separate-stderr runcage run c <<<typed
    assert_equal "$(receipt .versions.backend)" "QEMU $(qemu-system-x86_64 --version | awk '{print $4; exit}'), tcg, Linux ${lines[0]}"
    [[ ${lines[1]} != "$(cat /proc/sys/kernel/random/boot_id)" ]]
    ((lines[2] > $(date +%s) - 120 && lines[2] <= $(date +%s) + 1))
    assert_equal "${lines[3]} $stderr $(receipt '[.backend, .ending, .exitCode, .teardown]')" 'typed said ["microvm","exited",7,"clean"]'
    assert_decision set microVM accelerator tcg microvm.accel
    assert_nothing_left
    no_machine_is_running
}

@test "emulation runs only where the profile asks for it, and what cannot work is refused by name" {
    rm -r /etc/runcage
    run -1 runcage-microvm run c
    assert_contains "$output" 'this host has no /dev/kvm; emulation is no security boundary'
    microvm '{"kernel": "/no/such/kernel"}'
    assert_refused "/no/such/kernel: no such file or directory (microvm.kernel)"
    install -o 1000 /dev/null "$WORK/theirs"
    microvm "{\"initrd\": \"$WORK/theirs\"}"
    assert_refused "can be changed by others than root (microvm.initrd)"
    policy '{"default": {"limits": {"memory": "none"}}}'
    assert_refused "needs a limits.memory"
    policy '{}'
    annotate io.kubernetes.cri.container-type sandbox
    assert_refused "there are no pods and no shared namespaces"
}

# The node is the null device, so that no guest is run. QEMU's complaint is about the answer to its first ioctl.
@test "by default QEMU is told to use KVM, can open its node, and does not fall back" {
    rm -r /etc/runcage
    mknod -m 600 /dev/kvm c 1 3
    run -1 runcage-microvm run c
    rm /dev/kvm
    assert_contains "$output" "the microVM failed: kvm version too old"
    assert_decision set microVM accelerator kvm microvm.accel
    assert_nothing_left
}

@test "the machine's processes are jailed, and the verbs reach the guest" {
    mkdir "$WORK/data"
    bind_mount "$WORK/data" /data
    config '.mounts += [{destination: "/sys/fs/cgroup", type: "cgroup", source: "cgroup", options: ["ro"]}]'
    script 'trap "exit 3" TERM; echo ready; while sleep 0.1; do :; done'
    start_detached c
    init=$(state_of c pid)
    for name in qemu-system virtiofsd runcage-bridge; do
        pid=$(machine_process $name)
        assert_equal "$name $(status_of "$pid" Seccomp) $(status_of "$pid" NoNewPrivs)" "$name 2 1"
        assert_equal "$(cat "/proc/$pid/cgroup")" "$(cat "/proc/$init/cgroup")"
        [[ $(readlink "/proc/$pid/ns/net") != "$(readlink /proc/self/ns/net)" ]]
        [[ $name == qemu-system || $(readlink "/proc/$pid/ns/net") != "$(readlink "/proc/$init/ns/net")" ]]
        [[ $(readlink "/proc/$pid/ns/user") != "$(readlink /proc/self/ns/user)" ]]
        if [[ $name == virtiofsd ]]; then
            [[ -d /proc/$pid/root/data && ! -e /proc/$pid/root/tree ]]
        else
            assert_equal "$(status_of "$pid" Uid) $(status_of "$pid" CapBnd)" "65534 0000000000000000"
            assert_equal "$(cd "/proc/$pid/root" && echo * tree/* proc/*)" "dev lib lib64 proc tree usr tree/* proc/all proc/self proc/sys"
        fi
    done

    run -5 runcage exec c sh -c 'cat; touch /data/x; exit 5' <<<typed
    assert_equal "$(sort <<<"$output" | xargs)" "touch: /data/x: Read-only file system typed"
    # Several times, because the agent may hear of the terminal before or after the process has switched to it.
    for _ in {1..10}; do assert_equal "$(runcage exec -t c tty </dev/null)" /dev/pts/0; done
    head -c 3000000 /dev/urandom >"$WORK/bytes"
    runcage exec c cat <"$WORK/bytes" >"$WORK/echoed"
    cmp "$WORK/bytes" "$WORK/echoed"
    assert_contains "$(runcage ps c)" 'echo ready'
    runcage pause c
    has_status c paused
    runcage resume c
    runcage update --memory 64M --pids-limit 20 c
    assert_equal "$(runcage exec c cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/pids.max | xargs)" "67108864 20"
    join_namespace ipc "/proc/$init/ns/ipc"
    assert_refused "there are no pods and no shared namespaces"
    eventually grep -q ready "$WORK/c.out"
    runcage kill c TERM
    eventually has_status c stopped
    eventually grep -q '"end"' "$AUDIT"
    assert_equal "$(receipt '[.ending, .exitCode]')" '["exited",3]'
}

@test "further groups count, and a workload that exits is not kept by a reader who has stopped" {
    mkdir -m 755 "$WORK/data"
    install -d -m 770 -g 2000 "$WORK/data/shared"
    policy "{\"default\": {\"mounts\": {\"writable\": [\"$WORK/data\"]}}}"
    bind_mount "$WORK/data" /data
    config '.process.user = {uid: 1000, gid: 1000, additionalGids: [2000]}'
    script 'cd /data; echo made >shared/seen; touch other 2>/dev/null; head -c 200000 /dev/zero; exit 9'
    mkfifo "$WORK/out"
    exec {reader}<>"$WORK/out"
    runcage create c </dev/null >"$WORK/out" 2>"$WORK/err" 3>&-
    runcage start c
    eventually grep -q '"end"' "$AUDIT"
    assert_equal "$(receipt '[.ending, .exitCode, .usage.outputBytes]')" '["exited",9,200000]'
    assert_equal "$(head -c 200000 <&"$reader" | wc -c)" 200000
    assert_equal "$(cat "$WORK/data/shared/seen") $(stat -c %u "$WORK/data/shared/seen")" "made 1000"
    [[ ! -e $WORK/data/other ]]
}

@test "memory and pids are counted inside, and end a run as they do natively" {
    limit memory 32MiB
    limit pids 8
    script '(for i in $(seq 12); do sleep 60 & done) 2>/dev/null; killall sleep; head -c 200m /dev/zero | tail; echo survived'
    run -137 runcage run c
    assert_equal "${lines[-1]}" "runcage: stopped: memory limit of 32MiB reached (limits.memory)"
    assert_equal "$(receipt '[.ending, .capsHit]')" '["memory",["memory","pids"]]'
}

@test "a workload that stops every exec still gets its signals" {
    script 'trap "exit 3" TERM; echo ready; while :; do kill -STOP -1 2>/dev/null; done'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    runcage exec c sleep 600 </dev/null &>/dev/null 3>&- &
    eventually bash -c '(($(runcage ps --format json c | jq length) > 4))'
    sleep 1
    runcage kill c TERM
    eventually grep -q '"end"' "$AUDIT"
    assert_equal "$(receipt '[.ending, .exitCode]')" '["exited",3]'
}

@test "a machine that loses a process ends as failed, and one that loses its warden ends too" {
    args sleep 600
    start_detached c
    kill -9 "$(machine_process virtiofsd)"
    eventually grep -q "^runcage: stopped: the microVM's virtiofsd was ended by signal 9 (backend)$" "$WORK/c.err"
    assert_equal "$(receipt '[.ending, .exitCode, .key, .teardown]')" '["failed",137,"backend","clean"]'
    runcage delete c
    start_detached c
    kill -9 "$(warden_of c)"
    eventually no_machine_is_running
    runcage delete c
    assert_equal "$(receipt .ending)" lost
    assert_nothing_left
}

@test "a guest that does not boot in time is an error that says so" {
    microvm '{"bootTime": "50ms"}'
    run -1 runcage run c
    assert_equal "$output" "runcage: unable to start container process: the microVM did not boot within 50ms (microvm.bootTime)"
    assert_nothing_left
    no_machine_is_running
}

@test "a guest that is not ours cannot write what is read-only, read what is masked, or be heard" {
    mkdir "$WORK/data" "$WORK/notes"
    echo made-up-secret >"$WORK/data/.env"
    bind_mount "$WORK/data" /data
    bind_mount "$WORK/notes" /notes
    guest_with 'mount -t virtiofs tree /tree; cd /tree
        { touch data/x x; mknod notes/null c 1 3; cat data/.env; dd if=/dev/zero of=tmp/big bs=4k count=512 2>&1 | head -n 1; ls proc sys; } >notes/said 2>&1
        printf "\377\377\377\377 and more" >&3'
    policy "$(jq -n --arg work "$WORK" '{default: {microvm: {initrd: "\($work)/initrd"}, limits: {scratch: "1MiB"},
        mounts: {writable: ["\($work)/notes"]}}}')"
    run -1 runcage run c
    assert_contains "$output" "the microVM failed: the guest sent a frame that is too long"
    assert_equal "$(sed 's/.*: //' "$WORK/notes/said" | xargs)" \
        "Read-only file system Read-only file system Operation not permitted No space left on device proc: sys:"
    assert_equal "$(ls -A "$WORK/data")" .env
}

@test "an image of an earlier release is refused, with the way to make it again" {
    guest_with 'printf "\7\0\25\0\0\0\0\0runcage 0.1.0, link 1" >&3'
    microvm "{\"initrd\": \"$WORK/initrd\"}"
    run -1 runcage run c
    assert_contains "$output" "its image was made for another release of runcage: make it again"
    assert_nothing_left
}

@test "once takes inputs and secrets, and hands over artifacts" {
    echo made-up-token >"$WORK/token"
    echo 1,2 >"$WORK/sales.csv"
    policy "{\"default\": {\"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"file\"}}}}"
    run -0 runcage once --input "$WORK/sales.csv" --artifacts "$WORK/out" -- sh -c 'cat /input/sales.csv >/output/copy; wc -c </run/secrets/TOKEN'
    assert_equal "${lines[0]} $(cat "$WORK/out/copy") $(receipt '.artifacts[0].path')" "14 1,2 copy"
}

@test "a warm sandbox takes its files and lower limits when it is claimed" {
    serve
    execute_warm 'cat /input/a; head -c 200m /dev/zero | tail' '{files: {a: {text: "supplied"}}, limits: {memory: "32MiB"}}'
    assert_equal "$(body '[.stdout, .ending, .reason]')" '["supplied","memory","memory limit of 32MiB reached"]'
}

@test "podman gets the true exit status" {
    podman() { command podman --runtime "$RUNCAGE" --cgroup-manager cgroupfs --events-backend file "$@" 3>&-; }
    tar -C rootfs -c . | podman import --quiet - localhost/microvm
    run -42 podman run --rm --log-driver k8s-file localhost/microvm sh -c 'uname -r; exit 42'
    assert_equal "$(receipt .versions.backend | sed 's/.*Linux //')" "$output"
}
