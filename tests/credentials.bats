#!/usr/bin/env bats
# Secrets granted `as: header`. The servers note the Authorization headers of each request.
# shellcheck disable=SC2016

load helpers
load egress

setup_file() { start_mocks; }
teardown_file() { stop_mocks; }

setup() {
    setup_bundle
    forget_seen
    network_policy '{allow: ["api.test:80", "api.test:443", "api.test:4431", "api.test:4432", "other.test:443"], uplink: "host"}' \
        "$(grant_key '["api.test:80", "api.test:443", "api.test:4431", "api.test:4432", "web.test:443"]')"
}

@test "curl, pip, Node's fetch and git trust the gateway, and each of their requests has the key" {
    run -0 sandboxed -- sh /input/mocks/clients.sh api.test
    assert_equal "$output" "$CLIENTS_WORK"
    assert_equal "$(grep -v ^connection "$MOCKS/seen" | cut -d' ' -f2,4- | sort -u)" "api.test Bearer $KEY"
}

@test "the key replaces the workload's own headers, on each request of a connection" {
    run -0 in_shell 'curl -s -H "Authorization: Bearer $API_KEY" -H "authorization: other" https://api.test/1 https://api.test/2'
    assert_equal "$(seen)" "connection $SERVER 443|GET api.test /1 Bearer $KEY|GET api.test /2 Bearer $KEY"
}

@test "the gateway's certificate passes strict verification" {
    run -0 sandboxed -- /usr/bin/python3 -c '
import ssl, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
urllib.request.urlopen("https://api.test", context=context)'
    assert_equal "$(requests_seen)" "GET api.test / Bearer $KEY"
}

@test "another host is not intercepted, and a redirect to it goes without the key" {
    run -0 in_shell 'for host in api.test other.test; do curl -sv https://$host 2>&1 | grep -o "issuer: .*"; done'
    assert_equal "$output" $'issuer: CN=runcage sandbox authority\nissuer: CN=authority'
    forget_seen
    assert_equal "$(in_shell 'curl -s --location-trusted https://api.test/redirect/other.test')" hello
    assert_equal "$(requests_seen)" "GET api.test /redirect/other.test Bearer $KEY|GET other.test /"
}

@test "plain HTTP goes without the key, and binding a key to a host does not allow it" {
    run -6 in_shell 'curl -s http://api.test; curl -s https://web.test'
    assert_equal "$(seen)" "connection $SERVER 80|GET api.test /"
}

@test "two keys cannot be bound to one header of one host" {
    two_keys() {
        network_policy '{allow: ["api.test:443"]}' "($(grant_key '["*.web.test:443", "api.test:443"]') | .secrets.SECOND = .secrets.API_KEY + $1)"
    }
    for host in API.test:443 a.web.test:443 '*.a.web.test:443'; do
        two_keys "{hosts: [\"$host\"], header: \"authorization\"}"
        run -1 runcage once -- true
        assert_contains "$output" "secret API_KEY already sets Authorization for"
    done
    for second in '{hosts: ["web.test:443", "api.test:80"]}' '{header: "X-Key"}'; do
        two_keys "$second"
        runcage once -- true
    done
}

@test "a server with an unknown issuer or another's name gets no request" {
    assert_equal "$(in_shell 'for port in 4431 4432 443; do curl -sk https://api.test:$port; done')" hello
    assert_equal "$(requests_seen)" "GET api.test / Bearer $KEY"
    assert_equal "$(reasons)" "the server's certificate could not be verified, the server's certificate could not be verified"
}

@test "a server that speaks no TLS is not said to have a bad certificate" {
    run ! in_shell 'curl -s https://api.test:80'
    assert_equal "$(reasons)" "the server could not be reached"
}

