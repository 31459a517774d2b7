#!/usr/bin/env bats
# A microVM's traffic goes through the same gateway.
# shellcheck disable=SC2016,SC2154

load ../helpers
load ../egress

setup_file() { start_mocks; }
teardown_file() { stop_mocks; }

@test "an allowed name is reached with its credential, and no other name or address is" {
    network_policy '{allow: ["api.test:443"]}' "$(grant_key '["api.test:443"]')"
    run -0 in_shell "echo \$API_KEY; curl -so /dev/null https://api.test/; echo \$?; curl -s other.test; echo \$?; curl -s $SERVER || echo shut"
    assert_equal "$(xargs <<<"$output")" "runcage-placeholder 0 6 shut"
    assert_contains "$(requests_seen)" "Bearer $KEY"
    assert_equal "$(names_asked)" api.test
    assert_contains "$(destinations)" "api.test:443 allowed x1"
    assert_contains "$(destinations)" "$SERVER:80 denied x1"
}

@test "what is still in the guest's sockets when the workload ends is delivered" {
    allow web.test:9
    sandboxed -- /usr/bin/python3 /input/mocks/upload.py web.test 9 'take\n' >"$WORK/sent" 3>&- &
    eventually test -s "$WORK/sent"
    sleep 3
    touch "$MOCKS/go"
    wait $!
    eventually grep -qx "took $(cat "$WORK/sent") end" "$MOCKS/seen"
}

@test "a port of network.listen is reached from outside, and no other is" {
    ip netns add pod
    ip link add outer type veth peer name inner netns pod
    ip address add 10.78.0.1/24 dev outer
    ip link set outer up
    ip -n pod address add 10.78.0.2/24 dev inner
    ip -n pod link set inner up
    join_namespace network /run/netns/pod
    policy '{"default": {"network": {"listen": [80]}, "capabilities": ["NET_BIND_SERVICE"]}}'
    script 'echo served >/tmp/index.html; httpd -h /tmp -p 81; httpd -h /tmp -p 80; wget -qO- 127.0.0.1:81; exec sleep 600'
    start_detached c
    eventually grep -q served "$WORK/c.out"
    assert_equal "$(curl -s 10.78.0.2)" served
    run ! curl -s --connect-timeout 1 10.78.0.2:81
}
