#!/usr/bin/env bats
# A seeded sample of the kills and faults that docs/recovery.md describes. CRASH_SEED chooses another,
# CRASH_ROUNDS its size, and CRASH_SWEEP=1 every step and fault. CRASH_SCENE and CRASH_CALL are patterns that narrow it.

load ../helpers

# rounds SCRIPT [MODE] COUNT
rounds() {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/$1" "${@:2:$#-2}" "${CRASH_SEED:-1}" "${*: -1}" >"$WORK/summary" 3>&-
    sed 's/^/# /' "$WORK/summary" >&3
}

sample() { echo "${CRASH_ROUNDS:-$(by_backend "$1" 8 2)}"; }
sample_or_all() { if [[ -n ${CRASH_SWEEP:-} ]]; then echo all; else sample "$1"; fi; }

@test "whichever process is killed at whatever moment, nothing is left and each start has one receipt" {
    rounds kills.py moments "$(sample 80)"
}

@test "whichever process is killed at whatever step, nothing is left and each start has one receipt" {
    rounds kills.py steps "$(sample_or_all 60)"
}

@test "an entry process that is killed just after its fork holds nothing up" {
    CRASH_SCENE='^(run|exec) .default' CRASH_CALL='^(write|sendmsg) .* 0\.1$' rounds kills.py steps all
}

# bats test_tags=native
@test "whichever call or allocation fails, the workload does not run or is wholly confined, and nothing is left" {
    cc -shared -fPIC -O1 -o "$WORK/allocations.so" "$BATS_TEST_DIRNAME/allocations.c"
    mkdir -p "$WORK"/{data,holder,home/.config/gh,kubernetes.io~secret/token,engine} /var/lib/docker
    touch "$WORK"/{data/.env,holder/socket}
    mount --bind /var/lib/docker "$WORK/engine"
    ip netns add stranger
    ip netns exec stranger sleep infinity 3>&- &
    echo $! >"$WORK/stranger"
    eventually test "/proc/$!/ns/net" -ef /run/netns/stranger
    rounds faults.py "$(sample_or_all 80)"
}

teardown() {
    [[ ! -e $WORK/stranger ]] || kill "$(cat "$WORK/stranger")"
    teardown_bundle
}
