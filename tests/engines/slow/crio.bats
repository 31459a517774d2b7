#!/usr/bin/env bats
# CRI-O's calling conventions, as read from its source, replayed through the real conmon. CRI-O itself is not run.
# It pins a pod's namespaces to files, and runs no pause container.
# shellcheck disable=SC2016

load ../engines

STORAGE=/run/containers/storage/overlay-containers
POD_FILES=/var/lib/kubelet/pods/pod-uid

setup_file() {
    install_runcage
    start_outside
    make_rootfs /var/tmp/rootfs
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    use_handler runcage
    make_sandbox
}

teardown() {
    local id
    for id in $(runtime list -q); do runtime delete --force "$id"; done
    umount /run/{ipcns,utsns}/pod "$STORAGE/sandbox/userdata/shm" /var/lib/containers/storage/overlay/*/merged || true
    ip link delete pod
    ip netns delete pod
    rm -rf "$STORAGE" "$POD_FILES" /var/lib/containers /run/crio /etc/runcage
}

# As CRI-O reads contrib's file: with no runtime_path, the handler's name is looked up in PATH.
use_handler() {
    ROOT=$(/usr/bin/python3 -c 'import sys, tomllib
print(tomllib.load(sys.stdin.buffer)["crio"]["runtime"]["runtimes"][sys.argv[1]]["runtime_root"])' "$1" <"$SHIPPED/crio/50-runcage.conf")
    HANDLER=$(command -v "$1")
}

# Its calls have no environment.
runtime() { env -i "$HANDLER" --root "$ROOT" "$@"; }

make_sandbox() {
    local files=$STORAGE/sandbox/userdata
    mkdir -p /run/{ipcns,utsns} /run/crio/exits "$files/shm" "$POD_FILES/volumes/kubernetes.io~projected/token"
    touch /run/{ipcns,utsns}/pod "$files"/{hostname,.containerenv} "$POD_FILES/etc-hosts"
    echo "nameserver $OUTSIDE" >"$files/resolv.conf"
    echo made-up >"$POD_FILES/volumes/kubernetes.io~projected/token/token"
    mount -t tmpfs -o mode=1777,size=64m shm "$files/shm"
    unshare --ipc=/run/ipcns/pod --uts=/run/utsns/pod true
    ip netns add pod
    ip link add pod type veth peer name eth0 netns pod
    ip address add 10.85.0.1/24 dev pod
    ip link set pod up
    printf '%s\n' 'address add 10.85.0.2/24 dev eth0' 'link set eth0 up' 'link set lo up' 'route add default via 10.85.0.1' | ip -n pod -batch -
}

# make_bundle ID SCRIPT [FILTER]
make_bundle() {
    local bundle=$STORAGE/$1/userdata layer=/var/lib/containers/storage/overlay/$1
    mkdir -p "$bundle/run/secrets" "$layer"/{diff,work,merged} "$POD_FILES/containers/$1"
    install -m 666 /dev/null "$POD_FILES/containers/$1/log"
    echo made-up >"$bundle/run/secrets/subscription"
    mount -t overlay -o "lowerdir=/var/tmp/rootfs,upperdir=$layer/diff,workdir=$layer/work" overlay "$layer/merged"
    mkdir -p /var/lib/containers/storage/overlay-containers
    jq -n --arg id "$1" '[{$id, layer: $id}]' >/var/lib/containers/storage/overlay-containers/containers.json
    jq --arg id "$1" --arg script "$2" --arg bundle "$bundle" --arg rootfs "$layer/merged" --arg sandbox "$STORAGE/sandbox/userdata" \
        --arg pod $POD_FILES '
        def bind($source; $destination): {$source, $destination, type: "bind", options: ["rw", "rbind", "rprivate", "bind"]};
        .root = {path: $rootfs} | .hostname = "job"
        | .process += {args: ["sh", "-c", $script], env: ["PATH=/bin", "HOSTNAME=job"], oomScoreAdj: 1000}
        | .mounts |= map(select(.destination | IN("/dev/shm", "/run") | not)) + [
            (("shm", "resolv.conf", "hostname", ".containerenv") as $name
             | bind("\($sandbox)/\($name)"; {shm: "/dev/shm", ".containerenv": "/run/.containerenv"}[$name] // "/etc/\($name)")),
            bind("\($pod)/etc-hosts"; "/etc/hosts"), bind("\($pod)/containers/\($id)/log"; "/dev/termination-log"),
            bind("\($bundle)/run/secrets"; "/run/secrets"),
            bind("\($pod)/volumes/kubernetes.io~projected/token"; "/var/run/secrets/kubernetes.io/serviceaccount")]
        | .linux.cgroupsPath = "/kubepods/besteffort/podpod-uid/crio-\($id)"
        | .linux.resources += {cpu: {shares: 2, quota: 0, period: 100000}, memory: {}, pids: {limit: -1}}
        | .linux.namespaces = [{type: "pid"}, {type: "mount"}, {type: "network", path: "/var/run/netns/pod"},
            {type: "ipc", path: "/var/run/ipcns/pod"}, {type: "uts", path: "/var/run/utsns/pod"}]
        | .annotations = {"io.container.manager": "cri-o", "io.kubernetes.cri-o.ContainerType": "container",
            "io.kubernetes.cri-o.ImageName": "localhost/test:1", "io.kubernetes.cri-o.SandboxID": "sandbox",
            "io.kubernetes.container.name": $id, "io.kubernetes.container.terminationMessagePath": "/dev/termination-log",
            "io.kubernetes.pod.name": "job", "io.kubernetes.pod.namespace": "agents", "io.kubernetes.pod.uid": "pod-uid",
            "org.systemd.property.CollectMode": "\u0027inactive-or-failed\u0027"}
        | '"${3:-.}" "$PROJECT/tests/fixtures/config.json" >"$bundle/config.json"
}

# monitor ID CONMON-OPTION...: conmon's answer is left in ID.sync, and the output in ID.log.
monitor() {
    rm -f "$1.sync" "$1.log"
    env -i _OCI_SYNCPIPE=3 "$(command -v conmon)" -c "$1" -n "$1" -r "$HANDLER" --runtime-arg "--root=$ROOT" -l "$PWD/$1.log" \
        --socket-dir-path /run/crio "${@:2}" 3>"$1.sync" </dev/null &>/dev/null || true
    patiently test -s "$1.sync"
}

# create_container ID SCRIPT [FILTER]
create_container() {
    local bundle=$STORAGE/$1/userdata
    make_bundle "$@"
    monitor "$1" -u "$1" -b "$bundle" -p "$bundle/pidfile" -P "$bundle/conmon-pidfile" --persist-dir "$bundle" --exit-dir /run/crio/exits
}

start_container() { create_container "$@" && runtime start "$1"; }
exit_code() { patiently test -s "/run/crio/exits/$1" && cat "/run/crio/exits/$1"; }
logs() { cut -d' ' -f4- "$1.log"; }

# finish_container ID SCRIPT [FILTER]: prints its output and status.
finish_container() {
    local code
    start_container "$@" && code=$(exit_code "$1") && runtime delete --force "$1" && logs "$1" && echo "$code"
}

# process_file ID TERMINAL SCRIPT
process_file() {
    jq --argjson terminal "$2" --arg script "$3" '.process + {$terminal, args: ["sh", "-c", $script]}' \
        "$STORAGE/$1/userdata/config.json" >process.json
}

@test "each of contrib's handlers answers the questions that CRI-O asks at start-up" {
    for name in runcage runcage-agent runcage-gvisor runcage-agent-gvisor; do
        use_handler $name
        assert_contains "$(env -i "$HANDLER" --version)" "runcage version "
        env -i "$HANDLER" features 2>&1 | jq -e '.ociVersionMin and .ociVersionMax and (.mountOptions | index("rro"))'
    done
}

@test "a container has no secrets and no network, and conmon gets its output and status" {
    keyed='.process.env += ["API_KEY=made-up"]'
    look="cat /run/secrets/subscription /var/run/secrets/kubernetes.io/serviceaccount/token 2>/dev/null
        echo \"[\$API_KEY]\"; probe tcp $OUTSIDE 80; exit 42"
    assert_equal "$(finish_container c "$look" "$keyed" | grep -vF "runcage: warning: withheld the variable API_KEY (env.allow)" | xargs)" "[] ECONNREFUSED 42"
    assert_engine_left_nothing "$ROOT"
    assert_equal "$(HANDLER=/usr/local/bin/runcage-trusted finish_container free "$look" "$keyed" | xargs)" "made-up made-up [made-up] ok 42"
}

@test "a refusal reaches CRI-O through conmon, and the delete that follows succeeds" {
    create_container c true '.linux.namespaces |= map(select(.type != "network"))'
    assert_equal "$(jq .pid c.sync)" -1
    assert_contains "$(jq -r .message c.sync)" 'refused by profile "default": the bundle has no network namespace'
    runtime delete --force c
    assert_engine_left_nothing "$ROOT"
}

@test "state, update, pause, resume and both kinds of stop" {
    create_container c 'sleep 60'
    assert_equal "$(runtime state c | jq -c '[.status, .pid]')" "[\"created\",$(jq .pid c.sync)]"
    runtime start c
    runtime update --resources - c <<<'{"memory": {"limit": 67108864, "swap": 67108864}, "cpu": {"shares": 10, "quota": 50000, "period": 100000}}'
    assert_equal "$(tail -n 1 "$AUDIT" | jq -c '.resources | [.memory.limit, .cpu.quota]')" "[67108864,50000]"
    runtime pause c
    runtime resume c
    runtime kill c 15
    runtime kill c KILL
    assert_equal "$(exit_code c) $(runtime state c | jq -r .status)" "137 stopped"
    runtime delete --force c
    assert_engine_left_nothing "$ROOT"
}

@test "an exec works streamed, on CRI-O's own terminal, and as a probe that may time out" {
    start_container c 'exec sleep 60' '.process.env += ["API_KEY=made-up"]'
    process_file c false 'cat; echo "[$API_KEY]"; exit 4'
    run -4 runtime exec --process process.json c <<<typed
    assert_equal "$output" $'typed\n[]'

    mkfifo keys
    process_file c true 'tty; exit 5'
    run -5 command script --quiet --return --command "env -i $HANDLER --root $ROOT exec --process process.json c" /dev/null <>keys
    assert_contains "$output" /dev/pts/0

    # The pid file exists already.
    exec_sync() { : >pid && monitor c -e -p "$PWD/pid" --sync --exec-process-spec "$PWD/process.json" "$@"; }
    process_file c false 'echo probed; exit 6'
    exec_sync
    assert_equal "$(logs c) $(jq .exit_code c.sync)" "probed 6"
    process_file c false 'exec sleep 50'
    exec_sync -T 1
    assert_contains "$(<c.sync)" "timed out"
    count_processes() { runtime ps --format json c | jq length; }
    patiently prints 1 count_processes
}

@test "containers of a pod share localhost and /dev/shm, and one under another profile is refused" {
    start_container server 'echo shared >/dev/shm/note; probe listen 127.0.0.1 8080; sleep 60'
    assert_equal "$(finish_container client 'until probe tcp 127.0.0.1 8080 >/dev/null; do sleep 0.1; done; cat /dev/shm/note' | xargs)" "shared 0"
    use_handler runcage-agent
    create_container other true
    assert_contains "$(<other.sync)" "not a runcage container with the same profile"
}

@test "with no pause container, each container in turn has the pod's rules, and those that overlap have one gateway" {
    allow_mock_host
    prints $'hello\ndenied\n0' finish_container init "$FETCH_BOTH"
    start_container first "$FETCH_BOTH; exec sleep 60"
    patiently prints $'hello\ndenied' logs first
    gateway=$(gateways)
    start_container second "until [ -e /dev/shm/go ]; do sleep 0.1; done; $FETCH_BOTH; exec sleep 60"
    runtime delete --force first
    touch "$STORAGE/sandbox/userdata/shm/go"
    patiently prints $'hello\ndenied' logs second
    assert_equal "$(gateways) $(wc -w <<<"$gateway")" "$gateway 1"
    runtime delete --force second
    assert_equal "$(runcage audit show --json second | jq -c 'map(select(.event == "network").pod) | unique')" \
        '[{"namespace":"agents","name":"job","uid":"pod-uid"}]'
    assert_engine_left_nothing "$ROOT"
    assert_equal "$(ip netns exec pod nft list tables)" ""
}

@test "a cap's reason reaches the termination log" {
    start_container c 'sleep 60' '.annotations["io.runcage.limits.wallTime"] = "300ms"'
    assert_equal "$(exit_code c) $(<"$POD_FILES/containers/c/log")" "137 runcage: stopped: wall time limit of 300ms reached (limits.wallTime)"
}
