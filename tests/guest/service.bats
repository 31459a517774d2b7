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

@test "the service's sandboxes stay inside its unit's cgroup, through a reload and a restart, and go with it" {
    sed "s|^ExecStart=runcage serve|ExecStart=$RUNCAGE serve --pool 1 --base default=$PWD/rootfs|" \
        "$PROJECT/contrib/packaging/runcage-serve.service" >/etc/systemd/system/runcage-serve.service
    cp "$PROJECT/contrib/packaging/runcage-serve.socket" /etc/systemd/system/
    systemctl daemon-reload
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
