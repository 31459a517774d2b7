# A single-node Kubernetes in the test host, with contrib's handlers and classes.
# shellcheck disable=SC2016,SC2034

# shellcheck source=tests/engines/engines.bash
source "$(dirname "${BASH_SOURCE[0]}")/engines.bash"

CLUSTER=/etc/kubernetes
STATE=/run/containerd/runcage/k8s.io
# The name that contrib's examples use, on the test rootfs.
IMAGE=python:3.12-slim
export KUBECONFIG=$CLUSTER/admin.conf KUBECACHEDIR=/var/cache/kubectl KUBERC=off

has_kubernetes() { [[ -e $PEERS/kubernetes/bin/kubelet ]]; }

# One made-up token serves everyone.
write_credentials() {
    rm -rf $CLUSTER
    mkdir $CLUSTER
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test -addext "subjectAltName=IP:$NODE" \
        -keyout $CLUSTER/key.pem -out $CLUSTER/certificate.pem 2>/dev/null
    echo made-up,admin,admin,system:masters >$CLUSTER/tokens.csv
    cat >"$KUBECONFIG" <<END
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$NODE:6443", certificate-authority: $CLUSTER/certificate.pem}}]
users: [{name: test, user: {token: made-up}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
END
}

start_control_plane() {
    local client=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
    start_daemon etcd etcd --data-dir /var/lib/etcd
    start_daemon apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$NODE" --allow-privileged \
        --tls-cert-file $CLUSTER/certificate.pem --tls-private-key-file $CLUSTER/key.pem --token-auth-file $CLUSTER/tokens.csv \
        --service-account-key-file $CLUSTER/certificate.pem --service-account-signing-key-file $CLUSTER/key.pem \
        --service-account-issuer "https://$NODE:6443" --service-cluster-ip-range 10.96.0.0/24 --kubelet-preferred-address-types InternalIP \
        --feature-gates ImageVolume=true
    patiently kubectl get --raw /readyz
    start_daemon scheduler kube-scheduler "${client[@]}"
    # A machine that stalls for a while must not have its pods evicted.
    start_daemon controllers kube-controller-manager "${client[@]}" --root-ca-file $CLUSTER/certificate.pem \
        --node-monitor-grace-period 30m --controllers serviceaccount,root-ca-cert-publisher,nodelifecycle,job,garbagecollector,persistentvolume-binder
}

# start_kubelet OPTION...
start_kubelet() {
    local driver=cgroupfs
    [[ ! -d /run/systemd/system ]] || driver=systemd
    [[ -e /dev/kmsg ]] || ln -s null /dev/kmsg
    mkdir -p $CLUSTER
    cat >$CLUSTER/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: $driver
featureGates: {ImageVolume: true}
failSwapOn: false
oomScoreAdj: $(</proc/self/oom_score_adj)
maxOpenFiles: $(ulimit -Hn)
clusterDNS: [$OUTSIDE]
clusterDomain: cluster.local
makeIPTablesUtilChains: false
volumePluginDir: /var/lib/kubelet/volume-plugins
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
nodeStatusUpdateFrequency: 2s
END
    start_daemon_with_own_sysctls kubelet kubelet --config $CLUSTER/kubelet.yaml --hostname-override node "$@"
}

configure_pod_network() {
    rm -rf /etc/cni/net.d
    mkdir -p /etc/cni/net.d
    jq -n '{cniVersion: "0.4.0", name: "pods", plugins: [{type: "bridge", bridge: "pods", isGateway: true,
        ipam: {type: "host-local", subnet: "10.244.0.0/24", routes: [{dst: "0.0.0.0/0"}]}}]}' >/etc/cni/net.d/pods.conflist
}

import_images() {
    image_archive localhost/pause:1 sleep 1000000 | ctr --namespace k8s.io images import - >/dev/null
    image_archive $IMAGE sh | ctr --namespace k8s.io images import - >/dev/null
}

start_cluster() {
    install_runcage
    start_outside
    configure_pod_network
    start_containerd
    import_images
    install -d -m 700 $STATE
    write_credentials
    start_control_plane
    start_kubelet --kubeconfig "$KUBECONFIG" --node-ip "$NODE"
    patiently prints True kubectl get node node -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}'
    patiently kubectl get serviceaccount/default configmap/kube-root-ca.crt
    kubectl label node node runcage.io/native=true runcage.io/gvisor=true >/dev/null
    kubectl apply -f "$SHIPPED/kubernetes/runtimeclasses.yaml" >/dev/null
}

# pod_manifest NAME SCRIPT [FILTER]: in the class CLASS, where "none" is the node's default runtime.
# The filter changes the pod's spec; `container(NAME; SCRIPT)` makes another like the first.
pod_manifest() {
    jq -n --arg name "$1" --arg script "$2" --arg class "${CLASS:-runcage}" --arg image $IMAGE --argjson annotations "${ANNOTATIONS:-null}" '
        def container($name; $script): {$name, $image, command: ["sh", "-c", $script]};
        {apiVersion: "v1", kind: "Pod", metadata: {$name, $annotations},
         spec: ({runtimeClassName: (if $class == "none" then null else $class end), restartPolicy: "Never",
                 terminationGracePeriodSeconds: 1, containers: [container("main"; $script)]} | '"${3:-.}"')}'
}

# The API server takes a moment to learn of a new class or account.
pod() { patiently kubectl create -f "$(pod_manifest "$@" >"/var/tmp/$1.json" && echo "/var/tmp/$1.json")"; }

# pod_field NAME FILTER
pod_field() { kubectl get pod "$1" -o json | jq -rc "$2"; }
await_phase() { patiently prints "$2" pod_field "$1" .status.phase; }
await_ready() { patiently prints True pod_field "$1" '.status.conditions[]? | select(.type == "Ready").status'; }
logs_when_done() { await_phase "$1" Succeeded && kubectl logs "$@"; }

delete_pods() {
    kubectl delete jobs,pods --all --wait=false >/dev/null
    patiently prints "" kubectl get pods -o name
}
