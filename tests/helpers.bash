# What every bats file loads. A test starts in a bundle of its own: a busybox rootfs, and a config like
# the one that ctr sends (a writable root, 14 capabilities, no limits). Secrets here are made up.
# shellcheck disable=SC2016,SC2034,SC2154 # variables are shared with the tests, and bats sets status and output

bats_require_minimum_version 1.5.0
# At load time, before any setup or teardown is defined: bats runs a teardown even after a setup that failed.
"$(dirname "${BASH_SOURCE[0]}")/guard.sh" || exit
# shellcheck source=tests/rootfs.bash
source "$(dirname "${BASH_SOURCE[0]}")/rootfs.bash"

RUNCAGE=$BUILD/runcage
PROBE=$BUILD/tools/probe
AUDIT=/var/log/runcage/audit.jsonl
PATH=$BUILD:$PATH
# Teardowns remove and kill what these name, so none may come from the caller.
unset WORK SERVER SERVER_PID MCP_PID

# tests/gvisor.sh and microvm.sh run the same files again with BACKEND set, and leave out the tests that are tagged "native".
on_gvisor() { [[ ${BACKEND:-} == gvisor ]]; }
on_microvm() { [[ ${BACKEND:-} == microvm ]]; }
on_native() { [[ ${BACKEND:-native} == native ]]; }

# by_backend NATIVE GVISOR [MICROVM]: for the differences that docs/backends.md lists. The third defaults to the second.
by_backend() { if on_native; then echo "$1"; elif on_gvisor; then echo "$2"; else echo "${3-$2}"; fi; }

setup_bundle() {
    [[ -d /var/tmp/rootfs ]] || make_rootfs /var/tmp/rootfs
    WORK=$(mktemp -d /var/tmp/test.XXXXXX)
    chmod 755 "$WORK"
    mkdir "$WORK/bundle"
    cd "$WORK/bundle" || return
    cp -a /var/tmp/rootfs rootfs
    reset_config
    on_native || policy '{}'
}

teardown_bundle() {
    local id
    [[ -n ${WORK:-} ]] || return 0
    for id in $(runcage list -q); do runcage delete --force "$id"; done
    ip -all netns delete
    cd /
    findmnt -rno TARGET | grep "^$WORK/" | sort -r | xargs -r umount -l
    rm -rf "$WORK" /etc/runcage /var/{lib,log}/runcage
}

setup() { setup_bundle; }
teardown() { teardown_bundle; }

reset_config() { cp "$PROJECT/tests/fixtures/config.json" config.json; }

# config FILTER [JQ-OPTIONS...]
config() {
    local changed
    changed=$(jq "$@" <config.json) && echo "$changed" >config.json
}

# jq would take an argument such as -c for its own, so each gets a prefix for the journey.
args() { config '.process.args = ($ARGS.positional | map(.[1:]))' --args "${@/#/=}"; }
script() { args sh -c "$1"; }
annotate() { config '.annotations[$key] = $value' --arg key "$1" --arg value "$2"; }
limit() { annotate "io.runcage.limits.$1" "$2"; }

# bind_mount SOURCE DESTINATION [OPTION...]
bind_mount() {
    config '.mounts += [{source: $ARGS.positional[0], destination: $ARGS.positional[1], type: "bind",
        options: (["rbind"] + $ARGS.positional[2:])}]' --args "$@"
}

join_namespace() { config '.linux.namespaces |= map(select(.type != $type)) + [{$type, $path}]' --arg type "$1" --arg path "$2"; }
drop_namespace() { config '.linux.namespaces |= map(select(.type != $type))' --arg type "$1"; }

use_user_namespace() {
    config '.linux.namespaces += [{type: "user"}]
        | .linux.uidMappings = [{containerID: 0, hostID: 100000, size: 65536}] | .linux.gidMappings = .linux.uidMappings'
}

# hook POINT SCRIPT
hook() { config '.hooks[$point] += [{path: "/bin/sh", args: ["sh", "-c", $script]}]' --arg point "$1" --arg script "$2"; }

# policy PROFILES-AS-JSON
policy() {
    mkdir -p /etc/runcage
    local profiles=$1
    if on_gvisor; then profiles=$(jq -c '.default.backend //= "gvisor"' <<<"$1"); fi
    # Emulated, some workloads need about the default wall time.
    if on_microvm; then
        profiles=$(jq -c '.default |= (.backend //= "microvm" | .microvm.accel //= "tcg" | .limits.wallTime //= "4m")' <<<"$1")
    fi
    echo "{\"version\": 1, \"profiles\": $profiles}" >/etc/runcage/policy.json
}

