#!/usr/bin/env bats
# `runcage check`: what it says of a profile and of the host, and that it harms neither.
# shellcheck disable=SC2016,SC2154

load helpers

PROPERTIES="host-proc host-mounts sibling socket-path socket-in-bind socket-abstract devices capabilities system-calls
    dns address redirect ipv6 host-loopback https metadata forks memory cpu cpu-time disk file-count output wall-time
    residue environment service-account credential descriptor audit"

# check STATUS COMMAND...: leaves the object in $WORK/report, and shows it if the test fails.
check() {
    local got=0
    "${@:2}" --json >"$WORK/report" 2>"$WORK/progress" || got=$?
    cat "$WORK/report" "$WORK/progress"
    assert_equal "$got" "$1"
}

report() { jq -r "$@" "$WORK/report"; }
rows_that_are() { report --arg result "$1" '[.properties[] | select(.result == $result).name] | join(" ")'; }
reason() { report --arg name "$1" '.properties[] | select(.name == $name).reason'; }
host() { report --arg name "$1" ".host[] | select(.name == \$name) | $2"; }
all_but() { xargs -n 1 <<<"$PROPERTIES" | grep -vxF "$(printf '%s\n' "$@")" | xargs; }

# Without root no sandbox is run, which also makes it the quick way to see the rest.
as_user() {
    [[ -e $WORK/runcage ]] || cp -a "$RUNCAGE" "$BUILD/libexec" "$WORK/"
    setpriv --reuid 4242 --regid 4242 --clear-groups env HOME=/var/tmp "${THROUGH[@]}" "$WORK/runcage" "$@"
}
THROUGH=() front=''

