#!/usr/bin/env bats
# The slow tests of snapshots. SNAPSHOT_SEED chooses other random edits, and SNAPSHOT_ROUNDS how many rounds of them.
# shellcheck disable=SC2030,SC2031

load ../helpers
load ../sandbox
load ../snapshots

@test "after random edits, rewind gives exactly the tree that each snapshot was taken of" {
    /usr/bin/python3 -BIS "$PROJECT/tests/snapshots/rewinds.py" "${SNAPSHOT_SEED:-1}" "${SNAPSHOT_ROUNDS:-6}" 3>&-
}

@test "a tree that is deeper than any path, or has links out of it, is copied as it is" {
    new_sandbox
    inside /usr/bin/python3 -IS -c 'if 1:
        import os
        os.symlink("/var/lib", "out")
        for _ in range(2100):
            os.mkdir("dd")
            os.chdir("dd")
        open("bottom", "w").close()'
    ID=$(runcage sandbox fork "$ID" 3>&-)
    assert_equal "$(inside_sh 'readlink out; find dd -name bottom -printf %d' | xargs)" "/var/lib 2100"
}

@test "a paused sandbox is kept at its wall time, until it is resumed or destroyed" {
    echo made-up-token-7f3a9c >token
    sandbox_policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    # A loaded machine can take longer than a short wall time to get as far as the pause.
    for wall_time in 1s 5s 25s; do
        new_sandbox --name box --env COLOR=green --limit wallTime=$wall_time
        if inside_sh 'echo kept >file; printenv TOKEN >leak' && runcage sandbox pause box; then break; fi
        eventually has_ended
    done
    is_parked() { [[ ! -e /run/runcage/$ID ]]; }
    eventually is_parked
    assert_equal "$(receipt .key)" limits.wallTime
    assert_equal "$(runcage sandbox list --json | jq -c 'map([.id, .paused])')" "[[\"$ID\",true]]"
    run inside true
    assert_contains "$output" "runcage sandbox resume $ID"
    assert_equal "$(runcage once --image "paused/$ID" -- sh -c 'cat ./*')" kept
    grep -q "secret out: /workspace/leak" "$AUDIT"
    runcage sandbox destroy box
    has_ended
    assert_equal "$(snapshot_names)" ""
}
