#!/usr/bin/env bats
# Real containerd and its ordinary runc shim, calling the installed runcage-gvisor.

load ../engines/engines

setup_file() {
    install_runcage
    start_containerd
    image_archive localhost/test:1 sh | ctr images import - >/dev/null
}

setup() { :; }
teardown() { :; }

ctr_run() { ctr run --runc-binary runcage-gvisor "$@"; }
task_status() { ctr tasks list | awk '$1 == "c" {print $3}'; }

@test "containerd runs a gVisor container and gets its status" {
    run -42 ctr_run --rm localhost/test:1 first sh -c 'uname -r; exit 42'
    assert_equal "$output" 4.4.0
}

@test "containerd execs into, stops and removes one, with true exit codes" {
    ctr_run --detach --null-io localhost/test:1 c sh -c 'trap "exit 7" TERM; touch /tmp/ready; sleep 60 & wait'
    run -4 ctr tasks exec --exec-id e c sh -c 'until [ -e /tmp/ready ]; do sleep 0.05; done; uname -r; exit 4'
    assert_equal "$output" 4.4.0
    ctr tasks kill c
    patiently prints STOPPED task_status
    run -0 ctr tasks delete c
    assert_contains "$output" "exit code 7"
    ctr containers delete c
    assert_engine_left_nothing /run/containerd/runc/default
}
