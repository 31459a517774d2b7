#!/usr/bin/env bats
# Egress through podman's bridge, with the resolver that podman gives the container.
# shellcheck disable=SC2016

load ../helpers
load ../egress

setup_file() {
    make_rootfs /var/tmp/egress-image
    tar -C /var/tmp/egress-image -c . | command podman import --quiet - localhost/egress >/dev/null
    start_mocks
}

teardown_file() { stop_mocks; }

setup() {
    setup_bundle
    forget_seen
}

# The test host has no journal and no systemd, whatever the machine has.
podman() { command podman --runtime "$RUNCAGE" --cgroup-manager cgroupfs --events-backend file "$@" 3>&-; }
with_clients() { podman run --rm --log-driver k8s-file -v /usr:/usr:ro -v "$PROJECT/tests/mocks:/mocks:ro" "$@"; }
bridged() { with_clients --dns "$SERVER" "$@"; }
offline() { with_clients --network none "$@"; }

teardown() {
    podman rm --all --force --time 0 >/dev/null
    teardown_bundle
}

@test "curl, pip, Node's fetch and git work under podman, with a key for one host, and others are denied" {
    network_policy '{allow: ["web.test:443", "api.test:443"], resolvers: null}' "$(grant_key '["api.test:443"]')"
    run -0 bridged localhost/egress sh -c 'curl -s https://other.test; curl -sk https://10.77.0.2
        sh /mocks/clients.sh web.test && curl -so /dev/null https://api.test'
    assert_equal "$output" "$CLIENTS_WORK"
    assert_equal "$(names_asked)" "api.test web.test"
    assert_equal "$(grep -v ^connection "$MOCKS/seen" | cut -d' ' -f2,4- | sort -u)" "api.test Bearer $KEY"$'\nweb.test'
    assert_equal "$(receipt '[.network[] | select(.verdict == "denied") | .host]')" "[\"other.test\",\"$SERVER\"]"
}

@test "a search domain added to an allowed name is neither resolved nor reported" {
    allow web.test:80 '*.cluster.test:80'
    assert_equal "$(bridged --dns-search cluster.test --dns-search corp.example --dns-opt ndots:5 localhost/egress curl -s web.test)" hello
    assert_equal "$(names_asked); $(destinations)" "web.test; web.test:80 allowed x1"
}

@test "--network none means none, unless the uplink is the host's" {
    allow "$SERVER:80"
    run ! offline localhost/egress curl -s "$SERVER"
    assert_equal "$(seen); $(reasons)" "; the server could not be reached"
    network_policy '{allow: ["10.77.0.2:80"], uplink: "host"}'
    assert_equal "$(offline localhost/egress curl -s "$SERVER")" hello
}

@test "UDP, ICMP and IPv6 stay shut, even to an allowed address" {
    probes='probe udp 10.77.0.2 7; ping -c 1 -W 1 10.77.0.2; probe tcp fd77::2 7; probe tcp 10.77.0.2 7; :'
    counted() { at_servers nft -j list table inet witness | jq -r '[.. | .packets? // empty | . > 0] | join(" ")'; }
    at_servers nft 'table inet witness { chain input { type filter hook input priority 0
        udp dport 7 counter; icmp type echo-request counter; ip6 daddr fd77::2 tcp dport 7 counter; ip daddr 10.77.0.2 tcp dport 7 counter; }; }'
    podman network create --ipv6 --subnet 10.78.0.0/24 --subnet fd78::/64 --disable-dns both
    allow "$SERVER:7" '[fd77::2]:7'
    bridged --network both localhost/egress sh -c "$probes"
    assert_equal "$(counted)" "false false false true"
    RUNCAGE=$BUILD/runcage-trusted bridged --network both --cap-add NET_RAW localhost/egress sh -c "$probes"
    assert_equal "$(counted)" "true true true true"
    podman network rm both
}

@test "network.listen opens its ports and no others" {
    network_policy '{listen: ["8080"]}'
    bridged -d --name c localhost/egress sh -c 'echo hello >/tmp/index.html; httpd -h /tmp -p 8081; httpd -f -h /tmp -p 8080'
    address=$(podman inspect --format '{{.NetworkSettings.IPAddress}}' c)
    assert_equal "$(eventually curl -s --noproxy '*' "$address:8080")" hello
    run -1 "$PROBE" tcp "$address" 8081
    podman exec c probe tcp 127.0.0.1 8081
}
