#!/usr/bin/env bats
# A slip in a policy or on the command line does what was meant, or gets a message that names it.
# shellcheck disable=SC2016,SC2154

load helpers

once() { runcage once "$@" </dev/null; }
settings() { runcage explain --json "${@:2}" | jq -c ".settings | $1"; }

@test "blanks around a pattern do not keep it from matching" {
    mkdir "$WORK"/{data,shared}
    echo made-up | tee "$WORK"/data/{notes.txt,pasted,plain} >/dev/null
    policy '{"default": {"env": {"allow": [" CI\t"]},
        "mounts": {"mask": ["notes.txt ", "\u200bpasted\u00a0"], "writable": [" '"$WORK"'/shared\r"]}}}'
    bind_mount "$WORK/data" /data
    bind_mount "$WORK/shared" /shared
    config '.process.env += ["CI=github"]'
    script 'echo $CI $(grep -ls made-up /data/*); touch /shared/new'
    assert_equal "$(runcage run c)" "github /data/plain"
    [[ -e $WORK/shared/new ]]
}

@test "a blank that is escaped, within a name or before a slash is meant" {
    policy '{"default": {"mounts": {"mask": ["a b", "c\\ ", "d\\\\ "], "allow": ["/e /"]}}}'
    assert_equal "$(settings '.mounts | .mask[-3:] + .allow')" '["a b","c\\ ","d\\\\","/e /"]'
}

@test "a pattern that cannot mean what it seems to gets a warning where its profile is used" {
    policy '{"odd": {"env": {"allow": ["CI,FOO", "A B", "$TOKEN", "RUNCAGE_X", " "]}, "artifacts": {"dir": "'"$WORK"'/out "},
        "mounts": {"mask": ["*.{pem,key}", "^secret", "!keep", "a\\,b", "my notes"], "writable": ["/home/$USER"]}}}'
    assert_equal "$(once true 2>&1)" ""
    run -0 once --profile odd true
    assert_equal "$(grep -oP 'profile "odd": \K\S+ "[^"]*"' <<<"$output" | paste -sd ' ')" \
        'env.allow: "CI,FOO" env.allow: "A B" env.allow: "$TOKEN" env.allow: "RUNCAGE_X" env.allow: " " mounts.writable: "/home/$USER" '\
'mounts.mask: "*.{pem,key}" mounts.mask: "^secret" mounts.mask: "!keep" artifacts.dir: "'"$WORK"'/out "'
}

# bats test_tags=native
@test "a profile that misses a built-in name by its case stops the built-in one, and the rest of the policy works" {
    policy '{"Default": {"limits": {"pids": 40}}, "child": {"extends": "Default"}, "other": {}}'
    for command in "once true" "run c" explain; do
        # shellcheck disable=SC2086 # a verb and its arguments
        run -1 runcage $command </dev/null
        assert_contains "$output" 'the profile "Default" does not change the built-in "default": rename it'
    done
    assert_equal "$(settings .limits.pids --profile Default 2>&1) $(settings .limits.pids --profile child 2>&1)" "40 40"
    run -0 once --profile other true
    assert_contains "$output" 'nothing in "Default" applies to it'
    runcage audit verify
    policy '{"Default": {"limits": {"pids": 40}}, "default": {}, "gVisor": {}}'
    assert_equal "$(settings .limits.pids 2>&1)" 128
    run -1 runcage-gvisor run c
    assert_contains "$output" '"gVisor" does not change the built-in "gvisor"'
    run -0 once --profile gVisor true
    assert_contains "$output" 'it runs on the native back end'
}

@test "another tool's name for a limit leads to the right one" {
    for case in timeout:wallTime time:wallTime wall-time:wallTime timeout_ms:wallTime mem:memory max_memory_mb:memory \
        cpu:cpus cores:cpus cpu-time:cpuTime disk:scratch fsize:scratch processes:pids nproc:pids pids-limit:pids nofile:openFiles \
        stdout:output inodes:scratchFiles memroy:memory artifacts.maxbytes:artifacts.maxBytes; do
        run -1 once --limit "${case%:*}=5" true
        assert_equal "$output" "runcage: --limit: unknown limit \"${case%:*}\" (did you mean \"${case#*:}\"?)"
    done
    run -1 once --limit gpus_wanted=1 true
    assert_contains "$output" "(the limits are cpus, memory, pids, openFiles, wallTime,"
    limit timeout 5
    assert_refused 'did you mean "wallTime"'
    for profile in '{"limits": {"timeout": 5}}' '{"timeout": 5}'; do
        policy "{\"default\": $profile}"
        run -1 runcage explain
        assert_contains "$output" 'did you mean "limits.wallTime"'
    done
}

