#!/usr/bin/env bats
# What the audit log holds about a lasting sandbox's commands and files.
# shellcheck disable=SC2016

load helpers
load sandbox

ask() { "$BUILD/tools/session_client" "$ID" "$@"; }
sha() { sha256sum | cut -d' ' -f1; }

# records EVENT FILTER
records() { jq -c --arg event "$1" "select(.event == \$event) | $2" "$AUDIT" | paste -sd ' '; }
has_record() { [[ -n $(records "$@") ]]; }

@test "commands and files are logged by their hashes and never their text, and the receipt sums them" {
    new_sandbox
    printf 'cat # private-script' | ask input=end operate write /workspace/job.sh
    assert_equal "$(printf private-input | runcage sandbox exec -i -e NAME=private-value "$ID" -- sh job.sh private-argument)" private-input
    assert_equal "$(ask operate read /workspace/job.sh)" 'cat # private-script'
    run ! ask operate read /workspace/missing
    ask operate stat /workspace >/dev/null
    run -0 runcage sandbox destroy --json "$ID"
    assert_equal "$(jq -c '[.ending, .work]' <<<"$output")" '["killed",{"commands":1,"filesIn":1,"bytesIn":20,"filesOut":1,"bytesOut":20}]'

    local script
    script=$(printf 'cat # private-script' | sha)
    assert_equal "$(events)" "start file file-end exec exec-end file file-end file file-end end"
    assert_equal "$(records file '[.direction, .path]')" '["in","/workspace/job.sh"] ["out","/workspace/job.sh"] ["out","/workspace/missing"]'
    assert_equal "$(records file-end '[.result, .bytes, .sha256]')" \
        "[\"complete\",20,\"$script\"] [\"complete\",20,\"$script\"] [\"failed\",0,\"$(sha </dev/null)\"]"
    assert_equal "$(records exec '[.program, .argsSha256, .codeSha256]')" \
        "[\"sh\",\"$(printf '6:job.sh\n16:private-argument\n' | sha)\",\"$(printf '2:sh\n6:job.sh\nfile:%s\n16:private-argument\n' "$script" | sha)\"]"
    assert_equal "$(records exec-end '[.ending, .exitCode, .usage.outputBytes, .stdin.sha256]')" "[\"exited\",0,13,\"$(printf private-input | sha)\"]"
    assert_lacks "$(<"$AUDIT")" private-
    runcage audit verify
    assert_contains "$(runcage audit show "$ID")" "commands=1 filesIn=1 bytesIn=20"
    assert_equal "$(runcage audit list --json --ending killed | jq -r '.[].container')" "$ID"
    assert_nothing_left
}

@test "after its warden is killed, gc gives the sandbox one receipt with the sums, and each start an end" {
    new_sandbox --name box
    inside true
    printf abc | ask input=end operate write /workspace/whole
    runcage sandbox exec --detach box -- sleep 300 </dev/null >/dev/null
    mkfifo slow
    exec 7<>slow
    ask input=end operate write /workspace/part <slow 3>&- 7>&- &
    eventually has_record file 'select(.path == "/workspace/part")'
    kill_warden "$ID"
    exec 7>&-
    wait $! || true
    has_ended
    runcage gc
    assert_equal "$(records end '[.ending, .work]')" '["lost",{"commands":2,"filesIn":1,"bytesIn":3,"filesOut":0,"bytesOut":0}]'
    assert_equal "$(records exec-end .ending) $(records file-end .result)" '"exited" "lost" "complete" "lost"'
    runcage audit verify
    assert_nothing_left
}

@test "what cannot be recorded does not run, and an end that found no room is written later" {
    new_sandbox
    inside mkfifo gate
    inside_sh 'echo began; read -r _ <gate' >said 2>&1 3>&- &
    eventually grep -q began said
    local gate
    gate=$(runcage sandbox exec --detach -i "$ID" -- sh -c 'read -r _; echo >gate' </dev/null)

    mv "$AUDIT" kept && mkdir "$AUDIT"
    run -125 inside touch ran
    assert_contains "$output" "audit log"
    run ! ask input=end operate write /workspace/written <<<text
    assert_contains "$output" "audit log"
    ask pid="$gate" input=end write <<<go
    assert_status 125 wait $!
    assert_contains "$(<said)" "could not be recorded"
    run ! ask pid="$gate" attach

    rmdir "$AUDIT" && mv kept "$AUDIT"
    assert_equal "$(inside ls)" gate
    runcage sandbox destroy "$ID"
    assert_equal "$(records exec-end .ending)" '"exited" "exited" "lost" "lost"'
    assert_equal "$(receipt .work.commands)" 4
}
