#!/usr/bin/env bats
# Real dockerd, with contrib's daemon.json.
# shellcheck disable=SC2016,SC2154

load ../engines
load ../harness
load ../layer
load ../volumes

STATE=/run/docker/runtime-runc/moby
IMAGE=localhost/test:1
export DOCKER_HOST=unix:///run/docker.sock DOCKER_CONFIG=/var/tmp/docker-client

setup_file() {
    install_runcage
    start_outside
    start_containerd
    rm -rf /etc/docker
    start_daemon_with_own_sysctls dockerd dockerd --containerd /run/containerd/containerd.sock
    patiently docker info
    # What `systemctl reload docker` does.
    install -D -m 644 "$SHIPPED/docker/daemon.json" /etc/docker/daemon.json
    kill -HUP "$(</run/dockerd.test-pid)"
    patiently mentions runcage-agent docker info
    image_archive $IMAGE sh | docker load --quiet >/dev/null
    docker network create users >/dev/null
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
    docker ps --all --quiet | xargs -r docker rm --force >/dev/null
    rm -rf /etc/runcage
}

engine() { docker "$@"; }
run_under() { docker run --runtime "$@"; }
docker_run() { docker run --runtime "${RUNTIME:-runcage}" "$@"; }

@test "docker runs a container with no secrets, no network and a read-only base, and gets its status" {
    options=(--rm --env API_KEY=made-up "$IMAGE"
        sh -c "echo \"[\$API_KEY]\"; touch /new 2>/dev/null && echo written; probe tcp $OUTSIDE 80; exit 42")
    run -42 --separate-stderr docker_run "${options[@]}"
    assert_equal "$stderr" "runcage: warning: withheld the variable API_KEY (env.allow)"
    assert_equal "$output $(receipt .exitCode)" $'[]\nECONNREFUSED 42'
    assert_engine_left_nothing $STATE
    RUNTIME=runc run -42 docker_run "${options[@]}"
    assert_equal "$output" $'[made-up]\nwritten\nok'
}

@test "docker's runtime names choose the profile" {
    RUNTIME=runcage-agent docker_run --rm "$IMAGE" touch /new
    assert_equal "$(receipt .profile)" agent
    RUNTIME=runcage-gvisor prints "$GVISOR_KERNEL" docker_run --rm "$IMAGE" uname -r
}

@test "docker passes input, output, a terminal, a cap's reason, and the statuses of a bad command" {
    assert_equal "$(seq 50000 | docker_run --rm -i "$IMAGE" cat | sha256sum)" "$(seq 50000 | sha256sum)"
    assert_equal "$(docker_run --rm -t "$IMAGE" tty)" $'/dev/pts/0\r'
    run -137 docker_run --rm --memory 32m "$IMAGE" probe hog 200
    assert_contains "$output" "memory limit of 32MiB reached (limits.memory)"
    run -127 docker_run --rm "$IMAGE" nosuch
    run -126 docker_run --rm "$IMAGE" /etc/passwd
}

@test "docker's everyday options work" {
    for option in --read-only --init --user=1234 --volume=named:/data --tmpfs=/cache --cpus=0.5 --network=none --workdir=/new; do
        echo "$option"
        docker_run --rm "$option" "$IMAGE" sh -c 'touch /tmp/a /dev/shm/b ~/c'
    done
}

@test "docker's volumes are writable and masked by whose they are, and an image can be mounted" {
    assert_volumes_go_by_whose_they_are
    assert_image_can_be_mounted
    run_under runcage-agent --rm --volume /var/lib/docker/volumes/named/_data:/v/path "$IMAGE" sh -c "$TRY_VOLUMES" >seen
    assert_equal "$(<seen)" "path:ro:"
}

