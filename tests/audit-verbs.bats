#!/usr/bin/env bats
# `runcage audit`, rotation, and where else records go.
# shellcheck disable=SC2016

load helpers

all_lines() { cat "$AUDIT".* "$AUDIT"; }
listed() { runcage audit list --json "$@" | jq -r 'map(.container) | join(" ")'; }

make_history() {
    annotate io.runcage.principal alice
    runcage run fine
    runcage-trusted run plain
    annotate io.runcage.principal bob
    limit wallTime 100ms
    args sleep 30
    run -137 runcage run slow
    drop_namespace network
    run -1 runcage run open
}

assert_broken() {
    run -1 runcage audit verify "${@:2}"
    assert_contains "$output" "$1"
}

@test "list has a row for each execution, and filters by principal, profile, ending and time" {
    assert_equal "$(runcage audit list --json)" "[]"
    make_history
    run -0 runcage audit list
    [[ ${#lines[@]} == 5 && ${lines[3]} =~ slow\ +default\ +bob\ +wall-time\ +137\ +[0-9]+\ +sleep$ ]]
    assert_equal "$(listed --principal alice)|$(listed --profile trusted)|$(listed --ending refused)" "fine plain|plain|open"
    assert_equal "$(listed --since 1h --until "$(date -u +%F)")|$(listed --until 1h)|$(listed --since 2999-01-01T00:00Z)" "fine plain slow open||"
    assert_equal "$(listed --since "$(receipt .time)")|$(listed --until "$(receipt .time)")" "slow open|fine plain slow"
    run -1 runcage audit verify --head ''
    for option in --since={yesterday,2030,2026-99-99,2027-02-29,2026-01-01T24:00,2026-01-01T00:00:00.} --ending=late --head=abc; do run -1 runcage audit list "$option"; done
}

@test "show gives all of one execution, by its ID, the start of that, or its container" {
    args sleep 30
    start_detached c
    runcage exec c true
    runcage delete --force c
    first=$(receipt .execution)
    args true
    runcage run c
    assert_equal "$(runcage audit show "${first:0:12}" --json | jq -r 'map(.event) | join(" ")')" "start exec exec-end end"
    run -0 runcage audit show c
    [[ $output =~ ending\ +exited && $output == *"read-only root (root)"* && $output != *"$first"* ]]
    run -1 runcage audit show nosuch
}

@test "stats adds up endings, cap hits, lifetimes and failed teardowns" {
    make_history
    reset_config
    runcage run --keep stuck
    mkdir /run/runcage/stuck/obstacle
    run -1 runcage delete stuck
    rmdir /run/runcage/stuck/obstacle
    runcage delete --force stuck
    assert_equal "$(runcage audit stats --json | jq -c '[.executions, .endings, .capsHit, .lifetimeMs.max >= 100, .failedTeardowns]')" \
        '[5,{"exited":3,"wall-time":1,"refused":1},{"wallTime":1},true,1]'
    [[ $(runcage audit stats --principal bob) =~ executions\ +2.*caps\ hit\ +wallTime\ +1 ]]
}

@test "a submitter's text never reaches the terminal as control characters" {
    config '.annotations["io.runcage.principal"] = "a\u001b[2J\u009b\u007fb" | .process.env += ["X\u0007=text"]'
    runcage run c
    for question in list "show c" "list --json" "show c --json"; do
        # shellcheck disable=SC2086 # a question and its arguments
        runcage audit $question >"$WORK/said"
        grep -q '2J' "$WORK/said"
        run -1 env LC_ALL=C grep -P '[\x00-\x09\x0b-\x1f\x7f]|\xc2[\x80-\x9f]' "$WORK/said"
    done
    assert_equal "$(runcage audit list --json | jq -r '.[0].principal')" "$(receipt .principal)"
}

@test "verify finds an edited, removed, reordered or inserted record, and with --head a log that was rewritten with its head" {
    for _ in 1 2 3; do runcage run c; done
    head=$(runcage audit verify --json | jq -r .head)
    assert_equal "$head" "$(tail -n 1 "$AUDIT" | tr -d '\n' | sha256sum | cut -d' ' -f1)"
    cp "$AUDIT" "$WORK/good"
    for case in '2s/"exitCode":0/"exitCode":1/|3: record 3 does not chain' '3d|3: record 4 follows record 2' '2{h;d};3G|record 3 follows record 1' \
        '1d|records before 2 are missing' '2anote|3: this line is not a record' '2a{"v"|does not chain'; do
        sed "${case%|*}" "$WORK/good" >"$AUDIT"
        assert_broken "${case#*|}"
    done
    head -n 4 "$WORK/good" >"$AUDIT"
    rm -r /var/lib/runcage/heads
    runcage audit verify
    assert_broken "tail was cut" --head "$head"
    cp "$WORK/good" "$AUDIT"
    runcage run c
    runcage audit verify --head "$head"
}

@test "a line torn anywhere loses no earlier record, and the chain still verifies" {
    runcage run c
    for length in 3 14 40 120 $(($(head -n 1 "$AUDIT" | grep -bo '}' | head -n 1 | cut -d: -f1) + 1)); do
        # The writer of a torn line never got as far as the head.
        cp -a /var/lib/runcage/heads "$WORK"
        runcage run c
        cp -a "$WORK/heads" /var/lib/runcage
        { head -n -2 "$AUDIT" && tail -n 2 "$AUDIT" | head -c "$length"; } >"$WORK/torn"
        cp "$WORK/torn" "$AUDIT"
        runcage audit verify
        runcage run c
    done
    assert_equal "$(runcage audit verify --json | jq -c '[.ok, .records, .tornLines]')" "[true,12,5]"
    assert_equal "$(runcage audit list --json | jq length)" 6
}

# bats test_tags=bulk
@test "200 executions, 16 at a time, leave one unbroken chain across rotated files" {
    audit_settings '"maxBytes": "32KiB"'
    seq 200 | xargs -P 16 -I{} runcage run c{}
    assert_equal "$(runcage audit verify --json | jq -c '[.records, .lastSeq, .tornLines]') $(all_lines | wc -l)" "[400,400,0] 400"
    older=("$AUDIT".*)
    ((${#older[@]} > 10))
    assert_equal "$(stat -c %a "${older[@]}" "$AUDIT" | sort -u) $(runcage audit stats --json | jq .executions)" "600 200"
    rm "${older[3]}"
    assert_broken "records were removed"
}

@test "audit.keep removes old files and says so in the chain, so that any other loss shows" {
    audit_settings '"maxBytes": "1KiB", "keep": 2'
    for _ in {1..6}; do runcage run c; done
    older=("$AUDIT".*)
    assert_equal "${#older[@]} $(runcage audit verify --json | jq '.firstSeq > 1')" "2 true"
    rm "${older[0]}"
    assert_broken "does not say that it removed them"
}

@test "audit.keep can be an age" {
    audit_settings '"maxBytes": "1KiB", "keep": "7d"'
    for _ in 1 2 3; do runcage run c; done
    older=("$AUDIT".*)
    touch -d '8 days ago' "${older[0]}"
    runcage run c
    [[ ! -e ${older[0]} && -e ${older[1]} ]]
    runcage audit verify
}

@test "audit.sync flushes each record, and one that cannot be flushed runs nothing" {
    script 'echo ran'
    failing_flush() { strace -f -o /dev/null -e trace=fdatasync -e inject=fdatasync:error=EIO runcage run c; }
    assert_equal "$(failing_flush)" ran
    audit_settings '"sync": true'
    run -1 failing_flush
    assert_lacks "$output" ran
    assert_equal "$(runcage run c) $(runcage audit verify --json | jq .records)" "ran 4"
}

# bats test_tags=guest
@test "audit.journal sends the journal a copy of each record" {
    audit_settings '"journal": true'
    if [[ -S /run/systemd/journal/socket ]]; then
        runcage run c
        eventually bash -c "journalctl -t runcage -o cat | cmp -s - $AUDIT"
        return
    fi
    mkdir -p /run/systemd/journal
    /usr/bin/python3 -c 'import socket; journal = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
journal.bind("/run/systemd/journal/socket"); journal.settimeout(20)
for _ in range(2): print(journal.recv(65536).decode())' >"$WORK/journal" 3>&- &
    eventually test -S /run/systemd/journal/socket
    runcage run c
    wait $!
    rm -r /run/systemd
    sed -n 's/^MESSAGE=//p' "$WORK/journal" | cmp - "$AUDIT"
}

@test "onEnd gets each receipt once, from the warden or from delete, and cannot change a status" {
    printf '#!/bin/sh\ncat >>%s; env >%s; exit 3\n' "$WORK/receipts" "$WORK/env" >"$WORK/on-end"
    chmod +x "$WORK/on-end"
    policy "{\"default\": {\"onEnd\": \"$WORK/on-end\"}}"
    CALLERS_SECRET=made-up run -0 runcage run c
    assert_contains "$output" "warning: onEnd hook $WORK/on-end: exit status 3"
    assert_lacks "$(cat "$WORK/env")" made-up
    args sleep 30
    start_detached c
    kill_warden c
    runcage delete --force c
    RUNTIME=runcage-trusted start_detached c
    runcage delete --force c
    grep '"event":"end"' "$AUDIT" | cmp - "$WORK/receipts"
    assert_equal "$(jq -r .ending "$WORK/receipts" | xargs)" "exited lost killed"
}

@test "a disk that fills up loses no record, and the chain verifies then and afterwards" {
    mkdir "$WORK/log"
    mount -t tmpfs -o size=16k tmpfs "$WORK/log"
    audit_settings "\"path\": \"$WORK/log/audit\""
    ran=0
    while ((ran < 30)) && runcage run c; do ran=$((ran + 1)); done
    ((ran > 1 && ran < 30))
    before=$(runcage audit verify --json)
    (($(jq .records <<<"$before") >= 2 * ran - 1))
    mount -o remount,size=1m "$WORK/log"
    runcage run c
    assert_equal "$(runcage audit verify --json --head "$(jq -r .head <<<"$before")" | jq .records)" "$(jq '.records + 2' <<<"$before")"
    runcage gc
    assert_equal "$(grep -c '"event":"start"' "$WORK/log/audit")" "$(jq -s 'map(select(.ending == "exited")) | length' "$WORK/log/audit")"
}

# record EVENT EXECUTION POD MEMBERS: reading does not check the chain.
record() {
    mkdir -p "${AUDIT%/*}"
    jq -nc --arg event "$1" --arg id "$2" --arg uid "$3" "{time: \"2030-01-01T00:00:00Z\", \$event, execution: \$id, container: \$id}
        + (if \$uid == \"\" then {} else {pod: {namespace: \"n\", name: \"p\", \$uid}} end) + {$4}" >>"$AUDIT"
}

denial() { echo "host: \"$1\", port: $2, verdict: \"denied\", reason: \"not allowed\", count: $3"; }

make_network_history() {
    for count in 1 2 32; do record network pause u1 "$(denial a.test 443 $count)"; done
    record network other u2 "$(denial b.test 0 1)"
    record network first "" "$(denial a.test 443 1)"
    record network first "" 'host: "c.test", port: 443, verdict: "allowed", reason: null, count: 1'
    record end app u1 "ending: \"exited\", principal: \"me\", network: [{$(denial a.test 443 35), bytesSent: 0, bytesReceived: 0}]"
    record end pause u1 "ending: \"killed\", network: [{$(denial a.test 443 40)}]"
    for id in joiner first; do record end $id "" "ending: \"exited\", network: [{$(denial a.test 443 1)}]"; done
}

@test "stats counts each denied attempt once, however many records repeat it" {
    make_network_history
    assert_equal "$(runcage audit stats --json | jq -c .denied)" '{"a.test:443":41,"b.test":1}'
    assert_equal "$(runcage audit stats --json --principal me | jq -c .denied)" '{"a.test:443":35}'
}

@test "show lists the network decisions of a container's pod, and of no other" {
    make_network_history
    assert_equal "$(runcage audit show app --json | jq -c 'map(.count)')" '[1,2,32,null]'
    assert_equal "$(runcage audit show first --json | jq -c 'map(.host)')" '["a.test","c.test",null]'
    run -0 runcage audit show app
    assert_contains "$output" "denied a.test:443 (not allowed), count 32"
    assert_contains "$output" "namespace=n name=p uid=u1"
}
