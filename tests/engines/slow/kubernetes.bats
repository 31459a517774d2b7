#!/usr/bin/env bats
# A real single-node Kubernetes on containerd, with the files in contrib/.
# shellcheck disable=SC2016,SC2030,SC2031

load ../cluster
load ../harness
load ../volumes

# Debian 12's runc is too old for a pod with a user namespace.
export RUNC=$PEERS/runc

setup_file() {
    has_kubernetes || return 0
    start_cluster
}

setup() {
    has_kubernetes || skip "Kubernetes comes from conda-forge, which takes micromamba"
    cd "$BATS_TEST_TMPDIR" || return
    policy '{"default": {"limits": {"wallTime": "10m"}}}'
}

teardown() {
    has_kubernetes || return 0
    if [[ -z ${BATS_TEST_COMPLETED:-} ]]; then
        kubectl get pods -o wide
        kubectl get events --field-selector type=Warning | tail
    fi
    kubectl delete jobs,pods --all --wait=false >/dev/null
    rm -rf /etc/runcage
}

UNTIL_STOPPED='trap "exit 0" TERM; sleep 600 & wait'

assert_node_is_clean() {
    delete_pods
    assert_engine_left_nothing "$STATE"
    patiently prints "" find /sys/fs/cgroup -path '*/kubepods/*' -name 'pod*' -prune
    patiently prints "" find /run/netns -name 'cni-*'
    assert_equal "$(jq -c 'select(.teardown and .teardown != "clean")' "$AUDIT")" ""
}

@test "the example agent pod runs, and kubectl exec works with and without a terminal" {
    patiently kubectl apply -f "$SHIPPED/kubernetes/agent-pod.yaml"
    await_ready agent
    assert_equal "$(runcage --root "$STATE" list --quiet | wc -l)" 2
    run -4 --separate-stderr kubectl exec agent -- sh -c 'echo $TASK_SESSION >note && cat /workspace/note; exit 4'
    assert_equal "$output" example
    assert_equal "$(seq 50000 | kubectl exec -i agent -- wc -l)" 50000
    # The terminal stays open until the shell has gone, as a person's would.
    mkfifo keys
    echo 'echo "on $(tty)"; exit 5' >keys &
    run -5 command script --quiet --return --command 'kubectl exec -it agent -- sh' /dev/null <>keys
    assert_contains "$output" "on /dev/pts/0"
    assert_node_is_clean
    assert_equal "$(receipts 'map(select(.program == "sleep" and .codeSha256)) | last | [.profile, .principal, .image.name]')" \
        "[\"agent\",\"example-agent\",\"$IMAGE\"]"
}

# shellcheck disable=SC2317 # work_in_container calls these
work_in_pod() {
    local name=harness-$1
    in_container() { kubectl exec "$name" -- "$@"; }
    copy_in() { kubectl cp "$1" "$name:$2"; }
    copy_out() { kubectl cp "$name:$1" "$2" >/dev/null; }
    CLASS=$([[ $1 == runc ]] && echo none || echo "$1") IMAGE=$HARNESS_IMAGE pod "$name" 'exec sleep infinity'
    await_ready "$name"
    work_in_container "$1"
}

@test "a harness gets the same files, output and statuses as under runc" {
    harness_image | ctr --namespace k8s.io images import - >/dev/null
    compare_with_runc work_in_pod
}

# containerd 1.6 drops what it has not yet logged when a container exits, under runc too. So this one waits.
@test "kubectl logs has all of a pod's output, and its status is the program's" {
    pod logs 'seq 20000; until [ -e /tmp/go ]; do sleep 0.1; done; exit 42'
    patiently prints "$(seq 20000)" kubectl logs logs
    kubectl exec logs -- touch /tmp/go || true
    await_phase logs Failed
    prints 42 pod_field logs '.status.containerStatuses[0].state.terminated.exitCode'
}

