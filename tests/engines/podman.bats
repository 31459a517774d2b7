#!/usr/bin/env bats
# Real podman, given the runtime's path and no configuration of runcage's.
# shellcheck disable=SC2016,SC2154

load ../helpers
load layer
load volumes

setup_file() {
    make_rootfs /var/tmp/image
    tar -C /var/tmp/image -c . | command podman import --quiet - localhost/test >/dev/null
    # The test host has no journal and no systemd, whatever the machine has.
    mkdir -p /etc/containers/containers.conf.d
    printf '%s\n' '[containers]' 'log_driver = "k8s-file"' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' \
        >/etc/containers/containers.conf.d/test-host.conf
}

podman() { command podman --runtime "$RUNCAGE" "$@" 3>&-; }
engine() { podman "$@"; }
run_under() { if [[ $1 == runc ]]; then RUNCAGE=runc podman run "${@:2}"; else RUNCAGE=$BUILD/$1 podman run "${@:2}"; fi; }
quickly() { podman run --rm --network none "$@"; }

teardown() {
    podman pod rm --all --force --time 0 >/dev/null
    podman rm --all --force --time 0 >/dev/null
    teardown_bundle
}

@test "podman runs Python with no secrets, no network, a read-only base and a receipt" {
    code='
import os, socket
def attempt(action):
    try: action(); return "allowed"
    except OSError as error: return error.strerror
print(os.environ.get("API_KEY"), attempt(lambda: open("/etc/new", "w")), attempt(lambda: open("/tmp/new", "w")),
      attempt(lambda: socket.create_connection(("192.0.2.1", 8080), 5)), sep="|")'
    ip address add 192.0.2.1/32 dev lo
    "$PROBE" listen 192.0.2.1 8080 3>&-
    options=(run --rm -e API_KEY=made-up -v /usr:/usr:ro localhost/test /usr/bin/python3 -c "$code")
    assert_equal "$(podman "${options[@]}")" "None|Read-only file system|allowed|$(by_backend "Connection refused" "No route to host" "Network is unreachable")"
    assert_equal "$(receipt '[.ending, .program]')" '["exited","/usr/bin/python3"]'
    assert_equal "$(RUNCAGE=$BUILD/runcage-trusted podman run --tmpfs /tmp "${options[@]:1}")" "made-up|allowed|allowed|allowed"
}

@test "podman gets the true exit status" {
    run -42 quickly localhost/test sh -c 'exit 42'
    run -42 quickly -t localhost/test sh -c 'exit 42'
    run -127 quickly localhost/test nosuch
    run -126 quickly localhost/test /etc/passwd
    assert_nothing_left
}

@test "podman gets every last byte, also with -t and -d" {
    seq 200000 >"$WORK/expected"
    quickly localhost/test seq 200000 | cmp - "$WORK/expected"
    quickly -t localhost/test seq 200000 | tr -d '\r' | cmp - "$WORK/expected"
    for terminal in false true; do
        id=$(podman run -d --tty=$terminal --network none localhost/test sh -c 'seq 200000; exit 5')
        assert_equal "$(podman wait "$id")" 5
        podman logs "$id" | tr -d '\r' | cmp - "$WORK/expected"
    done
}

@test "podman passes input" {
    assert_equal "$(seq 50000 | quickly -i localhost/test wc -l)" 50000
}

@test "a cap's ending reaches podman as 137 and a last line" {
    run -137 quickly --annotation io.runcage.limits.wallTime=300ms localhost/test sleep 30
    assert_equal "${lines[-1]}" "runcage: stopped: wall time limit of 300ms reached (limits.wallTime)"
    run -137 quickly -t --memory 32m localhost/test probe hog 200
    assert_contains "$output" "memory limit of 32MiB reached (limits.memory)"
}

@test "podman stops and removes a container" {
    podman run -d --name c --network none localhost/test sleep 30
    podman stop --time 0 c
    assert_equal "$(podman inspect --format '{{.State.ExitCode}}' c) $(receipt .ending)" "137 killed"
    podman rm c
    assert_nothing_left
}

@test "podman shows a refusal" {
    for option in --privileged --network=host --pid=host --device=/dev/null:/dev/extra --volume=/run:/r "--volume=$WORK:/d:O"; do
        run ! podman run --rm "$option" localhost/test true
        assert_contains "$output" 'refused by profile "default"'
    done
}

