# What the tests of real engines share: an installed runcage, daemons, images, and a mock host outside the node.
# Nothing here cleans up after itself: each slow file has a test host of its own, which ends with it.
# shellcheck disable=SC2016,SC2034

# shellcheck source=tests/helpers.bash
source "$(dirname "${BASH_SOURCE[0]}")/../helpers.bash"

PEERS=$BUILD/peers
SHIPPED=/usr/local/share/runcage
NODE=192.0.2.1
OUTSIDE=192.0.2.2
# Without build/, so that engines find the installed runcage.
PATH=$PEERS/kubernetes/bin:$PEERS/engines/usr/bin:$PEERS/engines/usr/sbin:$PEERS/etcd/usr/bin:/usr/local/bin:/usr/bin:/usr/sbin:$PATH
export PODMAN_IGNORE_CGROUPSV1_WARNING=1

install_runcage() {
    mount -t tmpfs -o mode=755 local /usr/local
    hash -r
    make --no-print-directory -s -C "$PROJECT" --old-file=all install
}

show_complaints() {
    local log
    for log in /var/log/*.log; do grep -sH 'level=[ef]\|^[EF][0-9]\|^failed' "$log" | tail -n 4 | cut -c 1-400; done
}

# As `eventually`, for what takes an engine seconds, and longer on a busy machine.
patiently() {
    local deadline=$((SECONDS + ${PATIENCE:-90}))
    until "$@" >/var/tmp/last-attempt 2>&1; do
        if ((SECONDS >= deadline)); then
            { echo "never came true: $*" | head -n 20 && tail -n 20 /var/tmp/last-attempt && show_complaints; } >&2
            return 1
        fi
        sleep 0.2
    done
}

# prints EXPECTED COMMAND...
prints() {
    local got
    got=$("${@:2}") && assert_equal "$got" "$1"
}

# mentions TEXT COMMAND...: on either stream, whatever its status.
mentions() { assert_contains "$("${@:2}" 2>&1)" "$1"; }

# start_daemon NAME COMMAND...: it holds none of bats' descriptors, or bats would wait for it.
start_daemon() {
    (
        for fd in /proc/"$BASHPID"/fd/*; do eval "exec ${fd##*/}>&-"; done
        setsid "${@:2}" </dev/null >>"/var/log/$1.log" 2>&1 &
        echo $! >"/run/$1.test-pid"
    )
}

# stop_daemon NAME [SIGNAL]
stop_daemon() {
    local pid
    pid=$(<"/run/$1.test-pid")
    kill "-${2:-TERM}" "$pid"
    patiently is_gone "$pid"
}

# kubelet and dockerd write sysctls that no namespace covers. They get copies to write to, and the
# rest read-only. Their other mounts must still reach the runtime, so only /proc becomes private.
start_daemon_with_own_sysctls() {
    mount --make-rshared /
    start_daemon "$1" unshare --mount --propagation unchanged bash -ec '
        mount --make-rprivate /proc
        for folder in /proc/sys/{kernel,vm,fs}; do mount --bind -o ro $folder $folder; done
        for file in /proc/sys/{kernel/panic{,_on_oops},kernel/keys/root_max{keys,bytes},vm/{overcommit_memory,panic_on_oom}}; do
            copy=$(mktemp)
            cat $file >$copy
            mount --bind $copy $file
        done
        exec "$@"' - "${@:2}"
}

# image_archive NAME COMMAND...: prints the test rootfs, or ROOTFS, as `docker save` would. IMAGE_ENV lists its variables.
image_archive() {
    local folder
    folder=$(mktemp -d)
    [[ -d /var/tmp/rootfs ]] || make_rootfs /var/tmp/rootfs
    tar -C "${ROOTFS:-/var/tmp/rootfs}" -cf "$folder/layer.tar" .
    jq -n --arg architecture "$(dpkg --print-architecture)" --arg digest "$(sha256sum <"$folder/layer.tar" | cut -c 1-64)" \
        --arg env "${IMAGE_ENV:-PATH=/bin}" \
        '{$architecture, os: "linux", config: {Env: ($env | split(" ")), Cmd: $ARGS.positional},
          rootfs: {type: "layers", diff_ids: ["sha256:" + $digest]}}' --args "${@:2}" >"$folder/config.json"
    jq -n --arg name "$1" '[{Config: "config.json", RepoTags: [$name], Layers: ["layer.tar"]}]' >"$folder/manifest.json"
    tar -C "$folder" -c manifest.json config.json layer.tar
    rm -rf "$folder"
}

