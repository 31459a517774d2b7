#!/usr/bin/env bats
# The head of the audit log's chain, which shows that the log's end is missing.
# shellcheck disable=SC2016,SC2154

load helpers

HEADS=/var/lib/runcage/heads

verified() { runcage audit verify --json "${@:2}" | jq -c "$1"; }

assert_broken() {
    run -1 runcage audit verify "${@:2}"
    assert_contains "$output" "$1"
    assert_equal "$(verified .ok "${@:2}" 2>/dev/null)" false
}

# Appends as a release that keeps no head does, and as one that dies before it has written the head.
run_behind_head() {
    mv $HEADS "$WORK/heads"
    for _ in $(seq "$1"); do runcage run c; done
    rm -r $HEADS
    mv "$WORK/heads" $HEADS
}

@test "the head is a private file with a version, and names the last record" {
    runcage run c
    assert_equal "$(cat $HEADS/*)" "{\"v\":1,\"seq\":2,\"hash\":\"$(tail -n 1 "$AUDIT" | tr -d '\n' | sha256sum | cut -c-64)\"}"
    assert_equal "$(stat -c %a $HEADS $HEADS/* | xargs) $(verified '[.ok, .keptHeadSeq]')" "700 600 [true,2]"
}

@test "a log that was emptied, deleted, cut or changed at its tail fails, and later records do not cover that up" {
    for case in ': >$AUDIT|emptied or deleted' 'rm $AUDIT|emptied or deleted' 'rm -r ${AUDIT%/*}|emptied or deleted' \
        "sed -i 3,4d \$AUDIT|ends at record 2, but its head $HEADS/" 'truncate -s -9 $AUDIT|ends at record 3' \
        'sed -i 4s/exited/killed/ $AUDIT|record 4 is not the one'; do
        rm -rf /var/{lib,log}/runcage
        runcage run c
        runcage run c
        eval "${case%|*}"
        assert_broken "${case#*|}"
        run -0 runcage run c
        assert_contains "$output" "record 4 was removed or changed"
        assert_equal "$(runcage run c 2>&1) $(tail -n 1 "$AUDIT" | jq .seq)" " 8"
        run -1 runcage audit verify
        # The gap is in the log itself by now.
        rm -r $HEADS
        run -1 runcage audit verify
    done
}

@test "a cut is not covered up by a writer that keeps no head" {
    runcage run c
    runcage run c
    sed -i 3,4d "$AUDIT"
    run_behind_head 2
    assert_broken "record 4 is not the one"
    runcage run c
    assert_broken "record 7 does not chain"
}

@test "NUL bytes that a crash left are a torn line" {
    runcage run c
    torn=0
    for opening in '' '{"v' '{"v":1,"se'; do
        { printf %s "$opening" && head -c 20000 /dev/zero; } >>"$AUDIT"
        torn=$((torn + 1))
        assert_equal "$(verified '[.ok, .tornLines]')" "[true,$torn]"
        assert_equal "$(runcage run c 2>&1)" ""
    done
    assert_equal "$(verified '[.ok, .records, .tornLines]') $(runcage audit list --json | jq length)" "[true,8,3] 4"
}

@test "a log with no head, or with one that a crash left blank, verifies and gets one" {
    runcage run c
    for loss in 'rm -r $HEADS' 'truncate -s 0 $HEADS/*' 'head -c 90 /dev/zero | tee $HEADS/* >/dev/null'; do
        eval "$loss"
        assert_contains "$(runcage audit verify)" "No head is kept"
        assert_equal "$(runcage run c 2>&1) $(verified '.ok and .keptHeadSeq == .lastSeq')" " true"
    done
}

@test "a container whose state names no head still gets its receipt" {
    args sleep 30
    start_detached c
    kill -KILL "$(warden_of c)"
    eventually has_status c stopped
    jq -c 'del(.. | objects | select(has("maxBytes")).head)' /run/runcage/c/state.json >"$WORK/state"
    cp "$WORK/state" /run/runcage/c/state.json
    runcage delete --force c
    assert_equal "$(events) $(verified '[.ok, .lastSeq, .keptHeadSeq]')" "start end [true,2,1]"
}

@test "a head that is behind catches up, also across rotation and retention" {
    for settings in '' '"maxBytes": "1KiB", "keep": 1' '"maxBytes": "1KiB"'; do
        rm -rf /var/{lib,log}/runcage
        audit_settings "$settings"
        runcage run c
        run_behind_head 3
        assert_equal "$(verified '.ok and .keptHeadSeq < .lastSeq')" true
        assert_equal "$(runcage run c 2>&1) $(verified '.ok and .keptHeadSeq == .lastSeq')" " true"
    done
    rm "$AUDIT"
    assert_broken "tail was cut"
}