@test "a pod has its ConfigMaps, and none of the secrets that it has without the class" {
    kubectl create secret generic secret --from-literal key=made-up
    kubectl create configmap settings --from-literal key=plain
    look='for path in /var/run/secrets/kubernetes.io/serviceaccount/token /secret/key /secret-part /settings/key /settings-part; do
        [ -s $path ] && echo $path; done; echo "[$FROM_SECRET]"'
    volumes='.volumes = [{name: "secret", secret: {secretName: "secret"}}, {name: "settings", configMap: {name: "settings"}}]
        | .containers[0].volumeMounts = [.volumes[] | {name, mountPath: "/\(.name)"}, {name, mountPath: "/\(.name)-part", subPath: "key"}]
        | .containers[0].env = [{name: "FROM_SECRET", valueFrom: {secretKeyRef: {name: "secret", key: "key"}}}]'
    pod secrets "$look" "$volumes"
    CLASS=none pod secrets-free "$look" "$volumes"
    assert_equal "$(logs_when_done secrets | LC_ALL=C sort | xargs)" \
        "/settings-part /settings/key [] runcage: warning: withheld the variable FROM_SECRET (env.allow)"
    assert_equal "$(logs_when_done secrets-free | xargs)" \
        "/var/run/secrets/kubernetes.io/serviceaccount/token /secret/key /secret-part /settings/key /settings-part [made-up]"
}

@test "a pod reaches neither the API server, a neighbour nor the outside, as it does without the class" {
    CLASS=none pod neighbour "httpd -p 8080; $UNTIL_STOPPED" '.containers[0].readinessProbe = {tcpSocket: {port: 8080}, periodSeconds: 1}'
    await_ready neighbour
    reach="probe tcp $NODE 6443; probe tcp $(pod_field neighbour .status.podIP) 8080; probe tcp $OUTSIDE 80; true"
    pod sealed "$reach"
    CLASS=none pod sealed-free "$reach"
    assert_equal "$(logs_when_done sealed | xargs)" "ECONNREFUSED ECONNREFUSED ECONNREFUSED"
    assert_equal "$(logs_when_done sealed-free | xargs)" "ok ok ok"
}

@test "hostNetwork, hostPID, hostIPC, privileged and an engine's folder are refused, readably, and run without the class" {
    declare -A asks=(
        [network]='.hostNetwork = true' [pid]='.hostPID = true' [ipc]='.hostIPC = true'
        [privileged]='.containers[0].securityContext.privileged = true'
        [folder]='.volumes = [{name: "v", hostPath: {path: "/run/containerd"}}] | .containers[0].volumeMounts = [{name: "v", mountPath: "/v"}]')
    declare -A reasons=([network]="the bundle has no network namespace" [pid]="the bundle has no pid namespace"
        [ipc]="the bundle has no ipc namespace" [privileged]="mount /sys is a writable sysfs" [folder]="mount /run/containerd ")
    for name in "${!asks[@]}"; do
        pod "$name" 'echo ran' "${asks[$name]}"
        CLASS=none pod "$name-free" 'echo ran' "${asks[$name]}"
    done
    for name in "${!asks[@]}"; do
        patiently mentions "refused by profile \"default\": ${reasons[$name]}" kubectl describe pod "$name"
        assert_lacks "$(kubectl logs "$name" 2>/dev/null)" ran
        assert_equal "$(logs_when_done "$name-free")" ran
    done
}

@test "an init container, a sidecar and the main one share an emptyDir, localhost and /dev/shm" {
    CLASS=runcage-agent pod whole 'until wget -qO- http://localhost:8080/note; do sleep 0.1; done 2>/dev/null; cat /dev/shm/note' '
        .initContainers = [container("init"; "echo from init >/shared/note"),
            container("sidecar"; "echo from the sidecar >/dev/shm/note; exec httpd -f -p 8080 -h /shared") + {restartPolicy: "Always"}]
        | .initContainers[].volumeMounts = [{name: "shared", mountPath: "/shared"}] | .volumes = [{name: "shared", emptyDir: {}}]'
    assert_equal "$(logs_when_done whole -c main)" $'from init\nfrom the sidecar'
}

