#!/usr/bin/env bats
# Egress by name. The witnesses are the servers, which note each connection, request and DNS query.
# shellcheck disable=SC2016

load helpers
load egress

setup_file() { start_mocks; }
teardown_file() { stop_mocks; }

setup() {
    setup_bundle
    forget_seen
}

OTHER_NAME="the TLS server name or the HTTP host does not agree"
MALFORMED="a malformed or ambiguous request"
GET='GET / HTTP/1.1\r\nHost: web.test\r\n\r\n'

# Starts container c, in which `ask` then runs commands.
start_asked() {
    echo "nameserver $SERVER" >rootfs/etc/resolv.conf
    bind_mount /usr /usr ro
    args sleep 50
    start_detached c
}

ask() { runcage exec c "$@"; }
no_gateway_is_running() { [[ -z $(gateways) ]]; }

# assert_confined ID: its user and group on the host.
assert_confined() {
    local gateway
    gateway=/proc/$(gateways)
    assert_equal "$(grep -E '^(Uid|Gid|Groups|CapPrm|CapBnd|NoNewPrivs|Seccomp):' "$gateway/status" | sed 's/0\{16\}/0/' | xargs)" \
        "Uid: $1 $1 $1 $1 Gid: $1 $1 $1 $1 Groups: CapPrm: 0 CapBnd: 0 NoNewPrivs: 1 Seccomp: 2"
    assert_equal "$(ls -A "$gateway/root/")$(cut -d' ' -f5,6 "$gateway/mountinfo" | cut -d, -f1)" "/ ro"
    assert_equal "$(grep -oP '^ *\K\w+(?=:)' "$gateway/net/dev")" lo
}

@test "curl, pip, Node's fetch and git work through --allow" {
    network_policy {}
    run -0 sandboxed --allow web.test:443 -- sh /input/mocks/clients.sh web.test
    assert_equal "$output" "$CLIENTS_WORK"
    assert_equal "$(receipt '.network | map([.host, .port, .verdict, .count >= 4, .bytesSent > 1000, .bytesReceived > 1000])')" \
        '[["web.test",443,"allowed",true,true,true]]'
    assert_nothing_left
    assert_equal "$(gateways)" ""
}

@test "a denied name is never looked up, and once says how to allow it" {
    allow web.test:80
    run -0 in_shell 'curl -s other.test; echo $?; curl -s WEB.Test.'
    assert_equal "$output" $'6\nhello'
    assert_equal "$(names_asked); $(seen)" "web.test; connection $SERVER 80|GET WEB.Test. /"
    assert_equal "$(destinations)" "other.test:0 denied x1, web.test:80 allowed x1"
    assert_contains "$(cat "$WORK/stderr")" "--allow other.test:"
    assert_equal "$(jq -r 'select(.event == "network") | .host + " " + .verdict' "$AUDIT" | xargs)" \
        "other.test denied web.test allowed"
}

# With nothing allowed, a query never leaves gVisor.
# bats test_tags=native
@test "with nothing allowed, a denied name is still reported" {
    run -6 in_shell 'curl -s web.test'
    assert_equal "$(destinations); $(names_asked)$(seen)" "web.test:0 denied x1; "
}

@test "network.listen opens nothing without an engine, and once and the service say so and run" {
    network_policy '{listen: [8080]}'
    assert_equal "$(in_shell 'echo ran')" ran
    assert_contains "$(cat "$WORK/stderr")" 'network.listen of profile "default" opens no port here'
    assert_decision dropped inbound ports network.listen
    assert_equal "$(receipt '.decisions[] | select(.action == "sealed") | .detail')" "loopback only"
    assert_equal "$(runcage mcp </dev/null 2>&1 | grep -c 'opens no port here')" 1
    args true
    run -0 runcage run c
    assert_lacks "$output$(receipt '.decisions[].key')" network.listen
}

@test "a denial is in the receipt even if the workload ends without waiting for it" {
    allow web.test:80
    sandboxed --input "$PROBE" -- /input/probe tcp "$SERVER" 80 || true
    assert_equal "$(destinations); $(seen)" "$SERVER:80 denied x1; "
}

@test "what a workload sends as its last act arrives, though the server is reached only later" {
    network_policy '{allow: ["slow.example:25"], proxy: "10.77.0.2:3128"}'
    sandboxed -- bash -c 'echo farewell >/dev/tcp/slow.example/25'
    eventually grep -q farewell "$MOCKS/seen"
}

