#!/usr/bin/env bats
# The seal. The far end of each veth is in a namespace that the test made, with no route out, and its
# receive counter is the witness.
# shellcheck disable=SC2016,SC2034,SC2094

load helpers

setup() {
    setup_bundle
    ip netns add outside
    cat >"$WORK/plug" <<'END'
#!/bin/sh -e
# plug NAMESPACE-PATH
nsenter --net="$1" ip link add eth0 type veth peer name far netns outside
ip -n outside address add 192.0.2.1/24 dev far
ip -n outside address add 2001:db8::1/64 dev far nodad
ip -n outside link set far up
nsenter --net="$1" ip -batch - <<COMMANDS
address add 192.0.2.2/24 dev eth0
address add 2001:db8::2/64 dev eth0 nodad
link set eth0 up
link set lo up
COMMANDS
END
    chmod +x "$WORK/plug"
    ip netns exec outside "$PROBE" listen :: 8080
    script 'until ip address | grep -q 2001:db8::2 && ip link show eth0 | grep -q LOWER_UP; do sleep 0.02; done
        probe tcp 192.0.2.1 8080; probe udp 192.0.2.1 53; probe udp 192.0.2.255 53; probe tcp 2001:db8::1 8080; probe udp 2001:db8::1 53; :'
}

teardown() {
    ip netns pids outside | xargs -r kill
    teardown_bundle
}

packets_seen() { ip netns exec outside cat /sys/class/net/far/statistics/rx_packets; }
plug_into() { "$WORK/plug" "/proc/$(state_of "$1" pid)/ns/net"; }

# Each way to get an interface, with $RUNTIME. Leaves the number of packets that left in $leaked.
plugged_before_create() {
    ip netns add engine
    ip netns exec engine sysctl -qw net.ipv6.conf.default.{accept_dad,router_solicitations}=0
    "$WORK/plug" /run/netns/engine
    join_namespace network /run/netns/engine
    create c
    # What the kernel itself sent before there was a container does not count.
    finish "$(packets_seen)"
    ip netns delete engine
}

plugged_in_hook() {
    hook prestart "$WORK/plug /proc/\$(jq .pid)/ns/net"
    hook prestart "ln -s /proc/\$(jq .pid)/ns/net $WORK/link && touch $WORK/held && mount --bind $WORK/link $WORK/held"
    create c
    finish 0
}

plugged_before_start() {
    create c
    hold c
    plug_into c
    finish 0
}

plugged_after_start() {
    start_detached c
    hold c
    plug_into c
    eventually has_status c stopped
    leaked=$(packets_seen)
}

# Keeps the namespace, and so the veth and its counter, after the container ends.
hold() {
    touch "$WORK/held"
    mount --bind "/proc/$(state_of "$1" pid)/ns/net" "$WORK/held"
}

finish() {
    runcage start c
    eventually has_status c stopped
    leaked=$(($(packets_seen) - $1))
}

assert_sealed_only_by_enforcement() {
    cp config.json "$WORK/config"
    RUNTIME=runcage $1
    assert_equal "$leaked" 0
    assert_equal "$(xargs <"$WORK/c.out")" "ECONNREFUSED EPERM EACCES ECONNREFUSED EPERM"

    runcage delete c
    ip -n outside link delete far 2>/dev/null || true
    if [[ -e $WORK/held ]]; then umount "$WORK/held" && rm -f "$WORK"/{held,link}; fi
    cp "$WORK/config" config.json
    RUNTIME=runcage-trusted $1
    ((leaked > 0))
    assert_equal "$(xargs <"$WORK/c.out")" "ok ok EACCES ok ok"
}

@test "no packet leaves through a veth added before create" {
    assert_sealed_only_by_enforcement plugged_before_create
}

@test "no packet leaves through a veth added in a hook" {
    assert_sealed_only_by_enforcement plugged_in_hook
}

@test "no packet leaves through a veth added between create and start" {
    assert_sealed_only_by_enforcement plugged_before_start
}

# bats test_tags=guest
@test "no packet leaves through a veth added after start" {
    assert_sealed_only_by_enforcement plugged_after_start
}

@test "nothing gets in, and nothing answers" {
    script 'probe listen :: 8080; echo ready; sleep 30'
    for RUNTIME in runcage-trusted runcage; do
        start_detached c
        plug_into c
        eventually grep -q ready "$WORK/c.out"
        run ip netns exec outside "$PROBE" tcp 192.0.2.2 8080
        results+=("$output $(($(packets_seen) > 0))")
        ip -n outside link delete far
        runcage delete --force c
    done
    assert_equal "${results[*]}" "ok 1 EINPROGRESS 0"
}

@test "loopback works, but for Docker's resolver" {
    script 'probe listen :: 8080; for address in 127.0.0.1 ::1; do probe tcp $address 8080; done; probe udp 127.0.0.11 53'
    assert_equal "$(runcage run c | xargs)" "ok ok EPERM"
    assert_equal "$(runcage-trusted run c | xargs)" "ok ok ok"
}

@test "the seal lasts until a shared namespace's last container ends, and no longer" {
    ip netns add engine
    "$WORK/plug" /run/netns/engine
    join_namespace network /run/netns/engine
    args sleep 30
    start_detached a
    start_detached b
    runcage delete --force a
    run -1 ip netns exec engine "$PROBE" tcp 192.0.2.1 8080
    runcage delete --force b
    assert_equal "$(ip netns exec engine nft list ruleset)" ""
    run -0 ip netns exec engine "$PROBE" tcp 192.0.2.1 8080
}

@test "the host's firewall is never touched" {
    args true
    runcage run c
    assert_lacks "$(nft list ruleset)" runcage
}

@test "nothing runs unsealed when libmnl cannot be loaded" {
    without_libmnl() {
        unshare --mount sh -ec 'mount --bind /dev/null "$(ldconfig -p | sed -n "/libmnl.so.0 /{s/.* //p;q}")"; exec "$@"' - "$@"
    }
    args echo ran
    run -1 without_libmnl runcage run c
    assert_contains "$output" "seal the network: load libmnl.so.0"
    assert_equal "$(receipt .ending)" failed
    assert_nothing_left

    ip netns add engine
    join_namespace network /run/netns/engine
    run -1 without_libmnl runcage run c
    assert_contains "$output" "seal the network: load libmnl.so.0"
    runcage delete --force c
    assert_nothing_left
    assert_equal "$(without_libmnl runcage-trusted run c)" ran
}
