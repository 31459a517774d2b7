#!/usr/bin/env bats
# A node as most real ones are: the kubelet's systemd driver, on cgroup v2. A control plane would take
# minutes under emulation, so the kubelet runs alone, with a static pod and runcage as the default handler.
# shellcheck disable=SC2016,SC2034
# bats file_tags=guest

load ../engines/cluster

SHIPPED=$PROJECT/contrib
PATIENCE=300
PATH=$BUILD:$PATH

setup() { has_kubernetes || skip "Kubernetes comes from conda-forge, which takes micromamba"; }

teardown() {
    for name in kubelet containerd; do
        if [[ -e /run/$name.test-pid ]]; then stop_daemon $name KILL; fi
    done
    rm -rf /etc/runcage /var/{lib,log}/runcage
}

ask_kubelet() { curl --silent --fail --insecure --noproxy '*' "https://127.0.0.1:10250/$1" | jq -rc "$2"; }
status_of() { ask_kubelet pods ".items[0].status.containerStatuses[] | select(.name == \"$1\") | $2"; }

@test "under the kubelet's systemd driver a pod has its caps, its statistics and its endings, and leaves nothing" {
    policy '{"default": {"limits": {"wallTime": "30m"}}}'
    configure_pod_network
    DEFAULT_HANDLER=runcage start_containerd
    import_images
    mkdir /var/tmp/pods
    touch /etc/resolv.conf
    CLASS=none pod_manifest pod 'exec sleep 3000' '.containers += [container("hog"; "probe hog 200") + {resources: {limits: {memory: "32Mi"}}}]' \
        >/var/tmp/pods/pod.json
    start_kubelet --pod-manifest-path /var/tmp/pods

    patiently prints "137 OOMKilled runcage: stopped: memory limit of 32MiB reached (limits.memory)" \
        status_of hog '.state.terminated | "\(.exitCode) \(.reason) \(.message)"'
    id=$(status_of main '.containerID | ltrimstr("containerd://")')
    cgroup=$(cut -d: -f3 "/proc/$(runcage --root "$STATE" state "$id" | jq .pid)/cgroup")
    [[ $cgroup == /kubepods.slice/*/cri-containerd-$id.scope/container ]]
    assert_equal "$(cat "/sys/fs/cgroup$cgroup"/{memory,pids}.max | xargs)" "536870912 128"
    patiently prints true ask_kubelet stats/summary '.pods[0].containers[] | select(.name == "main").memory.workingSetBytes > 0'

    rm /var/tmp/pods/pod.json
    assert_engine_left_nothing "$STATE"
    patiently prints "" find /sys/fs/cgroup/kubepods.slice -name '*.scope'
    assert_equal "$(receipts 'map(.teardown)')" '["clean","clean","clean"]'
}