@test "another Host, ambiguous framing and requests that could expose the key are refused" {
    post='POST / HTTP/1.1\r\nHost: api.test\r\n'
    steps=()
    for request in 'GET / HTTP/1.1\r\nHost: other.test\r\n\r\n' 'TRACE / HTTP/1.1\r\nHost: api.test\r\n\r\n' \
        'GET http://api.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n' 'GET / HTTP/1.1\r\nHost: api.test\r\nContent-Length: 1\r\n\r\nx' \
        "$post"'Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n' \
        "$post"'Content-Length: 0\r\nContent-Length: 1\r\n\r\nx' "$post"'Content-Length: 1\r\n\r\nx'; do
        steps+=(-- tls "$request" until:hello)
    done
    assert_equal "$(talk api.test 443 "${steps[@]:1}")" "reset|reset|reset|reset|reset|reset|hello"
    assert_equal "$(requests_seen)" "POST api.test / Bearer $KEY"
}

@test "after a body that the server did not read, it gets neither that as a request nor another key" {
    put='HTTP/1.1\r\nHost: api.test\r\nContent-Length: 5000\r\n'
    assert_equal "$(talk api.test 443 tls "PUT /refuse ${put}Expect: 100-continue\r\n\r\n" until:unread \
        'GET / HTTP/1.1\r\nHost: other.test\r\n\r\n' until:hello \
        -- tls "PUT /unread/401 $put\r\n" until:unread 'GET / HTTP/1.1\r\nHost: api.test\r\n\r\n' until:hello)" "ended|ended"
    assert_equal "$(requests_seen)" "PUT api.test /unread/401 Bearer $KEY"
}

@test "large and chunked bodies, Expect and a streamed reply pass" {
    run -0 in_shell 'head -c 8000000 /dev/urandom >body; sha256sum <body | cut -d" " -f1
        curl -s --expect100-timeout 50 -m 40 -T - https://api.test/sha256 <body
        curl -s --data-binary @body https://api.test/mirror | cmp - body
        curl -sN https://api.test/stream | { read -r first; curl -so /dev/null https://api.test/go-on; echo $first $(cat); }'
    assert_equal "${lines[1]} ${lines[2]}" "${lines[0]} first second"
}

@test "a client can tell whether the server closed TLS or was cut off" {
    closing='HTTP/1.1\r\nHost: api.test\r\nConnection: close\r\n\r\n'
    assert_equal "$(talk api.test 443 tls "GET /close-tls $closing" until:never -- tls "GET / $closing" until:never)" "ended|reset"
}

@test "a WebSocket's request has the key" {
    assert_equal "$(talk api.test 443 tls 'GET /upgrade HTTP/1.1\r\nHost: api.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n' \
        until:101 'frame\n' until:frame)" "echo frame"
    assert_equal "$(requests_seen)" "GET api.test /upgrade Bearer $KEY"
}

# Encoded on its way out, or runcage would redact a key that it found in the output.
gather_inside() {
    runcage exec c sh -c '{ cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline
        find /etc /run /tmp /root /workspace /dev/shm -type f | xargs cat; } | base64' | base64 -d
}

@test "the key is in no environment, file, /proc entry, state file or record" {
    echo "nameserver $SERVER" >rootfs/etc/resolv.conf
    bind_mount /usr /usr ro
    args sleep 50
    start_detached c
    runcage exec c /usr/bin/curl -s https://api.test
    assert_equal "$(requests_seen)" "GET api.test / Bearer $KEY"
    assert_equal "$(runcage exec c sh -c 'echo $API_KEY')" runcage-placeholder
    gather_inside >"$WORK/inside"
    cat /proc/[0-9]*/{environ,cmdline} >"$WORK/processes" 2>/dev/null || true
    run -1 grep -rlF -e "$KEY" -e "PRIVATE KEY" "$WORK"/{inside,processes,c.out,c.err} /run/runcage
    runcage delete --force c
    run -1 grep -rlF -e "$KEY" -e "PRIVATE KEY" /var/log/runcage

    # The same search finds a key that is granted as a file.
    policy "{\"default\": {\"secrets\": {\"key\": {\"file\": \"$MOCKS/key\", \"as\": \"file\"}}}}"
    start_detached c
    gather_inside >"$WORK/inside"
    grep -qF "$KEY" "$WORK/inside"
}
