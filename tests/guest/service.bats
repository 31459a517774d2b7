#!/usr/bin/env bats
# The units of `serve`, under a running systemd on cgroup v2.
# shellcheck disable=SC2034
# bats file_tags=guest

load ../helpers
load ../service/service

SOCKET=/run/runcage.sock
UNIT=/sys/fs/cgroup/system.slice/runcage-serve.service

teardown() {
    systemctl stop runcage-serve.socket runcage-serve.service
    teardown_bundle
}

cgroup_of() { echo "/sys/fs/cgroup$(cut -d: -f3 "/proc/$1/cgroup")"; }
launcher() { systemctl show -P MainPID runcage-serve.service; }

# install_units FLAG...
install_units() {
    sed "s|^ExecStart=runcage serve|ExecStart=$RUNCAGE serve $* --base default=$PWD/rootfs|" \
        "$PROJECT/contrib/packaging/runcage-serve.service" >/etc/systemd/system/runcage-serve.service
    cp "$PROJECT/contrib/packaging/runcage-serve.socket" /etc/systemd/system/
    systemctl daemon-reload
}

@test "the service's sandboxes stay inside its unit's cgroup, through a reload and a restart, and go with it" {
    install_units --pool 1
    systemctl start runcage-serve.socket
    execute_warm 'cat /sys/fs/cgroup/memory.max'
    assert_equal "$(body .stdout)" 536870912
    assert_api_confined "$(api_of "$(launcher)")"
    systemctl reload runcage-serve.service
    eventually metric_is reloads_total 1

    post_as 0 running '{"command": ["sleep", "50"]}'
    eventually has_events "start end start"
    local id first
    id=$(tail -n 1 "$AUDIT" | jq -r .container)
    first=$(launcher)
    assert_equal "$(dirname "$(cgroup_of "$(state_of "$id" pid)")") $(cgroup_of "$first")" "$UNIT $UNIT/launcher"

    kill -9 "$first"
    eventually is_serving
    execute_warm true
    assert_equal "$(cgroup_of "$(launcher)")" "$UNIT/launcher"
    systemctl stop runcage-serve.socket runcage-serve.service
    [[ ! -e $UNIT ]]
    assert_nothing_left
}

@test "a lasting sandbox has a scope of its own, and outlives a restart of the unit" {
    local key id
    key=$(runcage key create --tenant acme)
    with_key() { curl -sf -H "X-API-Key: $key" "http://127.0.0.1:3000$1" "${@:2}"; }
    install_units --pool 0 --listen 127.0.0.1:3000
    systemctl start runcage-serve.service
    eventually is_serving
    id=$(with_key /v2/sandboxes -d '{"templateID": "base", "timeout": 3600}' | jq -r .sandboxID)
    assert_contains "$(cgroup_of "$(warden_of "$id")")" "$id.scope"

    systemctl restart runcage-serve.service
    eventually is_serving
    assert_equal "$(runcage sandbox exec "$id" -- echo alive)" alive
    with_key "/sandboxes/$id" -X DELETE
    runcage key revoke "$key"
    systemctl stop runcage-serve.socket runcage-serve.service
    assert_nothing_left
}
