#!/usr/bin/env bats
# Ports on the host's loopback that lead into a sandbox: `sandbox forward`, and --publish.
# shellcheck disable=SC2016,SC2154

load helpers
load sandbox

# The pages are the files in /workspace. busybox listens before it goes into the background.
serve='echo page >page && busybox httpd -p 127.0.0.1:8000 -h /workspace </dev/null >/dev/null 2>&1'
fetch() { curl --silent --fail --noproxy '*' --max-time 90 "http://$1/${2:-page}"; }
listening() { ss -Hltn | awk '{print $4}' | sort | xargs; }

# bats test_tags=guest
@test "a forward leads from the host's loopback to the sandbox's, until it is stopped or the sandbox ends" {
    new_sandbox --publish 18000:8000 2>said
    assert_equal "$(<said)" "runcage: port 8000 is published at 127.0.0.1:18000"
    run ! fetch 127.0.0.1:18000
    inside_sh "$serve && head -c 1M /dev/urandom >large"
    assert_equal "$(fetch 127.0.0.1:18000)" page
    run -7 fetch 127.0.0.1:8000

    address=$(runcage sandbox forward "$ID" 8000)
    assert_equal "$(fetch "$address" large | sha256sum)" "$(inside_sh 'sha256sum <large')"
    assert_equal "$(shown '.forwards | map("127.0.0.1:\(.hostPort)") | join(" ")')" "127.0.0.1:18000 $address"
    assert_contains "$(listening)" 127.0.0.1:18000
    assert_lacks "$(listening)" 0.0.0.0:18000
    run -1 runcage sandbox forward "$ID" 18000:9000
    assert_contains "$output" "127.0.0.1:18000: address already in use"

    runcage sandbox forward --stop "$ID" 18000:8000
    run -7 fetch 127.0.0.1:18000
    assert_equal "$(fetch "$address")" page
    run -1 runcage sandbox forward --stop "$ID" 18000:8000
    assert_contains "$output" "no forward 18000:8000"
    runcage sandbox destroy "$ID"
    run -7 fetch "$address"
}

@test "once publishes a port for as long as its command runs, and says which" {
    mkfifo input
    runcage once --publish 8000 -- sh -c "$serve && echo ready && read -r line; exit 3" <>input >said 2>&1 3>&- &
    eventually grep -q ready said
    address=$(sed -n 's/^runcage: port 8000 is published at //p' said)
    assert_equal "$(fetch "$address")" page
    echo >input
    assert_status 3 wait $!
    run -7 fetch "$address"
    assert_nothing_left
}

# bats test_tags=native
@test "a port that is taken or malformed stops once and create before anything runs" {
    new_sandbox --publish 18001:80
    run -1 runcage once --publish 18001:80 -- echo ran
    assert_equal "$output" "runcage: listen on 127.0.0.1:18001: address already in use"
    run -1 runcage sandbox create --publish 18002:80 --publish 18001:80 3>&-
    assert_equal "$output" "runcage: listen on 127.0.0.1:18001: address already in use"
    assert_equal "$(runcage sandbox list -q)" "$ID"
    run -1 runcage once --publish 0.0.0.0:18002:80 -- echo ran
    assert_contains "$output" '--publish: invalid port "0.0.0.0:18002:80"'
    run -0 --separate-stderr runcage once --publish 18002:80 -- echo ran
    assert_equal "$output" ran
}

# bats test_tags=native,bulk
@test "connections to a port cannot take all the places that commands need" {
    new_sandbox --publish 18003:8000
    runcage sandbox exec --detach "$ID" -- python3 -ISc 'import socket
listener, held = socket.create_server(("127.0.0.1", 8000)), []
open("listening", "w").close()
while True: held.append(listener.accept()[0]); held[-1].send(b"+")'
    eventually inside test -e listening
    run -0 /usr/bin/python3 -ISc 'import contextlib, socket, subprocess, sys
held = []
with contextlib.suppress(ConnectionResetError):
    while len(held) < 600 and (port := socket.create_connection(("127.0.0.1", 18003))).recv(1): held.append(port)
subprocess.run(["runcage", "sandbox", "exec", sys.argv[1], "--", "echo", str(len(held))], stdin=subprocess.DEVNULL, check=True)' "$ID"
    assert_equal "$output" 448
}
