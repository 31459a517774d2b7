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
    start_detached "$id"
    jq '.process | .args = ["/bin/sh", "-c", "true"]' config.json >probe.json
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
