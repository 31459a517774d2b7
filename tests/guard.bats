#!/usr/bin/env bats
# No test can touch the machine. The machine here is a decoy within the test host, so a guard that fails does no harm.
# shellcheck disable=SC2016,SC2154

load helpers

GUARD=$PROJECT/tests/guard.sh
REFUSAL="Run this through tests/"

# Prints all that a test might change. A bats file's own temporary files are elsewhere.
survey() {
    find /etc/runcage /run /var/log "$WORK" -printf '%p %s %T@\n'
    cat /proc/self/mountinfo
}

# on_decoy COMMAND...: on a machine that has a policy, a log, a network namespace and a mount to lose, and
# with the variables of someone who has just run tests. Its status is 99 if anything was changed.
on_decoy() {
    policy '{}'
    env -i PATH="${PATH#*"$BATS_LIBEXEC":}" TMPDIR="$BATS_TEST_TMPDIR" WORK="$WORK" RUNCAGE_TEST_HOST=1 \
        unshare --mount --net --pid --fork --kill-child --mount-proc bash -ec "$(declare -f survey)"'
        for folder in /run /var/log "$WORK/bundle/rootfs"; do mount -t tmpfs decoy "$folder"; done
        install -D /dev/null /var/log/runcage/audit.jsonl
        ip netns add decoy
        before=$(survey) status=0
        timeout 100 "$@" </dev/null || status=$?
        diff <(echo "$before") <(survey) || exit 99
        exit $status' - "$@" 3>&-
}

@test "the decoy shows a change" {
    run -0 on_decoy true
    run -99 on_decoy rm /var/log/runcage/audit.jsonl
    run -99 on_decoy umount "$WORK/bundle/rootfs"
}

# bats test_tags=bulk
@test "every bats file refuses to run outside the test host, and runs no teardown" {
    mapfile -t files < <(find "$PROJECT/tests" -name '*.bats')
    ((${#files[@]} > 1))
    for file in "${files[@]}"; do
        run -1 on_decoy bats --tap "$file"
        assert_contains "$output" "$REFUSAL"
        assert_lacks $'\n'"$output" $'\nok '
    done
}

@test "the other drivers refuse too" {
    cd "$PROJECT/tests"
    for driver in crash/{faults,kills}.py bench/{serve,start_up}.py; do
        run -1 on_decoy /usr/bin/python3 -B "$driver"
        assert_contains "$output" "$REFUSAL"
    done
    for driver in guest/suite.sh "busybox sh guest/init.sh" "./sanitized.sh --inside" "./sanitized.sh --canaries"; do
        # shellcheck disable=SC2086 # it is a list of words
        run -1 on_decoy $driver
        assert_contains "$output" "$REFUSAL"
    done
    for option in --inside --join; do run -2 on_decoy ./host.sh $option "" true; done
}

@test "every benchmark asks for a test host before it does anything" {
    mkdir tests
    cp -r "$PROJECT"/tests/{bench,upgrade} "$GUARD" tests/
    echo 'microvm:' >Makefile
    install /bin/true tests/peers.sh
    install <(printf '#!/bin/sh\nexit 42\n') tests/host.sh
    for benchmark in tests/bench/*.sh; do run -42 on_decoy "$benchmark"; done
}

@test "the guard passes only where the namespaces and the file systems are all the test host's" {
    "$GUARD"
    for namespace in --net --ipc --uts "--pid --fork --mount-proc"; do
        # shellcheck disable=SC2086 # it is a list of words
        run -1 unshare $namespace "$GUARD"
    done
    run -1 unshare --mount bash -c 'mount -t tmpfs other /var && "$0"' "$GUARD"
    # The evidence counts for nothing on another /run, even if it is true.
    run -1 unshare --mount bash -c 'mount -t tmpfs other /run && "$0" --describe >/run/test-host && "$0"' "$GUARD"
    assert_contains "$output" "$REFUSAL"
}

@test "a teardown after a failed setup does not remove what the caller's WORK names" {
    mkdir "$WORK/precious"
    printf '%s\n' "load '$PROJECT/tests/helpers'" 'setup() { false; }' '@test "never" { :; }' >failing.bats
    run -1 env -i PATH="${PATH#*"$BATS_LIBEXEC":}" TMPDIR="$BATS_TEST_TMPDIR" WORK="$WORK/precious" bats --tap failing.bats 3>&-
    assert_contains "$output" "not ok 1 never"
    [[ -d $WORK/precious ]]
}

@test "the machine's files are read-only in the test host" {
    for folder in / /usr /home "$PROJECT/tests"; do [[ $(findmnt -no VFS-OPTIONS --target "$folder" | tail -n 1) == ro* ]]; done
    [[ -w $BUILD ]]
}

# Elsewhere the test host would refuse the write even if runcage did not.
@test "once cannot write to a /usr that its caller can write to" {
    mkdir "$WORK"/{upper,overlay}
    run -1 unshare --mount bash -ec 'mount -t overlay -o "lowerdir=/usr,upperdir=$0/upper,workdir=$0/overlay" usr /usr
        touch /usr/by-caller
        runcage once -- touch /usr/by-workload </dev/null' "$WORK"
    assert_contains "$output" "Read-only file system"
    assert_equal "$(ls "$WORK/upper")" by-caller
}

@test "a test host whose set-up fails half way runs nothing" {
    if is_cgroup_v2; then skip "in cgroup v2 a test host needs a cgroup that holds no other process"; fi
    install -D /bin/false "$WORK/bin/mknod"
    cgroups=$(find /sys/fs/cgroup -type d)
    cd /
    run -0 "$PROJECT/tests/host.sh" echo ran
    assert_equal "$output" ran
    PATH=$WORK/bin:$PATH run -1 "$PROJECT/tests/host.sh" echo ran
    assert_equal "$output" ""
    assert_equal "$(find /sys/fs/cgroup -type d)" "$cgroups"
}