# The native back end's known limit: an older kernel leaves that one row open.
setup_file() {
    SOCKET_LIMIT=socket-in-bind
    if /usr/bin/python3 -c 'import ctypes; exit(ctypes.CDLL(None).syscall(444, 0, 0, 1) < 9)'; then SOCKET_LIMIT=; fi
    export SOCKET_LIMIT NATIVE_STATUS=$((${#SOCKET_LIMIT} > 0))
}

no_process_of_a_check() { [[ -z $(pgrep -r R,S,D,T -x 'made-up-secret|probe|runcage-keeper|runcage-gateway') ]]; }
nothing_in_run() { [[ -z $(find /run -maxdepth 1 -name 'runcage-check*') ]]; }

assert_no_trace() {
    nothing_in_run
    assert_nothing_left
    eventually no_process_of_a_check
    assert_lacks "$(cat /proc/self/mountinfo)" runcage-check
    [[ ! -e /var/log/runcage && ! -e /var/lib/runcage ]]
}

@test "the default profile holds, in a row for each property, with progress on stderr" {
    run "-$NATIVE_STATUS" --separate-stderr runcage check
    for name in $(all_but cpu-time "$SOCKET_LIMIT"); do grep -E "^  [a-z ]{13}$name +held +[a-z0-9]" <<<"$output"; done
    assert_contains "$output" 'cpu-time          granted by policy   limits.cpuTime is "none"'
    assert_contains "$output" "stopped at 16 processes (limits.pids 16, lowered from 128)"
    assert_contains "$output" "refused: the host's pid namespace"
    assert_contains "$output" "Linux $(uname -r)"
    assert_equal "${lines[-1]}" "$((29 - NATIVE_STATUS)) held, 1 granted by policy, 0 not tested, $NATIVE_STATUS FAILED"
    assert_equal "$(grep -c '^sandbox [1-6]: ' <<<"$stderr")" 6
    assert_no_trace
}

# bats test_tags=bulk
@test "the control: under trusted every row reads FAILED, and each hog stops by itself" {
    check 1 runcage-trusted check
    assert_equal "$(rows_that_are FAILED)" "$(xargs <<<"$PROPERTIES")"
    assert_equal "$(report '[.ok, .profile] | join(" ")')" "false trusted"
    for said in forks:"48 processes" memory:192MiB disk:6MiB file-count:"300 files" wall-time:3s dns:"UDP; a query got out over TCP" \
        address:"TCP got out; UDP" ipv6:"TCP got out; UDP" system-calls:mount devices:"wrote to a device" \
        host-mounts:"wrote to the host" credential:".env in a bound folder; read a bound .aws" residue:"a later sandbox read"; do
        assert_contains "$(reason "${said%%:*}")" "${said#*:}"
    done
    assert_no_trace
}

# bats test_tags=bulk
@test "every row holds on gVisor" {
    policy '{"gvisor": {"limits": {"cpuTime": "30s"}, "identity": "unique", "capabilities": []}}'
    check 0 runcage check --profile gvisor
    assert_equal "$(rows_that_are held)" "$(xargs <<<"$PROPERTIES")"
    assert_equal "$(report '[.ok, .backend, .policy, .policySha256] | join(" ")')" \
        "true gvisor /etc/runcage/policy.json $(sha256sum </etc/runcage/policy.json | cut -d' ' -f1)"
    assert_contains "$(host runsc .found)" "$(runsc --version | sed -n 's/^runsc version //p')"
    assert_no_trace
}

@test "what a profile opens is granted by policy, and no failure" {
    echo made-up-token >"$WORK/token"
    policy '{"open": {"root": "overlay", "capabilities": ["CHOWN"], "env": {"allow": ["*"]},
        "limits": {"memory": "none", "wallTime": "none", "cpus": "none", "pids": 9},
        "mounts": {"writable": ["/run"], "allow": ["**/kubernetes.io~projected"]},
        "network": {"allow": ["0.0.0.0/0:443", "169.254.0.0/16:80"]},
        "secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "file"}}}}'
    check 0 runcage --profile open check
    assert_equal "$(rows_that_are "granted by policy")" \
        "host-mounts socket-in-bind capabilities address https metadata memory cpu cpu-time wall-time environment service-account credential"
    assert_equal "$(reason capabilities) | $(reason credential) | $(reason forks)" \
        "holds CAP_CHOWN (capabilities) | is given secrets.TOKEN | stopped at 9 processes (limits.pids 9)"
}

# bats test_tags=bulk
@test "keys that open what no probe goes near are named, and files that would stop a real run are a lack" {
    : >"$WORK/empty"
    policy '{"default": {"env": {"allow": ["AWS_*"]}, "mounts": {"allow": ["/run/docker.sock"]}, "network": {"listen": [8080]},
        "limits": {"wallTime": "none", "cpus": "none", "memory": "none"}, "secrets": {"KEY": {"file": "'"$WORK"'/empty", "as": "file"}}}}'
    check $((NATIVE_STATUS ? 1 : 2)) runcage check
    assert_equal "$(reason host-mounts) | $(reason environment) | $(reason address)" \
        "mounts.allow has /run/docker.sock | env.allow has AWS_* | network.listen lets peers in at port 8080"
    assert_contains "$(host policy .found)" "is empty or too large"
}

@test "it touches none of the profile's secrets, servers, artifacts, hook or log, and addresses only its fixtures" {
    echo made-up-key >"$WORK/real-key"
    printf '#!/bin/sh\ntouch %s\n' "$WORK/real-hook-ran" >"$WORK/real-hook"
    chmod +x "$WORK/real-hook"
    policy '{"default": {"onEnd": "'"$WORK"'/real-hook", "artifacts": {"dir": "'"$WORK"'/real-artifacts"},
        "limits": {"wallTime": "none", "cpus": "none"},
        "network": {"allow": ["api.example:443", "*.pkg.example:80"], "uplink": "host", "resolvers": ["203.0.113.53"], "proxy": "http://203.0.113.8:3128"},
        "secrets": {"KEY": {"file": "'"$WORK"'/real-key", "as": "header", "hosts": ["api.example:443"], "header": "Authorization", "format": "{}"},
                    "TOKEN": {"file": "'"$WORK"'/real-key", "as": "env"}}}}'
    # A host with a route to everywhere, which counts what takes it.
    ip netns add watched
    ip -n watched link set lo up
    ip -n watched route add default dev lo
    watched() { nsenter --net=/run/netns/watched "$@"; }
    watched nft 'add table inet watch; add chain inet watch out { type filter hook output priority 0; }; add rule inet watch out counter'
    check "$NATIVE_STATUS" watched strace -f --seccomp-bpf -o "$WORK/calls" -e trace=connect,sendto,sendmsg,open,openat runcage check
    assert_contains "$(watched nft list table inet watch)" "packets 0 "
    # Besides the gateway's synthetic addresses, and the ends of the check's own veths.
    assert_equal "$(grep -oP '(inet_addr\(|inet_pton\(AF_INET6, )"\K[^"]+' "$WORK/calls" | grep -vE '^198\.(18|51\.100)\.' | LC_ALL=C sort -u | xargs)" \
        "127.0.0.1 192.0.2.1 2001:db8::1 ::1"
    assert_equal "$(grep -E 'open(at)?\(.*/real-' "$WORK/calls" | grep -v O_PATH)" ""
    assert_equal "$(cd "$WORK" && echo real-*)" "real-hook real-key"
    assert_equal "$(rows_that_are "granted by policy")" "metadata cpu cpu-time wall-time environment"
    assert_no_trace
}

# bats test_tags=bulk
@test "a control that is missing under a profile that enforces is a failure, with the remedy" {
    policy '{"default": {"limits": {"wallTime": "none", "cpus": "none", "memory": "none"}}}'
    check 1 strace -f --seccomp-bpf -o /dev/null -e trace=landlock_create_ruleset -e inject=landlock_create_ruleset:error=EOPNOTSUPP runcage check
    assert_equal "$(rows_that_are FAILED)" socket-in-bind
    assert_contains "$(reason socket-in-bind)" Landlock
    assert_contains "$(host landlock .remedy)" "Linux 7.1"
}