@test "a name that was asked upstream is in the receipt even if no answer has come" {
    network_policy '{allow: ["*.web.test:25"], resolvers: ["10.77.0.2:5353"]}'
    run -1 sandboxed --limit wallTime="$(by_backend 2s 3s 60s)" -- bash -c 'echo farewell >/dev/tcp/data.web.test/25'
    assert_equal "$(destinations); $(reasons)" "data.web.test:25 allowed x1; the resolvers gave no address"
    assert_contains "$(receipt '.incomplete[0].reason')" "9 bytes were not delivered"
}

@test "a name is not resolved until a connection has passed its port's rule" {
    allow web.test:80 other.test:80
    run -0 in_shell 'getent hosts web.test | cut -d. -f1,2; curl -s web.test:7; curl -s other.test'
    assert_equal "$output" $'198.18\nhello'
    assert_equal "$(names_asked); $(seen)" "other.test; connection $SERVER 80|GET other.test /"
    assert_equal "$(destinations)" "web.test:7 denied x1, other.test:80 allowed x1"
}

@test "DNS works over TCP, at any address, and says nothing of reverse lookups" {
    allow web.test:80
    run -0 in_shell 'export RES_OPTIONS=use-vc; curl -s web.test; curl -s other.test; getent hosts 10.77.0.2
        busybox nslookup -type=a web.test 10.77.0.2 | grep -c 198.18.0.1; busybox nslookup -type=txt secret.test 10.77.0.2 | grep -c NXDOMAIN'
    assert_equal "$(xargs <<<"$output"); $(names_asked)" "hello 1 1; web.test"
    assert_equal "$(destinations)" "web.test:80 allowed x1, other.test:0 denied x1, secret.test:0 denied x1"
    assert_equal "$(talk 10.77.0.2 53 '\0\x1aID\1\0\0\1\0\0\0\0\0\0\3web\4test\0\0\1\0\1' 'until:\xc6\x12\0\1')" binary
}

@test "a wildcard matches whole labels, and deny wins over it and over what a name resolves to" {
    network_policy '{allow: ["*.web.test:80", "third.test:80"], deny: ["bad.web.test:80", "10.77.0.3:80"]}'
    run -0 in_shell 'for host in web.test myweb.test bad.web.test third.test a.b.web.test; do curl -s $host; done'
    assert_equal "$(names_asked); $(seen)" "a.b.web.test third.test; connection $SERVER 80|GET a.b.web.test /"
    assert_equal "$(reasons)" "no rule allows it, no rule allows it, a rule denies it, a rule denies it"
    allow third.test:80
    assert_equal "$(in_shell 'curl -s third.test')" hello
}

@test "an allowed name may not lead to a private address unless network.private says so" {
    network_policy '{allow: ["web.test:80", "third.test:80"], private: ["10.77.0.2"]}'
    assert_equal "$(in_shell 'curl -s third.test; curl -s web.test')" hello
    assert_equal "$(seen); $(reasons)" "connection $SERVER 80|GET web.test /; its address is not public"
}

@test "a plain address needs a rule that names its range on purpose" {
    network_policy '{allow: ["web.test:80", "0.0.0.0/0:80", "10.77.0.3/32:80"], private: []}'
    assert_equal "$(in_shell 'curl -s 10.77.0.2; curl -s 10.77.0.3:7; curl -s 10.77.0.3')" hello
    assert_equal "$(seen)" "connection 10.77.0.3 80|GET 10.77.0.3 /"
    assert_equal "$(reasons)" "its address is not public, no rule allows it"
}

@test "a rule for a subnet leaves out the host's own address" {
    ip address add 10.77.0.9/32 dev lo
    "$PROBE" listen 10.77.0.9 80 3>&-
    network_policy '{allow: ["10.77.0.0/24:80"], private: []}'
    in_shell 'busybox nc 10.77.0.9 80; curl -s 10.77.0.2'
    assert_equal "$(destinations)" "10.77.0.9:80 denied x1, $SERVER:80 allowed x1"
    sandboxed --allow 10.77.0.9:80 -- busybox nc -w 1 10.77.0.9 80 -e true
    assert_equal "$(destinations)" "10.77.0.9:80 allowed x1"
    ip address delete 10.77.0.9/32 dev lo
}