# audit_settings MEMBERS-AS-JSON
audit_settings() {
    local changed
    policy '{}'
    changed=$(jq -c --argjson audit "{$1}" '. + {$audit}' /etc/runcage/policy.json) && echo "$changed" >/etc/runcage/policy.json
}

# Detached containers must not hold bats' own descriptors, or it would wait for them.
create() { "${RUNTIME:-runcage}" create "$@" </dev/null >"$WORK/${*: -1}.out" 2>"$WORK/${*: -1}.err" 3>&-; }
start_detached() {
    create "$@" || { cat "$WORK/${*: -1}.err" >&2 && return 1; }
    runcage start "${*: -1}"
}

state_of() { runcage state "$1" | jq -r ".${2:-status}"; }
warden_of() { jq .warden.pid "/run/runcage/$1/state.json"; }
has_status() { [[ $(state_of "$1") == "$2" ]]; }
is_gone() { [[ $(cut -d" " -f3 "/proc/$1/stat" 2>/dev/null) == Z || ! -e /proc/$1 ]]; }
# A socket's file is there from bind() on, but a connection is refused until listen().
is_listening_at() { grep -q " 00010000 .* $1\$" /proc/net/unix; }
is_cgroup_v2() { [[ $(stat -fc %T /sys/fs/cgroup) == cgroup2fs ]]; }

# A signal is only on its way when `kill` returns.
kill_warden() {
    local warden
    warden=$(warden_of "$1")
    kill -KILL "$warden"
    eventually is_gone "$warden"
}

# eventually COMMAND...: waits up to PATIENCE seconds for it to succeed.
eventually() {
    local usual=20
    if on_microvm; then usual=90; fi
    local deadline=$((SECONDS + ${PATIENCE:-$usual}))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never came true: $*" >&2 && return 1; }
        sleep 0.02
    done
}

# receipt FILTER: of the latest one.
receipt() { jq -rcs "map(select(.event == \"end\")) | last | $1" $AUDIT; }
events() { jq -rs 'map(.event) | join(" ")' $AUDIT; }

assert_equal() {
    [[ $1 == "$2" ]] || { printf 'expected: %s\n     got: %s\n' "$2" "$1" >&2 && return 1; }
}

# For where `run` will not do: a redirection, or waiting for a job of this shell.
assert_status() {
    local got=0
    "${@:2}" || got=$?
    assert_equal "$got" "$1"
}

assert_contains() {
    [[ $1 == *"$2"* ]] || { printf 'expected to find: %s\nin: %s\n' "$2" "$1" >&2 && return 1; }
}

assert_lacks() {
    [[ $1 != *"$2"* ]] || { printf 'expected not to find: %s\nin: %s\n' "$2" "$1" >&2 && return 1; }
}

assert_decision() {
    assert_contains "$(receipt '.decisions[] | "[\(.action) \(.subject) \(.key)]"')" "[$*]"
}

# Wardens, and helpers such as the watchdog, the gateway, its supervisor, the disk watcher and an exec's relay: each
# has a name that begins with "runcage". A zombie does not count, since reaping it is the job of its parent.
runtime_processes() { pgrep -a -r R,S,D,T,t '^runcage' || true; }
no_runtime_is_running() { [[ -z $(runtime_processes) ]]; }

# A container's processes need no check of their own: their cgroup could not have been removed.
assert_nothing_left() {
    assert_equal "$(find /run/runcage -mindepth 1 2>/dev/null)" "" &&
        assert_equal "$(find /sys/fs/cgroup -name 'runcage-*')" "" &&
        assert_lacks "$(</proc/self/mountinfo)" "$WORK/bundle" &&
        { eventually no_runtime_is_running || assert_equal "$(runtime_processes)" ""; }
}

# assert_refused TEXT [CREATE-OPTION...]
assert_refused() {
    run -1 runcage run "${@:2}" refused
    assert_equal "${#lines[@]}" 1
    assert_contains "$output" 'runcage: refused by profile "'
    assert_contains "$output" "$1"
    assert_equal "$(tail -n 1 $AUDIT | jq -r .event)" refused
    [[ ! -e /run/runcage/refused ]]
}
