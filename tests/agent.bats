#!/usr/bin/env bats
# The agent on the host's own kernel, where it builds a native sandbox. tests/tools/agent_client.c plays the host.
# shellcheck disable=SC2016,SC2154

load helpers

# agent FIRST [STEP...]
agent() { "$BUILD/tools/agent_client" "$BUILD/libexec/runcage/runcage-agent" /agent-test "$@" </dev/null 3>&-; }
assert_cgroup_is_gone() { assert_equal "$(find /sys/fs/cgroup -maxdepth 2 -name agent-test)" ""; }

@test "the agent runs processes side by side in one native sandbox, and reports how each ended" {
    run -0 agent 'trap "exit 3" TERM; sh -c "echo \$\$ >/run/ready; exec sleep 600" & wait' \
        'until [ -s /run/ready ]; do sleep 0.01; done; kill -0 $(cat /run/ready) && echo together; exit 139' \
        'kill -SEGV $$' \
        'signal 15'
    assert_equal "$(xargs <<<"$output")" "together exited 139 signaled 139 exited 3"
    assert_cgroup_is_gone
}

@test "the agent is outside its native sandbox's pid namespace and cgroup, and lists what is inside" {
    run -0 agent 'exec sleep 600' 'echo $PPID; grep -q "pids:/agent-test\|^0::/agent-test" /proc/self/cgroup' ps 'kill -9 -1'
    assert_equal "${lines[0]}, ${lines[1]}, ${lines[-1]}" "0, exited 0, signaled 137"
    assert_contains "$output" "sleep 600"
    assert_lacks "$output" runcage-agent
    assert_cgroup_is_gone
}

@test "the agent gives a native process a terminal, and outlives a process that cannot start" {
    run -0 agent 'exec sleep 600' 'terminal read -r line; echo "$line at $(tty)"; exit 4' 'rm /bin/sh' true 'signal 15'
    assert_equal "${lines[*]:0:4} ${lines[5]}" "typed typed at /dev/pts/0 exited 4 exited 0 signaled 143"
    assert_contains "${lines[4]}" 'failed: exec: "sh": executable file not found'
    assert_cgroup_is_gone
}

@test "the end of a terminal's input hangs it up" {
    run -0 agent 'exec sleep 600' 'hang-up echo ready; exec sleep 600' 'signal 15'
    assert_equal "${lines[*]}" "signaled 129 signaled 143"
}
