#!/usr/bin/env bats
# identity: unique, and running without root.
# shellcheck disable=SC2016

load helpers

host_uid() { awk '/^Uid/ {print $2}' "/proc/$(state_of "$1" pid)/status"; }

as_user() { setpriv --reuid 4242 --regid 4242 --clear-groups env XDG_RUNTIME_DIR="$WORK/user" HOME="$WORK/user" "$WORK/runcage" "$@"; }

become_users_bundle() {
    cp "$RUNCAGE" "$WORK/runcage"
    mkdir "$WORK/user"
    rm config.json
    chown -R 4242:4242 "$WORK/user" .
    as_user spec --rootless
    config '.process.terminal = false'
}

# bats test_tags=guest,native
@test "each execution has host IDs of its own, at once or in a row" {
    policy '{"default": {"identity": "unique"}}'
    args sleep 60
    for id in a b; do start_detached $id && uids+=("$(host_uid $id)"); done
    runcage delete --force b
    start_detached b
    uids+=("$(host_uid b)")
    assert_equal "$(printf '%s\n' "${uids[@]}" | sort -u | awk '$1 >= 1879048192' | wc -l)" 3
    assert_equal "$(runcage exec a sh -c 'touch /tmp/a /workspace/b ~/c && echo $(id -u; cat /proc/self/uid_map)')" "0 0 ${uids[0]} 65536"
}

@test "under a unique identity the image's files are the workload's own, and the host's are not" {
    policy '{"default": {"identity": "unique", "root": "overlay"}}'
    mkdir "$WORK/data"
    install -m 600 <(echo image) rootfs/etc/private
    install -m 600 <(echo host) "$WORK/data/private"
    bind_mount "$WORK/data" /data
    script 'cat /etc/private /data/private 2>&1; touch /etc/new'
    run -0 runcage run c
    assert_equal "$output" $'image\ncat: can\'t open \'/data/private\': Permission denied'
}

# bats test_tags=native
@test "a unique identity works in an engine's network namespace, and is refused beside the bundle's own" {
    policy '{"default": {"identity": "unique"}}'
    ip netns add engine
    join_namespace network /run/netns/engine
    config '.linux.sysctl = {"net.ipv4.ip_unprivileged_port_start": "9"}'
    script 'ls /sys/class/net; cat /proc/sys/net/ipv4/ip_unprivileged_port_start'
    assert_equal "$(runcage run c | xargs)" "lo 9"
    use_user_namespace
    assert_refused "brings a user namespace"
}

@test "a user can run, exec into and delete a plain container" {
    become_users_bundle
    mkdir "$WORK/data"
    echo content >"$WORK/data/file"
    bind_mount "$WORK/data" /data ro
    script 'echo $(id -u) $(cat /data/file) $(hostname); exec sleep 60'
    as_user --profile trusted run -d c </dev/null >"$WORK/out" 2>&1 3>&-
    eventually grep -qx "0 content runcage" "$WORK/out"
    assert_equal "$(as_user exec c cat /proc/1/comm)" sleep
    as_user delete --force c
    assert_equal "$(AUDIT=$WORK/user/.local/state/runcage/audit.jsonl events)" "start exec exec-end end"
    assert_equal "$(ls -A "$WORK/user/runcage")" ""
}

# bats test_tags=native
@test "without delegation, a user's caps are refused with the way to get it" {
    become_users_bundle
    script 'echo ran'
    run -1 as_user run c
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'refused by profile "default": the limits cannot be applied'
    assert_contains "$output" "Delegate=cpu memory pids"
    assert_equal "$(AUDIT=$WORK/user/.local/state/runcage/audit.jsonl events)" refused
    config '.linux.resources.pids.limit = 5'
    run -1 as_user --profile trusted run c
    assert_contains "$output" "Delegate=cpu memory pids"
}