@test "the host's hosts file counts, on the host's uplink" {
    cp /etc/hosts "$WORK/hosts"
    echo "10.77.0.3 alias.example Listed.Example # unlisted.example" >>/etc/hosts
    allow listed.example:80 unlisted.example:80
    run in_shell 'curl -s listed.example; curl -s unlisted.example'
    cat "$WORK/hosts" >/etc/hosts
    assert_equal "$(names_asked); $(seen)" "unlisted.example; connection 10.77.0.3 80|GET listed.example /"
    assert_equal "$(reasons)" "the resolvers gave no address"
}

@test "so does its resolv.conf, however an address is spelt there" {
    mv /etc/resolv.conf "$WORK/"
    echo "nameserver fd77:0:0:0:0:0:0:2" >/etc/resolv.conf
    network_policy '{allow: ["web.test:80"], resolvers: null}'
    run in_shell 'curl -s web.test'
    mv "$WORK/resolv.conf" /etc/
    assert_equal "$output" hello
}

@test "a TLS hello must name the host, however it is cut up" {
    allow web.test:443
    assert_equal "$(talk web.test 443 hello:other.test 'until:\x16' -- hello:other.test:1 'until:\x16' -- hello: 'until:\x16' \
        -- hello:web.test:1 'until:\x16')" "reset|reset|reset|binary"
    assert_equal "$(seen); $(reasons)" "connection $SERVER 443; $OTHER_NAME"
}

@test "so must the second hello that a server asks for" {
    allow web.test:4433 web.test:4434
    assert_equal "$(in_shell 'curl -s --curves X25519:P-384 https://web.test:4433')" hello
    forget_seen
    assert_equal "$(talk web.test 4434 hello:web.test 'until:\x9c' hello:other.test 'until:\x9c' \
        -- hello:web.test 'until:\x9c' hello:web.test 'until:\x9c')" "reset|binary"
    assert_equal "$(requests_seen); $(reasons)" "record|record|record; $OTHER_NAME"
}

@test "every plain HTTP request on a connection must name the host" {
    allow web.test:80
    other='GET / HTTP/1.1\r\nHost: other.test\r\n\r\n'
    assert_equal "$(talk web.test 80 "$other" until:hello -- "$GET$other" until:hello \
        -- 'GET http://other.test/ HTTP/1.1\r\nHost: web.test\r\n\r\n' until:hello \
        -- '\r\nget / HTTP/1.1\r\nHost: other.test\r\n\r\n' until:hello \
        -- 'PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n' until:hello)" "reset|reset|reset|reset|reset"
    assert_equal "$(reasons)" "$OTHER_NAME, $MALFORMED"
    assert_equal "$(talk web.test 80 "$GET" until:hello "$GET" until:hello "$other" until:hello)" reset
    assert_equal "$(seen)" "connection $SERVER 80|GET web.test /|GET web.test /"
}

# The server leaves these bodies unread, and ignores "Connection: close".
@test "a body that the server did not read never becomes a request" {
    other='GET /smuggled HTTP/1.1\r\nHost: other.test\r\n\r\n'
    rest='HTTP/1.1\r\nHost: web.test\r\nContent-Length'
    steps=(-- "PUT /refuse $rest: 5000\r\nExpect: 100-continue\r\n\r\n" until:unread "$other" until:hello
        -- "PUT /refuse $rest: 44\r\nExpect: 100-continue\r\n\r\n$other" until:hello
        -- "PUT /unread/413 $rest: 5000\r\n\r\n" until:unread "$other" until:hello
        -- "PUT /unread/200 $rest: 5000\r\n\r\n" until:unread "$other" until:hello
        -- "POST /unread/200 $rest: 23\r\n\r\nGET http://other.test/?" until:unread "$GET" until:hello
        -- "GET /unread/200 $rest: 44\r\n\r\n$other" until:hello
        -- "POST /unread/404 ${rest/1.1/1.0}: 44\r\nConnection: keep-alive\r\n\r\n$other$GET" until:hello)
    for network in '{allow: ["web.test:80"]}' '{allow: ["web.test:80"], proxy: "10.77.0.2:3128"}'; do
        network_policy "$network"
        forget_seen
        assert_equal "$(talk web.test 80 "${steps[@]:1}" | sed 's/reset/ended/g')" "ended|ended|ended|ended|ended|ended|ended"
        assert_equal "$(grep -v -e ^connection -e ^CONNECT "$MOCKS/seen" | paste -sd '|')" \
            "PUT web.test /unread/413|PUT web.test /unread/200|POST web.test /unread/200|GET web.test /unread/200|POST web.test /unread/404"
    done
}