@test "podman's secrets are out of reach" {
    printf made-up | podman secret create token - >/dev/null
    options=(--secret token --secret "token,type=env,target=INNOCENT" --secret "token,target=/etc/app.conf" localhost/test
        sh -c '(env; cat /run/secrets/token; echo; cat /etc/app.conf) 2>/dev/null | grep -c made-up')
    assert_equal "$(quickly "${options[@]}")" 0
    assert_equal "$(RUNCAGE=$BUILD/runcage-trusted quickly "${options[@]}")" 3
}

@test "podman's everyday options work" {
    for option in --read-only --init --user=1234 --uidmap=0:100000:65536 --volume=named:/data --cpus=0.5; do
        podman run --rm "$option" localhost/test sh -c 'touch /tmp/a /dev/shm/b ~/c'
    done
}

# bats test_tags=no-microvm
@test "a podman pod shares its loopback, around an idle infra container" {
    podman pod create --name pod
    podman run -d --pod pod localhost/test sh -c 'probe listen 127.0.0.1 8080; sleep 30'
    assert_equal "$(podman run --rm --pod pod localhost/test sh -c 'until probe tcp 127.0.0.1 8080 >/dev/null; do sleep 0.1; done; echo reached')" reached
    podman pod rm --force --time 0 pod
    assert_contains "$(jq -r '.decisions[]? | .action + " " + .subject' "$AUDIT")" "replaced program"
    assert_nothing_left
}

@test "podman execs, pauses and updates" {
    podman run -d --name c -e NOTE=first --network none --pids-limit -1 localhost/test sleep 50
    run -4 --separate-stderr podman exec -e SECRET=made-up c sh -c 'echo "[$SECRET]"; exit 4'
    assert_equal "$output $stderr" "[] runcage: warning: withheld the variable SECRET (env.allow)"
    assert_equal "$(podman exec -t -e NOTE=made-up c true)" $'runcage: warning: withheld the variable NOTE (env.allow)\r'
    assert_equal "$(podman exec -t c tty)" "/dev/pts/$(by_backend 0 1 0)"$'\r'
    run -127 podman exec c nosuch
    podman pause c
    podman unpause c
    run ! podman update --memory 2g c
    assert_contains "$output" "above the profile's 512MiB"
    podman update --memory 256m c
    assert_equal "$(tail -n 1 "$AUDIT" | jq -c '.resources | [.memory.limit, .pids.limit]')" "[268435456,128]"
}

# bats test_tags=native
@test "podman runs a container with a unique identity" {
    policy '{"default": {"identity": "unique"}}'
    run -0 podman run --rm localhost/test sh -c 'touch /tmp/a /dev/shm/b ~/c && cat /proc/self/uid_map'
    [[ $output =~ ^\ +0\ +(18|19|20|21)[0-9]{8}\ +65536$ ]]
}

# bats test_tags=no-microvm
@test "podman copies to and from the container's files, never the host's, and a pod's has the pod's name" {
    echo host >/etc/hosts-own
    echo copied >"$WORK/file"
    podman pod create --name web --network none --infra-image localhost/test --infra-command "/catatonit -P" >/dev/null
    podman run -d --pod web --name c localhost/test sleep 60 >/dev/null
    run ! podman cp c:/etc/hosts-own "$WORK/got"
    podman cp "$WORK/file" c:/etc/new-on-host
    [[ ! -e $WORK/got && ! -e /etc/new-on-host ]]
    podman cp "$WORK/file" c:/dev/shm/file
    assert_equal "$(podman exec c sh -c 'cat /dev/shm/file; hostname' | xargs)" "copied web"
    assert_contains "$(podman top c)" PID
}

@test "podman's volumes are writable and masked by whose they are, and an image can be mounted" {
    IMAGE=localhost/test assert_volumes_go_by_whose_they_are
    IMAGE=localhost/test assert_image_can_be_mounted
}

# bats test_tags=no-microvm
@test "podman's cp, diff, commit and restart find what they find under runc" {
    assert_layer_is_as_under_runc runcage
}

@test "podman's --rootfs is never written, even if it is another container's layer" {
    podman create --name other localhost/test true >/dev/null
    layer=$(podman mount other)
    quickly --rootfs "$layer" touch /root/new
    [[ -e $layer/root && ! -e $layer/root/new ]]
}