@test "runcage's own verbs take global flags after the verb" {
    policy '{"small": {"limits": {"pids": 40}}}'
    jq '.audit.path = $path' --arg path "$WORK/audit" /etc/runcage/policy.json >"$WORK/policy"
    rm /etc/runcage/policy.json
    flags=(--policy "$WORK/policy" --root "$WORK/state")
    assert_equal "$(once --profile small "${flags[@]}" echo --profile mine)" "--profile mine"
    assert_equal "$(runcage audit list --json "${flags[@]}" --profile small | jq -r '.[].profile')" small
    assert_equal "$(runcage audit list --json "${flags[@]}" --profile nosuch)" "[]"
    assert_equal "$(settings .limits.pids "${flags[@]}" --profile=small)" 40
    [[ -d $WORK/state && ! -e $AUDIT ]]
    for verb in "once true" "serve --socket $WORK/socket" mcp check explain "audit verify" gc; do
        read -ra words <<<"$verb"
        run -1 runcage "${words[0]}" --policy nosuch --log "$WORK/log" --log-format json "${words[@]:1}" </dev/null
        assert_contains "$(tail -n 1 "$WORK/log" | jq -r .msg)" "open policy $PWD/nosuch"
        rm "$WORK/log"
        assert_contains "$(runcage help "${words[0]}")" "--policy FILE"
    done
    run -1 runcage run --profile small c
    assert_contains "$output" "not defined: -profile"
}

@test "a global flag after the verb cannot replace one before it, or be empty" {
    runcage --profile agent explain --profile agent
    run -1 runcage-agent once --profile trusted true
    assert_equal "$output" "runcage: two profiles are named: agent and trusted"
    run -1 runcage --policy a once --policy b true
    assert_equal "$output" "runcage: --policy is given twice: a and b"
    run -1 once --profile '' true
    assert_equal "$output" "runcage: --profile: the value is empty"
}

@test "a program that cannot be started has its cause and its remedy named" {
    mkdir -p venv/bin python/bin tools
    printf '#!/bin/sh\necho ran\n' | tee python/bin/python3 tools/run.sh >plain.sh
    chmod +x python/bin/python3 tools/run.sh
    ln -s "$PWD/python/bin/python3" venv/bin/python3
    ln -s python3 venv/bin/python
    run -127 once -- "$PWD/venv/bin/python"
    assert_contains "$output" "(to show it: --mount $PWD/venv)"
    run -127 once --mount venv -- "$PWD/venv/bin/python"
    assert_contains "$output" "no such file or directory (it is a link to $PWD/python/bin/python3, which is not in the container) (to show it: --mount $PWD/python)"
    assert_equal "$(once --mount venv --mount python -- "$PWD/venv/bin/python")" ran
    run -127 once --mount tools -- tools/run.sh
    assert_contains "$output" "so run $PWD/tools/run.sh)"
    run -127 once --input tools -- ./tools/run.sh
    assert_contains "$output" "so run /input/tools/run.sh)"
    run -127 once --input plain.sh -- plain.sh
    assert_contains "$output" "so run /input/plain.sh)"
    run -126 once --input plain.sh -- /input/plain.sh
    assert_contains "$output" "permission denied (it has no execute bit"
}

@test "whatever needs root says so" {
    cp -a "$RUNCAGE" "$BUILD/libexec" "$WORK/"
    install -d -o 4242 "$WORK/session"
    as_user() { setpriv --reuid 4242 --regid 4242 --clear-groups env -i HOME="$WORK/session" "$@" </dev/null; }
    rm -rf /run/runcage-base
    run -1 as_user "$WORK/runcage" once true
    assert_contains "$output" "needs root, so use sudo"
    once true
    for verb in "once true" list gc "serve --socket $WORK/session/socket" mcp; do
        # shellcheck disable=SC2086 # a verb and its arguments
        run -1 as_user "$WORK/runcage" $verb
        assert_contains "$output" "needs root"
    done
    # As after `su`, which keeps root's variables.
    run -1 as_user XDG_RUNTIME_DIR=/run/runcage "$WORK/runcage" once true
    assert_contains "$output" "needs root"
    install -d -m 700 "$WORK/locked"
    run -1 as_user HOME="$WORK/locked" "$WORK/runcage" once true
    [[ -e /etc/runcage/policy.json ]] || assert_contains "$output" "use sudo, or set HOME"
    on_native || return 0
    run -1 as_user XDG_RUNTIME_DIR="$WORK/session" "$WORK/runcage" once true
    assert_contains "$output" "use sudo, or"
}