@test "a connection is reused after ordinary requests, and a client is told when it will not be" {
    allow web.test:80
    run -0 sandboxed -- /usr/bin/python3 -c '
import http.client
client = http.client.HTTPConnection("web.test")
def ask(method, path, body=None):
    client.request(method, path, body)
    response = client.getresponse()
    print(response.status, len(response.read()), response.getheader("Connection"), end="|")
ask("HEAD", "/")
ask("POST", "/mirror", b"small")
ask("GET", "/mirror", b"{}")
ask("POST", "/mirror", iter([b"in ", b"chunks"]))
ask("POST", "/mirror", bytes(3000000))
ask("POST", "/mirror", b"GET / HTTP/1.1\r\n\r\n")
ask("PUT", "/unread/413", bytes(3000000))
ask("GET", "/")'
    assert_equal "$output" "200 0 None|200 5 None|200 2 None|200 9 None|200 3000000 close|200 18 close|413 7 close|200 6 None|"
    assert_equal "$(destinations)" "web.test:80 allowed x4"
}

@test "a server may accept a request before it reads the body" {
    allow web.test:80
    assert_equal "$(talk web.test 80 'PUT /accept-first HTTP/1.1\r\nHost: web.test\r\nContent-Length: 4\r\n\r\n' until:accepted body)" accepted
    eventually grep -qx "took 4" "$MOCKS/seen"
}

@test "an address is used for no longer than the alias that led to it" {
    allow moving.test:80 staying.test:80
    run -0 in_shell 'curl -s moving.test staying.test; sleep 1.1; curl -s -H "Connection: close" moving.test staying.test'
    assert_equal "$(grep -oP 'query\[A\] \K\S+' "$MOCKS/queries" | xargs)" "moving.test staying.test moving.test"
}

@test "a WebSocket passes once the server has agreed, and an upgrade that it ignored opens nothing" {
    allow web.test:80
    asking='HTTP/1.1\r\nHost: web.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n'
    assert_equal "$(talk web.test 80 "GET /upgrade $asking" until:101 'frame\n' until:frame \
        -- "GET / $asking"'GET / HTTP/1.1\r\nHost: other.test\r\n\r\n' until:never | sed "$(by_backend '' '' s/ended/reset/)")" "echo frame|reset"
    assert_equal "$(requests_seen)" "GET web.test /upgrade|GET web.test /"
}

@test "a redirect is judged afresh" {
    allow web.test:443
    run -6 in_shell 'curl -sL https://web.test/redirect/other.test'
    assert_equal "$(requests_seen)" "GET web.test /redirect/other.test"
    assert_equal "$(sandboxed --allow other.test:443 -- curl -sL https://web.test/redirect/other.test)" hello
}

@test "other protocols are relayed whole, with half-close" {
    allow web.test:7 web.test:9418
    run -0 in_shell 'git clone -q git://web.test/project.git && cat project/README
        (echo start; head -c 20000000 /dev/urandom) >sent; busybox nc web.test 7 <sent | cmp - sent'
    assert_equal "$output" "git works"
    assert_equal "$(receipt '.network[1] | [.bytesSent, .bytesReceived]')" "[20000006,20000006]"
    assert_equal "$(talk web.test 7 'no line break' end)" "no line break"
}

# bats test_tags=native
@test "what follows an urgent byte arrives" {
    allow web.test:25
    assert_equal "$(talk web.test 25 'one\n' until:250 urgent:! 'two\n' end)" "250 ok"
    assert_equal "$(requests_seen)" "line one|line two"
}

@test "more slow readers than there are pipes each get their own bytes, also after some have left" {
    allow web.test:7
    run -0 sandboxed -- /usr/bin/python3 -c '
import socket
def body(number): return bytes([0, number]) * 3000000
def start(number):
    connection = socket.create_connection(("web.test", 7))
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
    connection.sendall(body(number))
    connection.shutdown(socket.SHUT_WR)
    connection.recv(1, socket.MSG_PEEK)
    return number, connection
held = [start(number) for number in range(12)]
for _, connection in held[:4]: connection.close()
held = held[4:] + [start(number) for number in range(12, 16)]
print(sum(connection.makefile("rb").read() == body(number) for number, connection in reversed(held)))'
    assert_equal "$output" 12
}