@test "a pod's own volumes are writable and have no masks, and a host path is read-only even behind a claim" {
    mkdir -m 777 host local
    echo A=1 | tee host/.env >local/.env
    for kind in hostPath local; do
        jq -n --arg kind $kind --arg name "${kind,,}" --arg path "$PWD/${kind%Path}" '
            {accessModes: ["ReadWriteMany"], storageClassName: ""} as $both | {apiVersion: "v1", metadata: {$name}} |
            . + {kind: "PersistentVolume", spec: ($both + {($kind): {$path}, capacity: {storage: "1Gi"},
                nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: "runcage.io/native", operator: "Exists"}]}]}}})},
            . + {kind: "PersistentVolumeClaim", spec: ($both + {volumeName: $name, resources: {requests: {storage: "1Gi"}}})}' | kubectl create -f -
    done
    volumes='.volumes = [{name: "disk", emptyDir: {}}, {name: "memory", emptyDir: {medium: "Memory"}},
            {name: "path", hostPath: {path: "'$PWD/host'"}}, (("hostpath", "local") | {name: ., persistentVolumeClaim: {claimName: .}})]
        | .containers[0].volumeMounts = [(.volumes[] | {name, mountPath: "/v/\(.name)"}),
            (("disk", "local") | {name: ., mountPath: "/v/\(.)-part", subPath: "part"})]
        | .initContainers = [.containers[0] + container("init"; "for name in disk disk-part memory; do echo B=2 >/v/$name/.env; mkdir /v/$name/.ssh; done")]'
    for class in none runcage runcage-agent runcage-agent-gvisor; do CLASS=$class pod "volumes-$class" "$TRY_VOLUMES" "$volumes"; done
    prints "disk:rw:B=2 disk-part:rw:B=2 hostpath:rw:A=1 local:rw:A=1 local-part:rw: memory:rw:B=2 path:rw:A=1" logs_when_done volumes-none -c main
    for class in runcage runcage-agent runcage-agent-gvisor; do
        logs=$(logs_when_done "volumes-$class" -c main)
        assert_contains "$logs" "runcage: warning: masked path /v/path/.env: a masked name"
        assert_equal "$(grep -v '^runcage: warning: masked path /v/' <<<"$logs")" \
            "disk:rw:B=2 disk-part:rw:B=2 hostpath:ro: local:ro: local-part:ro: memory:rw:B=2 path:ro:"
    done
}

@test "a pod with hostUsers: false and an image volume runs as under runc, but gets no host path as its own" {
    look='grep -c ^root /image/etc/passwd; touch /image/new 2>/dev/null || echo read-only
        cat /own/from-init; stat -c %u /own/from-init /etc/hosts /settings/ca.crt'
    volumes='.hostUsers = false | .volumes = [{name: "own", emptyDir: {}}, {name: "image", image: {reference: $image}},
            {name: "settings", configMap: {name: "kube-root-ca.crt"}}]
        | .containers[0].volumeMounts = [.volumes[] | {name, mountPath: "/\(.name)"}]
        | .initContainers = [.containers[0] + container("init"; "umask 77; echo written >/own/from-init")]'
    for class in none runcage runcage-agent runcage-gvisor; do CLASS=$class pod "mapped-$class" "$look" "$volumes"; done
    pod mapped-host true '.hostUsers = false | .volumes = [{name: "v", hostPath: {path: "'"$PWD"'"}}]
        | .containers[0].volumeMounts = [{name: "v", mountPath: "/v"}]'
    for class in none runcage runcage-agent runcage-gvisor; do
        assert_equal "$class $(logs_when_done "mapped-$class" -c main | xargs)" "$class 1 read-only written 0 0 0"
    done
    patiently mentions "mount /v maps user IDs, which would open files that are not the workload's" kubectl describe pod mapped-host
}

@test "a pod that meets the restricted standard runs, as do shared processes and a debug container" {
    pod restricted "id -u; touch /tmp/new; $UNTIL_STOPPED" '.shareProcessNamespace = true
        | .securityContext = {runAsUser: 1000, runAsNonRoot: true, fsGroup: 2000, seccompProfile: {type: "RuntimeDefault"}}
        | .containers[0].securityContext = {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: ["ALL"]}}'
    await_ready restricted
    patiently prints 1000 kubectl logs restricted
    kubectl debug restricted --image "$IMAGE" --container debug --target main --profile restricted -- ps
    patiently mentions "sleep 600" kubectl logs restricted -c debug
}

@test "exec probes make a pod ready, and restart a container inside the same pod" {
    pod probed "touch /tmp/alive; $UNTIL_STOPPED" '.restartPolicy = "Always" | .containers[0] += {
        readinessProbe: {exec: {command: ["ls", "/tmp/ready"]}, periodSeconds: 1, timeoutSeconds: 30},
        livenessProbe: {exec: {command: ["test", "!", "-e", "/tmp/stuck"]}, periodSeconds: 1, timeoutSeconds: 30, failureThreshold: 1}}'
    patiently mentions "Readiness probe failed: ls: /tmp/ready" kubectl describe pod probed
    kubectl exec probed -- touch /tmp/ready
    await_ready probed
    address=$(pod_field probed .status.podIP)
    kubectl exec probed -- touch /tmp/stuck
    patiently prints '[1,true]' pod_field probed '.status.containerStatuses[0] | [.restartCount, .started]'
    patiently prints alive kubectl exec probed -- ls /tmp
    prints "$address" pod_field probed .status.podIP
    mentions ECONNREFUSED kubectl exec probed -- probe tcp "$OUTSIDE" 80
}

