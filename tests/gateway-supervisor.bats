#!/usr/bin/env bats
# The gateway supervisor of a network namespace that containers share, and the seal once it has openings. The far side
# is a namespace that the test made, with no route out.
# shellcheck disable=SC2016

load helpers

setup() {
    setup_bundle
    ip netns add pod
    ip netns add far
    ip -n pod link add eth0 type veth peer name eth0 netns far
    printf '%s\n' "address add 10.9.0.2/24 dev eth0" "address add fd09::2/64 dev eth0 nodad" "link set eth0 up" | ip -n pod -batch -
    printf '%s\n' "address add 10.9.0.1/24 dev eth0" "address add fd09::1/64 dev eth0 nodad" "link set eth0 up" "link set lo up" | ip -n far -batch -
    ip netns exec far busybox nc -ll -p 80 -e echo hello </dev/null >/dev/null 2>&1 3>&- &
    SERVER=$!
    allow_far ""
    join_namespace network /run/netns/pod
    args sleep 60
}

teardown() {
    xargs kill <<<"$SERVER"
    teardown_bundle
}

allow_far() { policy "{\"default\": {\"network\": {\"allow\": [\"10.9.0.1:80\"] $1}}}"; }
running() { pgrep -r R,S,D,T -x "runcage-$1" || true; }
is_not_running() { [[ -z $(running "$1") ]]; }
fetch() { runcage exec "$1" nc 10.9.0.1 80 </dev/null; }
sums_of() { jq -c --arg id "$1" 'select(.event == "end" and .container == $id) | .network | map([.host, .verdict, .count])' "$AUDIT"; }

@test "containers in one namespace share a supervisor and a gateway, which last until the last has ended" {
    annotate io.kubernetes.cri.sandbox-name web
    annotate io.kubernetes.cri.sandbox-namespace shop
    annotate io.kubernetes.cri.sandbox-uid 7
    start_detached a
    assert_equal "$(fetch a)" hello
    shared="$(running keeper) $(running gateway)"
    start_detached b
    assert_equal "$(fetch b)" hello
    runcage delete --force a
    assert_equal "$(fetch b) $(running keeper) $(running gateway)" "hello $shared"
    start_detached c
    runcage delete --force b
    assert_equal "$(fetch c) $(running keeper) $(running gateway)" "hello $shared"
    runcage delete --force c
    assert_equal "$(ip netns exec pod nft list tables)$(ip -4 -n pod route show table all | grep default)" ""
    assert_equal "$(sums_of a) $(sums_of b) $(sums_of c)" '[["10.9.0.1","allowed",2]] [["10.9.0.1","allowed",2]] [["10.9.0.1","allowed",1]]'
    assert_equal "$(jq -r 'select(.event == "network") | "\(.pod.namespace)/\(.pod.name)/\(.container)"' "$AUDIT" | xargs)" \
        "shop/web/a shop/web/a shop/web/b shop/web/c"
    assert_nothing_left
}

@test "containers that come and go at once each find a gateway" {
    script 'nc 10.9.0.1 80'
    seq 12 | xargs -P 4 -I ID sh -c 'runcage run cID </dev/null' >"$WORK/said" 3>&-
    assert_equal "$(sort "$WORK/said" | uniq -c | xargs)" "12 hello"
    eventually is_not_running keeper
}

@test "a container with other network rules cannot join" {
    start_detached a
    for network in '{}' '{"allow": ["10.9.0.1:81"]}'; do
        policy "{\"default\": {\"network\": $network}}"
        assert_refused "with the same profile and the same network rules"
    done
    allow_far ""
    start_detached b
}

@test "the supervisor and the gateway end with a warden that is killed, and the network shuts with a supervisor that is" {
    start_detached a
    assert_equal "$(fetch a)" hello
    kill_warden a
    eventually is_not_running keeper
    eventually is_not_running gateway
    runcage delete a
    start_detached b
    assert_equal "$(fetch b)" hello
    kill -9 "$(running keeper)"
    eventually is_not_running gateway
    run -1 fetch b
    runcage delete --force b
    assert_contains "$(receipt '.network[0].reason')" "the gateway's supervisor ended"
}

@test "a warden that is killed does not take the others' network along" {
    start_detached a
    start_detached b
    kill -9 "$(warden_of a)"
    eventually has_status a stopped
    assert_equal "$(fetch b)" hello
}

@test "a connection that cannot be recorded is not made" {
    mkdir "$WORK/cue"
    bind_mount "$WORK/cue" /cue
    start_detached a
    runcage exec -d a sh -c 'until [ -e /cue/go ]; do sleep 0.02; done; nc 10.9.0.1 80; echo tried; sleep 60' \
        </dev/null >"$WORK/said" 2>/dev/null 3>&-
    mv "$AUDIT" "$WORK/log"
    mkdir "$AUDIT"
    touch "$WORK/cue/go"
    eventually grep -q tried "$WORK/said"
    rmdir "$AUDIT"
    assert_equal "$(cat "$WORK/said") $(fetch a)" "tried hello"
}

