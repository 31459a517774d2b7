#!/usr/bin/env bats
# A full scratch is noticed, even if the workload says nothing and cleans up.
# shellcheck disable=SC2016

load helpers

setup() { setup_bundle; }

once() { runcage once --rootfs rootfs "$@" </dev/null; }

@test "scratch that is filled and freed in silence gets its line, early in a run and after a quiet time" {
    for quiet in 0 0.7; do
        run -0 once --limit scratch=16MiB -- sh -c 'sleep $0; for f in a b; do head -c 10000000 /dev/zero >/tmp/$f; done 2>/dev/null
            sleep 0.1; rm /tmp/?' $quiet
        assert_equal "$output" "runcage: warning: scratch limit of 16MiB reached, or a smaller tmpfs is full (limits.scratch)"
        assert_equal "$(receipt .capsHit)" '["scratch"]'
    done
    run -0 once --limit scratchFiles=100 -- sh -c 'cd /tmp; mkdir $(seq 200) 2>/dev/null; sleep 0.1; rmdir *'
    assert_equal "$(receipt .capsHit)" '["scratchFiles"]'
}

@test "scratch that is nearly filled, again and again, gets no line and refuses nothing" {
    run -0 once --limit scratch=16MiB -- sh -ec 'for i in 1 2 3 4 5; do head -c 16000000 /dev/zero >/tmp/a; rm /tmp/a; done'
    assert_equal "$output" ""
}

@test "the watch on scratch sleeps while the workload does" {
    runcage once --rootfs rootfs --limit scratch=1MiB -- sh -c 'echo a >/tmp/a; echo ready; exec sleep 30' </dev/null >said 3>&- &
    wake_ups() { grep ^voluntary_ctxt_switches "/proc/$!/status"; }
    sleeps() { before=$(wake_ups) && sleep 0.3 && [[ $(wake_ups) == "$before" ]]; }
    eventually grep -q ready said
    eventually sleeps
    kill $!
    assert_status 143 wait $!
}