@test "an HTTP probe gets in through network.listen, and through no other port" {
    policy '{"default": {"limits": {"wallTime": "10m"}, "network": {"listen": [8080]}}}'
    for port in 8080 8081; do
        pod "port-$port" "echo well >/tmp/index.html; httpd -p $port -h /tmp; $UNTIL_STOPPED" \
            ".containers[0].readinessProbe = {httpGet: {port: $port}, periodSeconds: 1}"
    done
    await_ready port-8080
    patiently prints well kubectl exec port-8081 -- wget -qO- http://localhost:8081/
    run ! curl --silent --noproxy '*' --max-time 2 "http://$(pod_field port-8081 .status.podIP):8081/"
    prints false pod_field port-8081 '.status.containerStatuses[0].ready'
}

@test "an allowed host is reachable through one gateway for the pod's whole life, and audit show names the pod" {
    assert_node_is_clean
    allow_mock_host
    pod allowed "$FETCH_BOTH" '.restartPolicy = "Always" | .initContainers = [container("init"; $script)]
        | .containers[0].command[2] += "; until [ -e /tmp/restart ]; do sleep 0.1; done"'
    patiently prints $'hello\ndenied' kubectl logs allowed -c main
    prints $'hello\ndenied' kubectl logs allowed -c init
    run ! kubectl exec allowed -c main -- wget -qO- "http://$OUTSIDE/"
    gateway=$(gateways)
    assert_equal "$(wc -w <<<"$gateway")" 1

    container=$(pod_field allowed '.status.containerStatuses[0].containerID | ltrimstr("containerd://")')
    kubectl exec allowed -c main -- touch /tmp/restart || true
    patiently prints '[1,true]' pod_field allowed '.status.containerStatuses[0] | [.restartCount, .started]'
    patiently prints $'hello\ndenied' kubectl logs allowed -c main
    prints "$gateway" gateways

    assert_equal "$(runcage audit show --json "$container" |
        jq -c 'map(select(.event == "network" and (.host | IN("mock.example", "other.example"))) | [.pod.namespace, .pod.name, .host, .verdict]) | unique')" \
        '[["default","allowed","mock.example","allowed"],["default","allowed","other.example","denied"]]'
    assert_node_is_clean
    CLASS=none pod allowed-free "$FETCH_BOTH"
    prints $'hello\nhello' logs_when_done allowed-free
}

@test "a cap's reason is the pod's termination message, and a message of the program's own is kept otherwise" {
    message() { pod_field "$1" '.status.containerStatuses[0].state.terminated | "\(.exitCode) \(.message)"'; }
    ANNOTATIONS='{"io.runcage.limits.wallTime": "1s"}' pod slow 'sleep 60'
    pod greedy 'probe hog 200' '.containers[0] += {resources: {limits: {memory: "64Mi"}}, terminationMessagePath: "/tmp/last-words"}'
    pod polite 'printf goodbye >/dev/termination-log'
    patiently prints "137 runcage: stopped: wall time limit of 1s reached (limits.wallTime)" message slow
    patiently prints "137 runcage: stopped: memory limit of 64MiB reached (limits.memory)" message greedy
    patiently prints "0 goodbye" message polite
}

@test "a pod of two containers runs on gVisor: they share localhost, and have the profile's network and no token" {
    allow_mock_host
    CLASS=runcage-gvisor pod gvisor "until nc 127.0.0.1 8080 2>/dev/null | grep server; do sleep 0.1; done; $FETCH_BOTH
        ls /var/run/secrets/kubernetes.io/serviceaccount/token 2>/dev/null; echo done; $UNTIL_STOPPED" \
        '.containers += [container("server"; "while true; do echo from the server | nc -l -p 8080; done")]'
    patiently prints $'from the server\nhello\ndenied\ndone' kubectl logs gvisor -c main
    for name in main server; do prints "$GVISOR_KERNEL" kubectl exec gvisor -c $name -- uname -r; done
    assert_node_is_clean
    prints '[["gvisor","clean"]]' receipts 'map(select(.pod.name == "gvisor" and .codeSha256) | [.backend, .teardown]) | unique'
}

@test "a resize in place takes effect, as far as the profile goes" {
    resize() {
        kubectl patch pod resized --subresource resize --patch "{\"spec\": {\"containers\": [{\"name\": \"main\", \"resources\": {\"limits\": {\"memory\": \"$1\"}}}]}}"
        patiently prints "$2" kubectl exec resized -- sh -c 'cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null; true'
    }
    pod resized "$UNTIL_STOPPED" '.containers[0].resources = {requests: {memory: "32Mi"}, limits: {memory: "64Mi"}}'
    await_ready resized
    resize 128Mi $((128 << 20))
    resize 2Gi $((128 << 20))
    patiently grep -q "the update sets the memory limit to 2GiB" "$AUDIT"
    resize 256Mi $((256 << 20))
    prints 0 pod_field resized '.status.containerStatuses[0].restartCount'
}

