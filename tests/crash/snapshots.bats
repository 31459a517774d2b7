#!/usr/bin/env bats
# Seeded kills during snapshots, and a store that has no room. CRASH_SEED chooses other kills, and CRASH_KILLS how many.
# shellcheck disable=SC2016

load ../helpers
load ../sandbox
load ../snapshots

STORE=/var/lib/runcage/images/v1

fill() { inside_sh "mkdir -p many; cd many; for name in \$(seq 300); do echo $1 >\$name; done"; }
content_of() { runcage once --image "$1" -- sh -c 'cat many/* | uniq -c' | xargs; }
has_no_copier() { ! pgrep -r R,S,D -x runcage-copier >/dev/null; }

assert_only_recorded_layers() {
    assert_equal "$(ls $STORE/staging)" ""
    assert_equal "$(ls $STORE/layers)" "$(snapshot_records | jq -r '.layers[]' | sort -u)"
}

@test "a snapshot whose client, copier or warden is killed is whole or absent, and earlier ones stay" {
    RANDOM=${CRASH_SEED:-1}
    new_sandbox
    fill 0
    runcage sandbox snapshot "$ID" first
    for round in $(seq "${CRASH_KILLS:-9}"); do
        fill "$round"
        warden=$(warden_of "$ID") delay=0.0$((RANDOM % 3))$((RANDOM % 10))
        runcage sandbox snapshot "$ID" next >acknowledged 2>/dev/null 3>&- &
        client=$!
        sleep "$delay"
        case $((round % 3)) in
        0) kill -KILL "$client" || true ;;
        1) pgrep -P "$warden" -x runcage-copier | xargs -r kill -KILL || true ;;
        2) kill_warden "$ID" ;;
        esac
        wait "$client" || true
        if ((round % 3 == 2)); then
            eventually has_no_copier
            runcage gc >/dev/null
            new_sandbox --image first
        else
            # This one waits its turn behind whatever is left of the other.
            runcage sandbox snapshot "$ID" after
            assert_equal "$(content_of after)" "300 $round"
            runcage image remove after
        fi
        if [[ -s acknowledged || $(snapshot_names) == *next* ]]; then
            assert_equal "$(content_of next)" "300 $round"
            runcage image remove next
        fi
    done
    assert_equal "$(content_of first)" "300 0"
    destroy_sandboxes
    eventually no_runtime_is_running
    runcage gc
    assert_only_recorded_layers
}

@test "a snapshot that finds the disk full fails, leaves nothing, and works once there is room" {
    mkdir -p "${STORE%/*}"
    mount -t tmpfs -o size=3M,mode=700 store "${STORE%/*}"
    new_sandbox
    fill 1
    runcage sandbox snapshot "$ID" first
    inside_sh 'head -c 4M /dev/zero >big'
    run runcage sandbox snapshot "$ID" second
    assert_equal "$status" 1
    assert_contains "$output" "no space left on device"
    assert_only_recorded_layers
    inside rm big
    fill 2
    runcage sandbox snapshot "$ID" second
    assert_equal "$(content_of first), $(content_of second)" "300 1, 300 2"
}