@test "the remedies in the docs cure their surprises" {
    mkdir -m 555 work
    options=(--rm --env CI=github --volume "$PWD/work:/work" --volume named:/named "$IMAGE"
        sh -c 'echo "[$CI]"; for folder in /work /named /etc; do touch $folder/new 2>/dev/null && echo $folder; done; true')
    prints "[]" docker_run "${options[@]}"
    policy "$(jq -n --arg work "$PWD/*" '{default: {env: {allow: ["CI"]}, mounts: {writable: [$work], volumes: "all"},
        root: "overlay", capabilities: ["DAC_OVERRIDE"]}}')"
    prints $'[github]\n/work\n/named\n/etc' docker_run "${options[@]}"

    docker_run --detach --name box "$IMAGE" sleep 60
    docker exec box sh -c 'echo result >/tmp/new'
    docker cp box:/tmp/new .
    assert_equal "$(<new) $(runcage --root $STATE list --quiet | wc -l)" "result 1"
}

@test "docker's cp, diff, commit and restart find what they find under runc, on gVisor too" {
    assert_layer_is_as_under_runc runcage runcage-gvisor
}

@test "docker execs, checks health, pauses, updates, restarts and stops" {
    docker_run --detach --name box --health-cmd true --health-interval 200ms "$IMAGE" sh -c 'trap "exit 3" TERM; sleep 60 & wait'
    run -4 --separate-stderr docker exec --env SECRET=made-up box sh -c 'echo "[$SECRET]"; exit 4'
    assert_equal "$output" "[]"
    run -127 docker exec box nosuch
    patiently prints healthy docker inspect --format '{{.State.Health.Status}}' box
    assert_contains "$(docker top box)" "sleep 60"
    docker pause box
    docker unpause box
    run ! docker update --memory 2g --memory-swap 2g box
    assert_contains "$output" "above the profile's 512MiB"
    prints 0 docker inspect --format '{{.HostConfig.Memory}}' box
    docker update --memory 512m --memory-swap 512m --pids-limit 50 box
    assert_equal "$(jq -sc 'map(select(.event == "update")) | last.resources | [.memory.limit, .pids.limit]' "$AUDIT")" "[536870912,50]"
    docker restart box
    patiently docker exec box pidof sleep
    docker stop box
    assert_equal "$(docker inspect --format '{{.State.ExitCode}}' box)" 3
    assert_engine_left_nothing $STATE
}

@test "docker shows a refusal" {
    for option in --privileged --network=host --pid=host --ipc=host --device=/dev/null:/dev/extra --volume=/run/docker.sock:/s; do
        run -125 docker_run --rm "$option" "$IMAGE" true
        assert_contains "$output" 'refused by profile "default"'
    done
    assert_engine_left_nothing $STATE
}

@test "on a user network, no DNS query leaves through Docker's own resolver" {
    # Docker redirects port 53 to ports of its own choosing, which a workload can look up and use.
    ask='port=$(awk "\$2 ~ /^0B00007F/ {print substr(\$2, 10)}" /proc/net/udp)
        for server in 127.0.0.11 127.0.0.11:$((0x$port)); do timeout 3 nslookup -type=a $0-${server##*[.:]}.example $server & done; wait'
    docker_run --rm --network users "$IMAGE" sh -c "$ask" caged
    RUNTIME=runc docker_run --rm --network users "$IMAGE" sh -c "$ask" free
    assert_equal "$(grep -o 'query.* free-[0-9]*' /var/log/dns.log | sort -u | wc -l)" 2
    assert_lacks "$(</var/log/dns.log)" caged
}

@test "an allowed host is reachable from the default network and from a user network" {
    allow_mock_host
    for network in bridge users; do
        asked=$(wc -l </var/log/dns.log)
        prints $'hello\ndenied' docker_run --rm --network $network "$IMAGE" sh -c "$FETCH_BOTH"
        assert_lacks "$(tail -n +$((asked + 1)) /var/log/dns.log)" other.example
        RUNTIME=runc prints $'hello\nhello' docker_run --rm --network $network "$IMAGE" sh -c "$FETCH_BOTH"
        assert_contains "$(tail -n +$((asked + 1)) /var/log/dns.log)" other.example
    done
    assert_engine_left_nothing $STATE
}

@test "another container's network or processes can be joined only under the same profile" {
    for RUNTIME in runc runcage-agent runcage; do
        docker_run --detach --name "under-$RUNTIME" "$IMAGE" sh -c 'probe listen 127.0.0.1 8080; exec sleep 60'
    done
    for option in --network --pid; do
        for other in runc runcage-agent; do
            run -125 docker_run --rm "$option" "container:under-$other" "$IMAGE" true
            assert_contains "$output" "is in use by something that is not a runcage container with the same profile"
        done
    done
    patiently docker_run --rm --network container:under-runcage "$IMAGE" probe tcp 127.0.0.1 8080
    assert_contains "$(docker_run --rm --pid container:under-runcage "$IMAGE" ps)" "sleep 60"
}

@test "a harness gets the same files, output and statuses as under runc" {
    harness_image | docker load --quiet >/dev/null
    compare_with_runc work_under docker
}
