#!/usr/bin/env bats
# Real podman with an installed runcage and contrib's configuration. ../podman.bats has the everyday cases.
# shellcheck disable=SC2016

load ../engines
load ../harness

IMAGE=localhost/test:1

setup_file() {
    install_runcage
    start_outside
    install_podman
    image_archive $IMAGE sh | podman load --quiet >/dev/null
}

setup() { cd "$BATS_TEST_TMPDIR" || return; }

teardown() {
    podman pod rm --all --force --time 0 >/dev/null
    podman rm --all --force --time 0 >/dev/null
    rm -rf /etc/runcage /etc/containers/containers.conf.d/z-default.conf
}

# Without the installed folder in PATH, so that only the configuration can lead to runcage.
podman() { PATH=/usr/bin:/usr/sbin /usr/local/bin/podman "$@" 3>&-; }

@test "a runtime's name chooses the profile, and later commands need not repeat it" {
    podman --runtime runcage-agent run --detach --name box --network none $IMAGE sleep 60
    podman exec box touch /etc/new
    podman rm --force --time 0 box
    assert_equal "$(receipt .profile)" agent
    run -1 podman --runtime runcage run --rm --network none $IMAGE touch /etc/new
    assert_equal "$(receipt .profile)" default
    prints "$GVISOR_KERNEL" podman --runtime runcage-gvisor run --rm --network none $IMAGE uname -r
    assert_engine_left_nothing /run/runcage
}

@test "the commented lines make runcage the default" {
    sed 's/^#\([^ ]\)/\1/' "$SHIPPED/podman/runcage.conf" >/etc/containers/containers.conf.d/z-default.conf
    run -1 podman run --rm --network none $IMAGE touch /etc/new
    assert_contains "$output" "Read-only file system"
}

@test "a pod keeps one gateway while its containers come and go, and across a restart has its rules again" {
    allow_mock_host
    podman --runtime runcage pod create --name pod
    prints $'hello\ndenied' podman --runtime runcage run --rm --pod pod $IMAGE sh -c "$FETCH_BOTH"
    gateway=$(gateways)
    prints $'hello\ndenied' podman --runtime runcage run --rm --pod pod $IMAGE sh -c "$FETCH_BOTH"
    assert_equal "$(gateways) $(wc -w <<<"$gateway")" "$gateway 1"
    podman pod restart pod
    prints $'hello\ndenied' podman --runtime runcage run --rm --pod pod $IMAGE sh -c "$FETCH_BOTH"
    podman pod rm --force --time 0 pod
    assert_engine_left_nothing /run/runcage
    prints $'hello\nhello' podman --runtime runc run --rm $IMAGE sh -c "$FETCH_BOTH"
}

@test "a published port answers only if it is in network.listen" {
    policy '{"default": {"network": {"listen": [8080]}}}'
    podman --runtime runcage run --detach --name box --publish 8080:8080 --publish 8081:8081 $IMAGE \
        sh -c 'echo well >/tmp/index.html; httpd -p 8081 -h /tmp; exec httpd -f -p 8080 -h /tmp'
    fetch() { ip netns exec outside curl --silent --noproxy '*' --max-time 2 "http://$NODE:$1/"; }
    patiently prints well fetch 8080
    prints well podman exec box wget -qO- http://localhost:8081/
    run ! fetch 8081
}

@test "a harness gets the same files, output and statuses as under runc" {
    harness_image | podman load --quiet >/dev/null
    compare_with_runc work_under podman
}
