#!/usr/bin/env bats
# The runtime is killed at moments spread over a whole run. CRASH_ROUNDS and CRASH_SEED choose other ones.
# shellcheck disable=SC2016

load helpers

# kill_at_random COMMAND...: its process group, at some moment within the time that it took unharmed.
kill_at_random() {
    /usr/bin/python3 - "${CRASH_ROUNDS:-$(by_backend 30 8)}" "${CRASH_SEED:-1}" "$@" 3>&- <<'END'
import os, random, signal, subprocess, sys, time
rounds, command = int(sys.argv[1]), sys.argv[3:]
random.seed(sys.argv[2])
def start():
    return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
for _ in range(2):
    began = time.monotonic()
    assert start().wait() == 0
whole, killed = time.monotonic() - began, 0
for _ in range(rounds):
    victim = start()
    time.sleep(random.random() * whole)
    os.killpg(victim.pid, signal.SIGKILL)
    killed += victim.wait() != 0
    subprocess.run(["runcage", "delete", "--force", "c"], check=True)
    subprocess.run(["runcage", "gc"], check=True, stdout=subprocess.DEVNULL)
assert killed > 0
END
}

nothing_is_running() { [[ -z $(for name in ^runcage ^runsc '^exe$'; do pgrep -r R,S,D,T "$name"; done) ]]; }

assert_each_start_has_one_receipt() {
    assert_equal "$(jq -cs 'group_by(.execution) | map(map(.event)) | map(select(index("start") and (indices("end") | length) != 1))' "$AUDIT")" "[]"
    runcage audit verify
}

@test "a run that is killed leaves nothing in a namespace that outlives it, once it is deleted" {
    ip netns add pod
    join_namespace network /run/netns/pod
    policy '{"default": {"network": {"allow": ["web.test:80"]}}}'
    script 'nslookup -type=a other.test 127.0.0.1; true'
    kill_at_random runcage run c
    eventually nothing_is_running
    assert_nothing_left
    assert_equal "$(ip netns exec pod nft list tables)$(ip -4 -n pod route show table all | grep default)" ""
    assert_each_start_has_one_receipt
}

@test "a once that is killed leaves nothing after gc" {
    kill_at_random runcage once -- true
    mkdir /run/runcage/once-4194304-1
    runcage gc
    eventually nothing_is_running
    assert_nothing_left
    assert_each_start_has_one_receipt
}

@test "a receipt that is in the log is not written again, though the state store never heard of it" {
    args sleep 60
    start_detached c
    cp /run/runcage/c/state.json "$WORK/before"
    warden=$(warden_of c)
    runcage kill c KILL
    eventually is_gone "$warden"
    cp "$WORK/before" /run/runcage/c/state.json
    runcage delete --force c
    assert_equal "$(events) $(receipt .ending)" "start end killed"
}
