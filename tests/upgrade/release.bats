#!/usr/bin/env bats
# This build takes over the containers and the audit log that the last release left. `tests/peers.sh earlier` builds that release.
# shellcheck disable=SC2016,SC2154

load ../helpers

release() { "$BUILD/peers/runcage-$(cat "$PROJECT/tests/upgrade/last-release")/build/runcage" "$@"; }

# release_create [GLOBAL-FLAG...] ID, and the same for release_start.
release_create() { release "${@:1:$#-1}" create "${*: -1}" </dev/null >"$WORK/${*: -1}.out" 2>&1 3>&-; }
release_start() { release_create "$@" && release start "${*: -1}"; }

statuses() { runcage list --format json | jq -r 'map("\(.id):\(.status)") | join(" ")'; }
endings() { runcage audit list --json | jq -r 'map("\(.container):\(.ending // .event)") | join(" ")'; }
verified() { runcage audit verify --json "$@" | jq -c '[.ok, .records, .tornLines]'; }
count_records() { cat "$AUDIT"* | wc -l; }

# A policy that both builds read. It has a profile for each kind of container below.
setup() {
    setup_bundle
    echo made-up-token >"$WORK/token"
    policy "$(jq -n --arg work "$WORK" '{
        default: {limits: {wallTime: "10m"}, env: {allow: ["CI"]}},
        build: {root: "overlay", identity: "unique", capabilities: ["CHOWN"], artifacts: {dir: "\($work)/artifacts"},
                secrets: {TOKEN: {file: "\($work)/token", as: "env"}}},
        online: {network: {allow: ["10.9.0.1:80"]}},
        gvisor: {limits: {wallTime: "10m"}}}')"
    args sleep 600
}

teardown() {
    [[ -z ${SERVER:-} ]] || kill "$SERVER"
    teardown_bundle
}

# The container joins a network namespace whose only neighbour is a server that the test starts.
join_network_with_server() {
    ip netns add pod
    ip netns add far
    ip -n pod link add eth0 type veth peer name eth0 netns far
    printf '%s\n' "address add 10.9.0.2/24 dev eth0" "link set eth0 up" | ip -n pod -batch -
    printf '%s\n' "address add 10.9.0.1/24 dev eth0" "link set eth0 up" | ip -n far -batch -
    ip netns exec far busybox nc -ll -p 80 -e echo hello </dev/null &>/dev/null 3>&- &
    SERVER=$!
    server_is_up() { [[ -n $(ip netns exec far ss -Hltn) ]]; }
    eventually server_is_up
    join_namespace network /run/netns/pod
}

# kill_and_delete ID
kill_and_delete() {
    runcage kill "$1" KILL
    eventually has_status "$1" stopped
    runcage delete "$1"
    assert_equal "$(receipt '[.container, .ending, .exitCode, .teardown]')" "[\"$1\",\"killed\",137,\"clean\"]"
}

# The release's wardens and this build have both written to the log by now.
assert_clean_end() {
    assert_equal "$(verified)" "[true,$(count_records),0]"
    assert_nothing_left
}

# ends_with STATUS ID SCRIPT [GLOBAL-FLAG...]
ends_with() {
    script "$3"
    run "-$1" release "${@:4}" run "$2" </dev/null
    reset_config
}

write_every_kind_of_record() {
    ends_with 3 exits 'exit 3'
    ends_with 0 trusted true --profile trusted
    ends_with 0 builds 'echo $TOKEN; echo result >/output/file' --profile build
    limit wallTime 200ms
    ends_with 137 slow 'sleep 60'
    limit cpuTime 200ms
    ends_with 137 busy 'probe spin 60'
    limit memory 32MiB
    ends_with 137 hog 'probe hog 200'
    limit output 10
    ends_with 137 loud 'probe flood 100; sleep 60'
    limit pids 9999
    ends_with 1 greedy true
    args nosuch
    run -1 release run absent

    args sleep 600
    join_network_with_server
    release_start --profile online changed
    assert_equal "$(release exec changed nc 10.9.0.1 80 </dev/null)" hello
    run release exec changed nc 10.9.0.1 81 </dev/null
    release update --pids-limit 20 changed
    release delete --force changed
    reset_config

    args sleep 600
    release_start orphan
    local init
    init=$(state_of orphan pid)
    kill -KILL "$(warden_of orphan)"
    eventually is_gone "$init"
    release delete orphan
    eventually no_runtime_is_running
}

