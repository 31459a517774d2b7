#!/usr/bin/env bats
# The audit log and its receipts.
# shellcheck disable=SC2016

load helpers

sha() { sha256sum | cut -d' ' -f1; }

assert_chain_holds() {
    /usr/bin/python3 - "$AUDIT" <<'END'
import hashlib, json, sys
previous, seq = "0" * 64, 0
for line in open(sys.argv[1], "rb").read().splitlines():
    if line.endswith(b"}"):
        record = json.loads(line)
        assert (record["v"], record["prev"]) == (1, previous) and record["seq"] == seq + 1, record
        seq += 1
    previous = hashlib.sha256(line).hexdigest()
END
}

@test "a receipt is complete in itself" {
    policy '{"default": {"limits": {"pids": 50}}}'
    annotate io.runcage.principal alice
    annotate io.kubernetes.cri.image-name example/image:1
    script 'echo 12345; exit 2'
    run -2 runcage run c
    assert_equal "$(stat -c %a "$AUDIT") $(events)" "600 start end"
    assert_equal "$(receipt '[.container, .profile, .backend, .principal, .image, .program, .ending, .exitCode, .capsHit, .usage.outputBytes, .teardown]')" \
        "[\"c\",\"default\",\"native\",\"alice\",{\"name\":\"example/image:1\",\"rootfs\":\"$PWD/rootfs\"},\"sh\",\"exited\",2,[],6,\"clean\"]"
    assert_equal "$(receipt .policySha256) $(receipt .versions.kernel)" "$(sha </etc/runcage/policy.json) $(uname -r)"
    assert_equal "$(receipt '[.inputs, .secrets, .network, .artifacts, .artifactsSkipped]')" "[[],[],[],[],[]]"
    assert_equal "$(receipt '.usage.peakMemoryBytes > 0 and (.decisions | all(.action and .subject and .key))')" true
    assert_equal "$(jq -s 'map(.execution) | unique | length' "$AUDIT")" 1
}

@test "codeSha256 follows its definition, over arguments and the scripts that they name" {
    echo 'echo hello' >rootfs/etc/job.sh
    config '.process.cwd = "/etc"'
    args sh job.sh 'two words'
    runcage run c
    assert_equal "$(receipt .codeSha256)" "$(printf '2:sh\n6:job.sh\nfile:%s\n9:two words\n' "$(sha <rootfs/etc/job.sh)" | sha)"
    assert_equal "$(receipt .argsSha256)" "$(printf '6:job.sh\n9:two words\n' | sha)"
}

@test "an argument that names a FIFO or a device is not opened for the hash" {
    mkfifo rootfs/fifo
    args true /fifo /dev/zero /proc/self/status
    runcage run c
    assert_equal "$(receipt .codeSha256)" "$(printf '4:true\n5:/fifo\n9:/dev/zero\n17:/proc/self/status\n' | sha)"
}

@test "no argument, environment value or output reaches the log" {
    config '.process.env += ["TASK_A=made-up", "DROPPED=made-up"]'
    args echo made-up
    runcage run c
    args 'TOKEN=made-up run'
    run -1 runcage run c
    run -1 grep made-up "$AUDIT"
}

@test "a refusal is recorded with its reason and key" {
    drop_namespace network
    assert_refused "no network namespace"
    assert_equal "$(jq -c '[.event, .container, .profile, .key]' "$AUDIT")" '["refused","refused","default","enforce"]'
}

@test "a trusted run leaves a receipt that says it was not enforced" {
    runcage-trusted run c
    assert_equal "$(receipt '[.profile, .enforced, .decisions, .usage.outputBytes]')" '["trusted",false,[],null]'
}

@test "concurrent runs leave one unbroken chain" {
    seq 24 | xargs -P 8 -I{} runcage run c{}
    assert_equal "$(wc -l <"$AUDIT")" 48
    assert_chain_holds
    assert_nothing_left
}

@test "a torn last line is kept, and the chain goes on from it" {
    runcage run c
    printf '{"v":1,"se' >>"$AUDIT"
    runcage run c
    assert_equal "$(sed -n 3p "$AUDIT")" '{"v":1,"se'
    assert_chain_holds
}

@test "if start cannot be recorded, nothing runs" {
    mkdir "$WORK/log"
    mount -t tmpfs -o size=4k tmpfs "$WORK/log"
    echo "{\"version\": 1, \"audit\": {\"path\": \"$WORK/log/audit\"}}" >"$WORK/policy"
    head -c 4096 /dev/zero >"$WORK/log/filler"
    script 'echo ran'
    run -1 runcage --policy "$WORK/policy" run c
    assert_contains "$output" "no space left on device"
    assert_lacks "$output" ran
    assert_nothing_left
    rm "$WORK/log/filler"
    mount -o remount,size=1m "$WORK/log"
    assert_equal "$(runcage --policy "$WORK/policy" run c)" ran
}

@test "a receipt that found no room is written by delete" {
    args sleep 30
    start_detached c
    mv "$AUDIT" "$WORK/audit"
    mkdir "$AUDIT"
    runcage kill c KILL
    eventually has_status c stopped
    rmdir "$AUDIT"
    mv "$WORK/audit" "$AUDIT"
    runcage delete c
    assert_equal "$(events) $(receipt .ending)" "start end killed"
}

@test "what delete cannot remove is reported, recorded, and tried again" {
    runcage run --keep c
    mkdir /run/runcage/c/obstacle
    run -1 runcage delete c
    assert_equal "$(events)" "start end teardown"
    rmdir /run/runcage/c/obstacle
    runcage delete --force c
    assert_nothing_left
}