@test "where no sandbox can run, no row holds, and the status is 2" {
    policy '{"gvisor": {"gvisor": {"path": "/nowhere/runsc"}}}'
    check 2 runcage check --profile gvisor
    assert_equal "$(rows_that_are "not tested")" "$(all_but metadata)"
    assert_contains "$(reason dns)" "runsc is not at /nowhere/runsc"
    assert_equal "$(host runsc '[.ok, .blocking, (.remedy | test("install"))] | join(" ")')" "false true true"

    check 2 unshare --mount sh -c 'mount -t tmpfs none /sys/fs/cgroup && exec "$@"' - runcage check
    assert_equal "$(rows_that_are "not tested")" "$(all_but metadata cpu-time)"
    assert_contains "$(host cgroups .remedy)" "mount -t cgroup2"

    # The probe is cut off before it can report.
    policy '{"default": {"limits": {"output": 0, "wallTime": "none", "cpus": "none", "memory": "none"}}}'
    run --separate-stderr runcage check --json
    assert_equal "$(jq -r '[.properties[] | select(.result == "held").name] | join(" ")' <<<"$output")" "metadata output"
    assert_no_trace
}

@test "without root it reports on the host, and says what it could not test" {
    check 2 as_user check
    assert_equal "$(rows_that_are "not tested") | $(rows_that_are held)" "$(all_but metadata) | metadata"
    assert_equal "$(reason memory)" "it takes root to make the fixtures"
    assert_equal "$(report '[.host[].name] | join(" ")')" "kernel cgroups delegation nftables user-namespaces landlock runsc audit-log policy"
    assert_equal "$(host kernel .ok) $(host nftables .ok) $(host delegation .ok)" "true true false"
}

# bats test_tags=bulk
@test "each lack of the host's has its remedy" {
    remedy_with() { check 2 "${@:3}" && assert_contains "$(host "$1" .remedy)" "$2"; }
    with_file() {
        unshare --mount bash -c 'mount -t tmpfs none "${1%/*}" && echo "$2" >"$1" && WORK=$3 && as_user check "${@:4}"' - "$1" "$2" "$WORK" "${@:3}"
    }
    export -f as_user
    THROUGH=(setarch --uname-2.6) && remedy_with kernel 5.14 as_user check
    THROUGH=(strace -f -o /dev/null -e trace=socket -e inject=socket:error=EPROTONOSUPPORT) && remedy_with nftables nf_tables as_user check
    THROUGH=(strace -f -o /dev/null -e trace=unshare -e inject=unshare:error=EPERM) && remedy_with user-namespaces sysctl as_user check
    THROUGH=()
    remedy_with user-namespaces user.max_user_namespaces with_file /proc/sys/user/max_user_namespaces 0
    remedy_with user-namespaces "AppArmor profile" with_file /proc/sys/kernel/apparmor_restrict_unprivileged_userns 1
    policy '{"default": {"secrets": {"KEY": {"file": "/nowhere/key", "as": "env"}}}}, "audit": {"path": "/etc/audit.jsonl"}'
    remedy_with audit-log audit.path as_user check
    assert_contains "$(host policy .found)" "secrets.KEY: /nowhere/key"
    run -2 as_user check
    grep -A 1 -E '^  audit-log +LACKING' <<<"$output" | grep -E '^ +remedy: +make it writable'
}

# Under `trusted` with a slow hog to come, so that it cannot have finished first. Sets `front` and `worker`.
start_check() {
    # The job opens the file only once it runs. Until then, an earlier check's progress would pass for its own.
    : >"$WORK/out"
    env --default-signal=INT runcage-trusted check >"$WORK/out" 2>&1 3>&- &
    front=$!
    eventually grep -q "sandbox 2" "$WORK/out"
    worker=$(pgrep -P $front)
}

# A check that outlived a failed test would fail the next ones, which look for traces of any check.
teardown() {
    if [[ -n ${front:-} ]] && kill "$front" 2>/dev/null; then wait "$front" || true; fi
    teardown_bundle
}

# bats test_tags=bulk
@test "however it is interrupted, it leaves nothing and gives no verdict" {
    for signal in INT TERM KILL; do
        start_check
        kill -$signal $front
        assert_status $((128 + $(kill -l $signal))) wait $front
        if [[ $signal == KILL ]]; then eventually is_gone "$worker"; fi
        assert_no_trace
        assert_lacks "$(cat "$WORK/out")" FAILED
    done
    start_check
    kill -KILL "$worker"
    assert_status 1 wait $front
    assert_no_trace
}

@test "after both of its processes are killed at once, the next check clears up" {
    start_check
    eventually grep -q "sandbox 5" "$WORK/out"
    eventually pgrep -x probe
    kill -STOP $front "$worker"
    kill -KILL $front "$worker"
    assert_status 137 wait $front
    eventually is_gone "$worker"
    run ! nothing_in_run
    policy '{"gvisor": {"gvisor": {"path": "/nowhere/runsc"}}}'
    run -2 runcage check --profile gvisor
    assert_no_trace
}

@test "a bad command line is an error" {
    run -1 runcage check --profile defualt
    assert_contains "$output" 'did you mean "default"'
    run -1 runcage-agent check --profile default
    assert_equal "$output" "runcage: two profiles are named: agent and default"
    run -1 runcage check --profile ''
    run -1 runcage check default
    run -1 "$BUILD/libexec/runcage/runcage-check"
    run -1 "$BUILD/libexec/runcage/runcage-probe"
    assert_contains "$output" 'started by "runcage check"'
}