start_containerd() {
    local systemd=false
    containerd --version | grep -q /containerd/v2 || { echo "This needs containerd 2: run tests/peers.sh engines." >&2 && return 1; }
    [[ ! -d /run/systemd/system ]] || systemd=true
    mkdir -p /etc/containerd
    cat >/etc/containerd/config.toml <<END
version = 3
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd/opt"
[plugins."io.containerd.cri.v1.images".pinned_images]
  sandbox = "localhost/pause:1"
[plugins."io.containerd.cri.v1.runtime"]
  restrict_oom_score_adj = true
  disable_apparmor = true
  cni.bin_dirs = ["/usr/lib/cni"]
[plugins."io.containerd.cri.v1.runtime".containerd]
  default_runtime_name = "${DEFAULT_HANDLER:-runc}"
[plugins."io.containerd.cri.v1.runtime".containerd.runtimes.runc]
  runtime_type = "io.containerd.runc.v2"
  options.SystemdCgroup = $systemd
  options.BinaryName = "${RUNC:-runc}"
$(sed "s/SystemdCgroup = true/SystemdCgroup = $systemd/" "$SHIPPED/containerd/containerd-2.toml")
END
    start_daemon containerd containerd
    patiently ctr --connect-timeout 1s version
}

# After install_runcage. Makes `podman` the one that tests/peers.sh fetched, or else the system's, with contrib's configuration.
install_podman() {
    local fetched=$PEERS/podman folder=/etc/containers/containers.conf.d
    install -D -m 644 -t $folder "$SHIPPED/podman/runcage.conf"
    # The test host has no journal and no systemd, whatever the machine has.
    printf '%s\n' '[containers]' 'log_driver = "k8s-file"' '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' >$folder/test-host.conf
    # conda-forge's build looks for its configuration under its own prefix.
    if [[ -e $fetched/bin/podman ]]; then mount --bind /etc/containers "$fetched/etc/containers"; else fetched=/usr; fi
    ln -s "$fetched/bin/podman" /usr/local/bin/podman
    hash -r
}

# A host one hop from the node. It serves "hello" on port 80, calls itself mock.example, and logs DNS queries.
start_outside() {
    ip netns add outside
    ip link add uplink type veth peer name eth0 netns outside
    ip address add $NODE/24 dev uplink
    ip link set uplink up
    ip route add default via $OUTSIDE
    ip -n outside address add $OUTSIDE/24 dev eth0
    ip -n outside link set eth0 up
    ip -n outside link set lo up
    ip -n outside route add default via $NODE
    sysctl -qw net.ipv4.ip_forward=1
    rm -f /etc/resolv.conf
    echo "nameserver $OUTSIDE" >/etc/resolv.conf
    mkdir /var/tmp/site
    echo hello >/var/tmp/site/index.html
    start_daemon site ip netns exec outside busybox httpd -f -p 80 -h /var/tmp/site
    start_daemon dns ip netns exec outside dnsmasq --no-daemon --conf-file=/dev/null --no-resolv --no-hosts --log-queries \
        --local=/#/ --host-record=mock.example,other.example,$OUTSIDE
    patiently busybox wget -qO- http://$OUTSIDE/
    patiently busybox nslookup -type=a mock.example
}

# The default profile reaches mock.example, and not other.example on the same address.
allow_mock_host() {
    policy "$(jq -n --arg outside $OUTSIDE \
        '{default: {limits: {wallTime: "10m"}, network: {allow: ["mock.example:80"], private: [$outside + "/32"]}}}')"
}

FETCH_BOTH='for name in mock.example other.example; do wget -qO- http://$name/ 2>/dev/null || echo denied; done'

# gVisor's kernel claims this version.
GVISOR_KERNEL=4.4.0

# The host's process IDs of the gateways.
gateways() { pgrep -r R,S,D,T -x runcage-gateway || true; }

# receipts FILTER: over the array of them all.
receipts() { jq -rcs "map(select(.event == \"end\")) | $1" "$AUDIT"; }

# assert_engine_left_nothing STATE-ROOT
assert_engine_left_nothing() {
    patiently prints "" find "$1" -mindepth 1
    patiently prints "" runtime_processes
}