@test "a damaged head fails, is left as it is, and costs no record" {
    runcage run c
    sed -i 's/"v":1/"v":2/' $HEADS/*
    run -0 runcage run c
    assert_contains "$output" "is damaged, or of a later version"
    assert_broken "is damaged, or of a later version"
    assert_equal "$(events)" "start end start end"
    runcage audit reset
    runcage audit verify
}

@test "reset sets the old log aside whole, says so in the new one, and running containers go on" {
    audit_settings '"maxBytes": "1KiB"'
    runcage run c
    args sleep 30
    start_detached c
    head=$(verified .head | xargs)
    run -0 runcage audit reset
    runcage delete --force c
    assert_equal "$(events) $(verified '[.ok, .firstSeq, .keptHeadSeq]')" "reset end [true,1,2]"
    archive=$(jq -r 'select(.previousSeq == 3 and .previousHead == $head).archive' --arg head "$head" "$AUDIT")
    assert_contains "$output" "$archive"
    assert_equal "$(verified '[.ok, .records]' --file "$archive/audit.jsonl" --head "$head")" "[true,3]"
    rm -r "${AUDIT%/*}"
    runcage audit reset
    runcage audit verify
    run -1 runcage audit reset --file "$AUDIT"
}

@test "a copy is checked by itself, and the log under another name against its head" {
    runcage run c
    cp "$AUDIT" copy
    runcage run c
    assert_equal "$(verified '[.ok, .records, .keptHeadSeq]' --file copy) $(runcage audit list --file copy --json | jq length)" "[true,2,0] 1"
    assert_broken "tail was cut" --file copy --head "$(verified .head | xargs)"
    cp copy "$AUDIT"
    ln -s "$AUDIT" link
    assert_broken "tail was cut" --file link
    run -1 runcage audit list --file nosuch
}

@test "each log has a head of its own, and audit.head moves it" {
    runcage run c
    audit_settings "\"path\": \"$WORK/other/log\""
    assert_equal "$(runcage run c 2>&1) $(verified .keptHeadSeq)" " 2"
    rm -r "$WORK/other"
    assert_broken "emptied or deleted"
    rm -r $HEADS
    audit_settings "\"path\": \"$WORK/other/log\", \"head\": \"$WORK/other/head\""
    runcage run c
    [[ $(jq .seq "$WORK/other/head") == 2 && ! -e $HEADS ]]
    audit_settings "\"path\": \"$WORK/log\", \"head\": \"$WORK/log\""
    run -1 runcage run c
    assert_contains "$output" "must be another file than the log"
}

@test "nothing starts where the head cannot be kept, and check says so" {
    audit_settings '"head": "/etc/passwd/head"'
    script 'echo ran'
    run -1 runcage run c
    assert_equal "$output" "runcage: the chain's head /etc/passwd/head (audit.head): open: not a directory"
    assert_nothing_left
    echo '{"version": 1, "profiles": {"gvisor": {"gvisor": {"path": "/nowhere/runsc"}}}, "audit": {"head": "/etc/passwd/head"}}' \
        >/etc/runcage/policy.json
    run -2 runcage --profile gvisor check
    assert_contains "$output" "set audit.head"
}

@test "a user's head outlasts the folder of the user's log" {
    install -d -o 4242 "$WORK/user"
    cp "$RUNCAGE" "$WORK/"
    as_user() { setpriv --reuid 4242 --regid 4242 --clear-groups env -i HOME="$WORK/user" "$WORK/runcage" "$@"; }
    as_user audit reset
    as_user audit verify
    rm -r "$WORK/user/.local/state/runcage"
    run -1 as_user audit verify
    assert_contains "$output" "by its head $WORK/user/.local/state/runcage-heads/"
}

@test "no bundle can bind the head, and it is no input" {
    mkdir "$WORK/"{kept,other}
    bind_mount "$WORK/kept" /data
    runcage run c
    for source in "$(echo $HEADS/*)" /var/lib/runcage; do
        reset_config
        bind_mount "$source" /data
        assert_refused runcage
    done
    audit_settings "\"head\": \"$WORK/kept/head\""
    reset_config
    bind_mount "$WORK/kept" /data
    assert_refused "$WORK/kept/head"
    ln "$WORK/kept/head" "$WORK/other/link"
    run -1 runcage once --input "$WORK/other/link" -- cat /input/link </dev/null
    assert_contains "$output" "one of runcage's own files"
}