@test "the release's log, with every kind of record and rotated files, is read, verified and extended" {
    jq '.audit.maxBytes = "16KiB"' /etc/runcage/policy.json >changed && cp changed /etc/runcage/policy.json
    write_every_kind_of_record
    assert_equal "$(cat "$AUDIT"* | jq -r .event | sort -u | xargs)" "end exec exec-end network refused start update"
    compgen -G "$AUDIT.0*"
    old="exits:exited trusted:exited builds:exited slow:wall-time busy:cpu-time hog:memory loud:output greedy:refused"
    old+=" absent:failed changed:killed orphan:lost"
    records=$(count_records)
    head=$(release audit verify --json | jq -r .head)

    assert_equal "$(verified --head "$head")" "[true,$records,0]"
    assert_equal "$(endings)" "$old"
    for question in list "show changed" "show builds"; do
        # shellcheck disable=SC2086 # it is a list of words
        assert_equal "$(runcage audit $question --json | jq -c .)" "$(release audit $question --json | jq -c .)"
    done
    counts='{executions, endings, capsHit, secrets, denied, failedTeardowns}'
    assert_equal "$(runcage audit stats --json | jq -S "$counts")" "$(release audit stats --json | jq -S "$counts")"
    assert_contains "$(runcage audit show builds)" file

    args true
    runcage --profile build run new
    assert_equal "$(verified --head "$head") $(endings)" "[true,$((records + 2)),0] $old new:exited"

    sed -i 's/"exitCode":3/"exitCode":0/' "$AUDIT".0*
    run -1 runcage audit verify
}

@test "the release's created, running, paused and stopped containers are listed and deleted" {
    release_create created
    for id in running paused stopped; do release_start $id; done
    release pause paused
    release kill stopped KILL
    eventually has_status stopped stopped
    assert_equal "$(statuses)" "created:created paused:paused running:running stopped:stopped"
    assert_equal "$(runcage state running | jq -S .)" "$(release state running | jq -S .)"
    runcage gc
    runcage delete stopped
    runcage delete created
    for id in paused running; do runcage delete --force $id; done
    assert_equal "$(endings)" "stopped:killed created:killed paused:killed running:killed"
    assert_clean_end
}

@test "a container that the release created is started, entered and killed" {
    script 'echo started; exec sleep 600'
    release_create c
    runcage start c
    eventually grep -q started "$WORK/c.out"
    assert_equal "$(runcage exec c echo entered)" entered
    kill_and_delete c
    assert_equal "$(events)" "start exec exec-end end"
    assert_clean_end
}

@test "an exec in the release's running container is under the profile that was saved, and an update is too" {
    script 'echo mark >/tmp/mark; echo ready; exec sleep 600'
    release_start --profile build c
    eventually grep -q ready "$WORK/c.out"
    rm /etc/runcage/policy.json
    run -7 --separate-stderr runcage exec c sh -c 'cat /tmp/mark; echo $TOKEN; grep -E "^(CapBnd|NoNewPrivs|Seccomp):" /proc/self/status; exit 7'
    assert_equal "$(xargs <<<"$output")" "mark [secret TOKEN] CapBnd: 0000000000000001 NoNewPrivs: 1 Seccomp: 2"
    assert_equal "$(runcage exec c cat /proc/self/{uid_map,cgroup})" "$(runcage exec c cat /proc/1/{uid_map,cgroup})"
    assert_equal "$(runcage ps --format json c | jq -c .)" "[$(state_of c pid)]"
    runcage update --pids-limit 20 c
    assert_equal "$(runcage events --stats c | jq .data.pids.limit)" 20
    kill_and_delete c
    assert_clean_end
}

@test "the release's paused container is resumed and entered, or killed as it is" {
    for id in resumed frozen; do
        release_start $id
        release pause $id
    done
    runcage resume resumed
    assert_equal "$(runcage exec resumed echo entered)" entered
    for id in resumed frozen; do kill_and_delete $id; done
    assert_clean_end
}

@test "a container whose warden of the release was killed gets its receipt from this build" {
    release_start c
    init=$(state_of c pid)
    kill -KILL "$(warden_of c)"
    eventually is_gone "$init"
    runcage delete c
    assert_equal "$(events) $(receipt .ending)" "start end lost"
    assert_clean_end
}

@test "the release's container with a gateway is entered, keeps its rules, and takes the gateway with it" {
    join_network_with_server
    release_start --profile online c
    assert_equal "$(statuses)" c:running
    assert_equal "$(runcage exec c nc 10.9.0.1 80 </dev/null)" hello
    run runcage exec c nc 10.9.0.1 81 </dev/null
    kill_and_delete c
    assert_equal "$(receipt '.network | map([.port, .verdict])')" '[[80,"allowed"],[81,"denied"]]'
    eventually no_runtime_is_running
    assert_clean_end
}

# The program that the release left inside the sandbox reads only that release's requests.
@test "the release's running container on gVisor is listed and killed, and outlives an exec that it cannot take" {
    release_start --profile gvisor c
    assert_equal "$(statuses)" c:running
    assert_contains "$(runcage ps c)" "sleep 600"
    run -255 runcage exec c true
    assert_contains "$output" "if an earlier release of runcage started the container, restart it"
    assert_equal "$(release exec c uname -r) $(statuses)" "4.4.0 c:running"
    kill_and_delete c
    assert_equal "$(receipt .backend)" gvisor
    assert_clean_end
}