@test "a pod outlasts a restart of containerd, with its caps" {
    CLASS=runcage-agent pod lasting 'until [ -e /tmp/go ]; do sleep 0.1; done; exit 42' \
        '.containers += [container("hog"; "until [ -e /dev/shm/go ]; do sleep 0.1; done; probe hog 200") + {resources: {limits: {memory: "64Mi"}}}]'
    await_ready lasting
    stop_daemon containerd KILL
    start_containerd
    patiently kubectl exec lasting -c main -- touch /dev/shm/go
    patiently prints '{"hog":137,"main":null}' pod_field lasting '.status.containerStatuses | map({(.name): .state.terminated.exitCode}) | add'
    kubectl exec lasting -c main -- touch /tmp/go || true
    patiently prints '{"hog":137,"main":42}' pod_field lasting '.status.containerStatuses | map({(.name): .state.terminated.exitCode}) | add'
}

@test "the admission policy requires a class and no variable from a Secret in a labelled namespace, and nowhere else" {
    admits() { CLASS=$2 pod_manifest admitted true | kubectl create --namespace "$1" --dry-run=server -f -; }
    kubectl apply -f "$SHIPPED/kubernetes/require-runcage.yaml"
    kubectl create namespace agents
    kubectl label namespace agents runcage.io/required=true
    kubectl create -f - <<<'{"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "plain"}, "handler": "runc"}'
    for class in none plain; do
        patiently mentions "must set spec.runtimeClassName" admits agents $class
        admits default $class
    done
    for class in $(kubectl create --dry-run=client -f "$SHIPPED/kubernetes/runtimeclasses.yaml" -o name); do
        patiently admits agents "${class#*/}"
    done

    from_secret=('.env = [{name: "A", valueFrom: {secretKeyRef: {name: "s", key: "k"}}}]' '.envFrom = [{secretRef: {name: "s"}}]')
    harmless='.env = [{name: "A", value: "1"}, {name: "B", valueFrom: {configMapKeyRef: {name: "c", key: "k"}}}] | .envFrom = [{configMapRef: {name: "c"}}]'
    create() { pod_manifest "$@" | kubectl create --namespace agents -f -; }
    debug() {
        kubectl patch pod harmless --namespace agents --subresource ephemeralcontainers \
            --patch "$(jq -n --arg image "$IMAGE" "{spec: {ephemeralContainers: [{name: \"debug\", \$image} | $1]}}")"
    }
    create harmless true ".nodeName = \"elsewhere\" | .containers[0] |= ($harmless) | .initContainers = [container(\"init\"; \"true\")]"
    for change in "${from_secret[@]}"; do
        mentions "must not take variables from a Secret" create main true ".containers[0] |= ($change)"
        mentions "must not take variables from a Secret" create init true ".initContainers = [container(\"init\"; \"true\") | $change]"
        mentions "must not take variables from a Secret" debug "$change"
    done
    debug "$harmless"
}

@test "a class keeps its pods to labelled nodes, and carries its overhead" {
    kubectl label node node runcage.io/native-
    pod waiting true
    run patiently mentions "didn't match Pod's node affinity/selector" kubectl describe pod waiting
    kubectl label node node runcage.io/native=true
    assert_equal "$status" 0
    await_phase waiting Succeeded
    prints true pod_field waiting '.spec.overhead | has("memory")'
}

@test "the example Job completes its 50 pods with 50 receipts, and nothing is left over" {
    kubectl apply -f "$SHIPPED/kubernetes/fan-out-job.yaml"
    PATIENCE=400 patiently prints 50 kubectl get job fan-out -o 'jsonpath={.status.succeeded}'
    # containerd 1.6 may drop the last of a log, so what each task printed is taken from its receipt.
    assert_equal "$(receipts 'map(select(.principal == "fan-out" and .program == "sh").usage.outputBytes) | add')" "$(seq -f 'task %g' 0 49 | wc -c)"
    assert_node_is_clean
    assert_equal "$(receipts 'map(select(.principal == "fan-out" and .program == "sh") | [.ending, .exitCode]) | [length, unique]')" \
        '[50,[["exited",0]]]'
    runcage audit verify
}
