#!/usr/bin/env bats
# A large audit log: what a health check adds to it, and the index that finds things in it.
# shellcheck disable=SC2016

load helpers

@test "a health check takes under 1 KB of log, and what is new in an exec is still recorded" {
    id=$(sha256sum <<<app | cut -c1-64)
    annotate io.kubernetes.cri.sandbox-name web-7d9f8b6c5d-x2x9z
    annotate io.kubernetes.cri.image-name registry.example.org/shop/web:1.2.3
    config '.process.env += [range(30) | "SERVICE_\(.)_TOKEN=made-up"]'
    args sleep 30
    on_native || policy '{"agent": {"backend": "'"$BACKEND"'"}}'
    RUNTIME=runcage-agent start_detached "$id"
    jq '.process | del(.rlimits) | .args = ["/bin/sh", "-c", "true"]' config.json >probe.json
    before=$(stat -c %s "$AUDIT")
    runcage exec --process probe.json "$id" </dev/null
    bytes=$(($(stat -c %s "$AUDIT") - before))
    echo "$bytes bytes"
    ((bytes < 1000))
    assert_equal "$(jq -sc '[map(.v), .[1].program, (.[1] | .argsSha256, .codeSha256 | length), .[2].exitCode]' "$AUDIT")" '[[1,2,2],"/bin/sh",64,64,0]'
    echo text | runcage exec -e NEW_TOKEN=made-up "$id" cat
    assert_equal "$(jq -sc '[.[3].decisions[].subject, .[4].stdin.bytes]' "$AUDIT")" '["env NEW_TOKEN",5]'
    runcage delete --force "$id"
    assert_contains "$(receipt .decisions)" SERVICE_29_TOKEN
    runcage audit verify
}