@test "a server may speak first, and the client's first bytes are checked all the same" {
    allow web.test:25
    assert_equal "$(talk web.test 25 until:220 'GET / HTTP/1.1\r\nHost: other.test\r\n\r\n' until:250 \
        -- until:220 'HELO me\r\n' until:250)" "reset|250 ok"
    assert_equal "$(requests_seen)" "line HELO me"
}

@test "a server is reached over IPv6, also after its IPv4 address has refused" {
    allow six.test:80 fallback.test:80 web.test:81
    assert_equal "$(in_shell 'curl -s web.test:81; curl -s six.test fallback.test' | xargs)" "hello hello"
    assert_equal "$(seen)" "connection fd77::2 80|GET six.test /|connection fd77::2 80|GET fallback.test /"
    assert_equal "$(reasons)" "the server could not be reached"
}

@test "through a proxy, allowed names go to it unresolved, and nothing else does" {
    network_policy '{allow: ["far.example:443", "refused.example:443"], proxy: "http://proxy.test:3128"}'
    assert_equal "$(in_shell 'for host in other.test refused.example far.example; do curl -s https://$host; done')" hello
    assert_equal "$(names_asked); $(requests_seen)" "proxy.test; CONNECT refused.example:443|CONNECT far.example:443|GET far.example /"
}

# bats test_tags=bulk
@test "a thousand connections work at once, and past the gateway's bound they are refused" {
    allow web.test:7
    run -0 sandboxed --limit openFiles=4096 -- /usr/bin/python3 -c '
import socket
def attempt(connection):
    try:
        connection.shutdown(socket.SHUT_WR)
        return connection.recv(9) == b"ping\n"
    except OSError:
        return False
address, held = (socket.gethostbyname("web.test"), 7), []
for _ in range(2100):
    try:
        held.append(socket.create_connection(address))
        held[-1].send(b"ping\n")
    except OSError:
        pass
socket.socket().connect_ex(address)
print(sum(map(attempt, reversed(held))))'
    ((output >= 1000 && output < 2100))
    assert_equal "$(reasons)" "too many connections at once"
}

# bats test_tags=bulk
@test "a flood of names stays bounded under a wildcard, in the log and in the receipt" {
    allow '*.web.test:80'
    run -0 sandboxed -- /usr/bin/python3 -c '
import socket
def resolves(name):
    try: return bool(socket.gethostbyname(name))
    except OSError: return False
print(sum(resolves(f"n{n}.web.test") for n in range(6000)), resolves("n1.web.test"))'
    assert_equal "$output; $(names_asked)" "1024 True; "
    assert_equal "$(receipt '[(.network | length < 300), ([.network[].count] | add)]')" "[true,4976]"
    (($(wc -l <"$AUDIT") < 400))
}

@test "the gateway starts with the first traffic, confined, and its death shuts the network" {
    network_policy '{allow: ["web.test:80"], uplink: "host"}'
    start_asked
    ask true
    assert_equal "$(gateways)" ""
    assert_equal "$(ask /usr/bin/curl -s web.test)" hello

    assert_confined 65534
    # Its files in /proc are root's because it is not dumpable.
    assert_equal "$(stat -c %u "/proc/$(gateways)/environ")" 0

    forget_seen
    kill -9 "$(gateways)"
    eventually grep -q "the gateway ended" "$AUDIT"
    run -7 ask /usr/bin/curl -s 198.18.0.1 -H "Host: web.test"
    run -7 ask /usr/bin/curl -s "$SERVER"
    assert_equal "$(seen)$(gateways)" ""
}

# An enforcing profile without root needs cgroup v2, so here a stand-in starts the gateway.
@test "it confines itself under a plain user, and under the root of a user namespace with one ID" {
    cp "$BUILD/libexec/runcage/runcage-gateway" "$WORK/"
    for wrapper in env "unshare --map-root-user"; do
        # shellcheck disable=SC2086
        /usr/bin/python3 "$PROJECT/tests/mocks/gateway_supervisor.py" setpriv --reuid 4242 --regid 4242 --clear-groups \
            $wrapper "$WORK/runcage-gateway" >"$WORK/$wrapper.out" 3>&- &
        eventually test -s "$WORK/$wrapper.out"
        assert_equal "$(cat "$WORK/$wrapper.out")" flushed
        assert_confined 4242
        kill $!
        eventually no_gateway_is_running
    done
}