@test "a secret in a name that is looked up stays out of the log" {
    echo Made-Up-Token >"$WORK/token"
    policy "{\"default\": {\"network\": {\"allow\": [\"10.9.0.1:80\"]}, \"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}}}}"
    script 'nslookup -type=a "$TOKEN.example.com" 10.9.0.1; nslookup -type=a other.example.com 10.9.0.1'
    run runcage run c
    assert_equal "$(receipt '.network | map(.host)')" '["[secret TOKEN]","other.example.com"]'
    run -1 grep -i made-up "$AUDIT"
}

# bats test_tags=native
@test "a workload can neither mark its sockets nor leave as the reply to a flow that it forged" {
    allow_far ', "listen": [8080]'
    ip netns exec far nft -f - <<<'table inet witness { counter seen {}
        chain in { type filter hook input priority 0; udp dport 9999 counter name seen; }
    }'
    seen() { ip netns exec far nft -j list counter inet witness seen | jq '.nftables[1].counter.packets'; }
    bind_mount /usr /usr ro
    args /usr/bin/python3 -c '
import socket
def attempt(action):
    try: action(); print("done")
    except OSError as error: print(error.strerror)
attempt(lambda: socket.socket().setsockopt(socket.SOL_SOCKET, socket.SO_MARK, 0x52430000))
forged, own = (socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) for _ in range(2))
forged.setsockopt(socket.SOL_IP, 15, 1)
forged.bind(("fd09::1", 9999))
own.bind(("fd09::2", 8080))
forged.sendto(b"x", ("fd09::2", 8080))
attempt(lambda: own.sendto(b"y", own.recvfrom(1)[1]))'
    assert_equal "$(runcage run c | paste -sd '|') $(seen)" "Operation not permitted|Operation not permitted 0"
    assert_equal "$(runcage-trusted run c | xargs)" "done done"
    has_seen_one() { [[ $(seen) == 1 ]]; }
    eventually has_seen_one
}

@test "on the engine's uplink, a resolver or a proxy on loopback stops the start, since that is the sandbox's own" {
    script 'nc 10.9.0.1 80'
    for setting in '"resolvers": ["127.0.0.1:5353"]' '"resolvers": ["10.9.0.1", "::1"]' '"proxy": "127.0.0.1:3128"'; do
        allow_far ", $setting"
        run -1 runcage create c
        assert_contains "$output" "is the sandbox's own loopback"
        allow_far ", $setting, \"uplink\": \"host\""
        create c
        runcage delete --force c
    done
}

# bats test_tags=native
@test "an answer from within the sandbox is not taken for the resolver's" {
    bind_mount /usr /usr ro
    bind_mount "$PROJECT/tests/mocks" /mocks ro
    echo "nameserver 10.9.0.1" >rootfs/etc/resolv.conf
    resolve_by() {
        script "/usr/bin/python3 /mocks/resolver.py 10.9.0.1 && timeout $2 nc web.test 80; true"
        policy "$(jq -n --arg at "$1" '{default: {network: {allow: ["web.test:80"], private: ["10.9.0.1"], resolvers: [$at]}}}')"
        runcage run c </dev/null 3>&-
    }
    assert_equal "$(resolve_by '[fd09::2]:5353' 1)" ""
    ip netns exec far /usr/bin/python3 "$PROJECT/tests/mocks/resolver.py" 10.9.0.1 3>&-
    assert_equal "$(resolve_by '[fd09::1]:5353' 30)" hello
}

@test "the engine's resolv.conf names the resolver, and the image's or one that the workload can write does not" {
    ip netns exec far dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --user=root --no-resolv --no-hosts \
        --address=/far.test/10.9.0.1 </dev/null >/dev/null 2>&1 3>&- &
    SERVER+=" $!"
    eventually ip netns exec far busybox nslookup -type=a far.test 10.9.0.1
    network='"network": {"allow": ["far.test:80"], "private": ["10.9.0.1"]}'
    policy "{\"default\": {$network}}"
    rm -f /etc/resolv.conf
    echo "nameserver 10.9.0.1" | tee "$WORK/resolv.conf" >rootfs/etc/resolv.conf
    script 'nc far.test 80; true'
    assert_equal "$(runcage run c </dev/null 2>/dev/null)" ""
    bind_mount "$WORK/resolv.conf" /etc/resolv.conf rw
    assert_equal "$(runcage run c </dev/null)" hello
    policy "{\"default\": {$network, \"mounts\": {\"writable\": [\"$WORK\"]}}}"
    assert_equal "$(runcage run c </dev/null 2>/dev/null)" ""
}