INDEX=${AUDIT%/*}/.audit.jsonl.index

# Six files of several blocks each. tests/tools/long_log.py says what is in them.
make_long_log() {
    runcage run c
    /usr/bin/python3 "$PROJECT/tests/tools/long_log.py" "$AUDIT" 2000 900000
    rm -r /var/lib/runcage/heads
}

container_of() { printf %s "$1" | sha256sum | cut -c1-64; }

# assert_finds JQ-CONDITION QUESTION...: it gives the records that jq finds by reading the whole log, and there are some.
assert_finds() {
    local expected
    expected=$(cat "$AUDIT".* "$AUDIT" | jq -Rn -c "[inputs | fromjson? | select($1).seq]")
    [[ $expected != "[]" ]]
    assert_equal "$(runcage audit "${@:2}" --json | jq -c 'map(.seq)')" "$expected"
}

bytes_read_from_log() {
    strace -y -e trace=read,pread64 -o "$WORK/calls" runcage audit "$@" >/dev/null
    awk '/\/audit\.jsonl[.0-9]*>/ { sum += $NF } END { print sum }' "$WORK/calls"
}

# bats test_tags=native
@test "list and show find what a reading of the whole log finds, and read little of it" {
    make_long_log
    id=$(container_of 7)
    assert_finds '.event == "end"' list
    assert_finds '.ending == "memory"' list --ending memory --principal rare --profile default
    assert_finds '.event == "end" and .time >= "2019-12-31T23:30" and .time < "2020-01-01T00:02"' list --since 2019-12-31T23:30 --until 2020-01-01T00:01
    assert_finds '.event == "end" and .seq > 3800' list --last 100
    assert_finds ".container == \"$(container_of 8)\"" list --ending unknown
    for name in "$id" "${id:0:6}" "${id:0:12}" "${id:0:13}"; do assert_finds ".container == \"$id\"" show "$name"; done
    run -1 runcage audit show "${id:0:5}"
    total=$(cat "$AUDIT".* "$AUDIT" | wc -c)
    for question in "show ${id:0:12}" "list --principal rare" "list --last 5" "list --since 1h"; do
        # shellcheck disable=SC2086 # a question and its arguments
        (($(bytes_read_from_log $question) < total / 4))
    done
    assert_equal "$(stat -c %a "$INDEX" "$INDEX"/* | sort -u | xargs)" "600 700"
    bind_mount "$INDEX" /mnt
    assert_refused "$INDEX"
}

# bats test_tags=native
@test "an index that is behind, damaged, outdated or cannot be written changes no answer" {
    make_long_log
    runcage gc
    [[ -d $INDEX ]]
    printf '{"v":1,"se' >>"$AUDIT"
    runcage run later
    assert_finds '.container == "later"' show later
    for file in "$INDEX"/*; do dd if=/dev/zero of="$file" bs=1 seek=200 count=2000 conv=notrunc status=none; done
    assert_finds '.ending == "memory"' list --principal rare

    older=("$AUDIT".*)
    sed 's/"principal":null/"principal":"me"/' "${older[1]}" >edited
    cat edited >"${older[1]}"
    assert_finds '.event == "end" and .principal == "me"' list --principal me
    rm "${older[0]}"
    assert_finds '.event == "end"' list
    assert_equal "$(find "$INDEX" -type f | wc -l)" "${#older[@]}"

    audit_settings '"maxBytes": "1KiB", "keep": 1'
    runcage run rotated
    assert_equal "$(find "$INDEX" -type f | wc -l)" "$(($(find "$AUDIT".* -size +16k | wc -l)))"
    assert_finds '.event == "end"' list
    runcage audit reset
    [[ ! -e $INDEX ]]
    assert_equal "$(runcage audit list --json)" "[]"

    rm -r "${AUDIT%/*}" /etc/runcage /var/lib/runcage/heads
    make_long_log
    runcage audit list --file "$(find "$AUDIT".* | head -n 1)" >/dev/null
    [[ ! -e $INDEX ]]
    ln -s "$WORK" "$INDEX"
    assert_finds '.ending == "memory"' list --principal rare
    assert_contains "$(runcage audit list --last 1 2>&1)" "index cannot be kept"
}

@test "list shows pod, image and what is running, and show refuses a short ID that fits two containers" {
    runcage run 0123456789abc
    annotate io.kubernetes.cri.sandbox-namespace shop
    annotate io.kubernetes.cri.sandbox-name web
    annotate io.kubernetes.cri.image-name example.org/web:1
    args sleep 30
    start_detached 0123456789abd
    run -0 runcage audit list
    [[ ${#lines[@]} == 3 && ${lines[1]} =~ exited.*-\ +-$ && ${lines[2]} =~ running\ +-\ +-\ +sleep\ +shop/web\ +example.org/web:1$ ]]
    assert_equal "$(runcage audit list --json | jq -c 'map(.event)') $(runcage audit list --json --ending running | jq -c 'map(.event)')" '["end"] ["start"]'
    run -1 runcage audit show 0123456789ab
    assert_contains "$output" "more than one container's ID"
    runcage delete --force 0123456789abd
    assert_equal "$(runcage audit list --json --ending running)" "[]"
    for words in "list --last 0" "list --last x" "stats --last 1" "stats --ending running" "list --prometheus" "stats --prometheus --json"; do
        # shellcheck disable=SC2086 # a question and its arguments
        run -1 runcage audit $words
    done
}

# bats test_tags=native
@test "stats prints text that Prometheus' own parser reads" {
    runcage run c
    jq -nc '{time: "2030", event: "network", execution: "e", host: "a\"b\\c\nd", port: 443, verdict: "denied", count: 3}' >>"$AUDIT"
    runcage audit stats --prometheus | /usr/bin/python3 -c '
import sys
from prometheus_client.parser import text_string_to_metric_families as parse
found = {(sample.name, *sample.labels.values()): sample.value for family in parse(sys.stdin.read()) for sample in family.samples}
assert found["runcage_audit_executions", "exited"] == 1 and found["runcage_audit_executions", "memory"] == 0, found
assert found["runcage_audit_denied_attempts", "a\"b\\c?d:443"] == 3 and found["runcage_audit_failed_teardowns",] == 0, found
assert 0 <= found["runcage_audit_lifetime_seconds", "max"] < 60, found'
}
