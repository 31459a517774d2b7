#!/usr/bin/env bats
# The last resort against a lasting sandbox that stays over a scratch cap. It takes too long for CI.

load ../../helpers

# Nothing but the sandbox's end stops short commands from making empty files. If that fails, the test stops at 150,000.
@test "a sandbox that goes on growing past its cap, a little at a time, is ended with the reason" {
    local id round files=0
    id=$(runcage sandbox create --limit scratchFiles=500 3>&-)
    for ((round = 0; round < 1000 && files < 150000; round++)); do
        run runcage sandbox exec "$id" -- sh -c "mkdir $round && cd $round && touch \$(seq 8000)" </dev/null
        [[ -n $(runcage sandbox list -q) ]] || break
        files=$(df --output=iused /var/lib | tail -n 1)
    done
    eventually assert_nothing_left 2>/dev/null
    assert_equal "$(receipt '[.ending, .key]')" '["scratch","limits.scratchFiles"]'
    assert_equal "$(ls /var/lib/runcage/layers/v1)" ""
    ((round >= 8))
}
