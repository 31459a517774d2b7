#!/usr/bin/env bats
# How the agent starts a lasting sandbox's commands: users, directories, process groups, terminals, and what it keeps.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load sandbox

setup_file() { share_sandbox; }
setup() { use_shared_sandbox; }
teardown() { :; }
teardown_file() { teardown_sandboxes; }

# with EXEC-OPTION... -- COMMAND...
with() { runcage sandbox exec "$ID" "$@" </dev/null; }
shows() { grep -aq -- "$1" screen; }
is_running() { inside pgrep -f "^$1\$" >/dev/null; }
is_not_running() { ! is_running "$1"; }

@test "a user comes from the sandbox's own files, with groups and variables and without capabilities" {
    inside_sh 'echo ada:x:1500:1501::/tmp:/bin/sh >>/etc/passwd; printf "crew:x:1502:bob,ada\nothers:x:1503:adam\n" >>/etc/group'
    local who='echo $(id -u) $(id -G) $USER $LOGNAME $HOME $(grep CapEff /proc/self/status | cut -f2)'
    assert_equal "$(with --user ada -- sh -c "$who")" "1500 1501 1502 ada ada /tmp 0000000000000000"
    assert_equal "$(with --user 1500:others --env HOME=/else -- sh -c "$who")" "1500 1503 1502 ada ada /else 0000000000000000"
    assert_equal "$(with --user 4242 -- sh -c "$who")" "4242 4242 4242 4242 / 0000000000000000"
    assert_equal "$(with --user root -- sh -c "$who")" "0 0 root root /root 00000000000004fb"
    assert_equal "$(with --user ada -- sh -c 'echo mine >/dev/stdout')" mine
    for unknown in nobody-here ada:nobody-here 65536 ada:4294967296 :0; do
        run -125 with --user "$unknown" -- true
        assert_contains "$output" "the sandbox has no"
    done
}

@test "a directory is entered as the user, and a tilde is the user's home" {
    inside_sh 'mkdir -p /home/user/below /tmp/private; chmod 700 /tmp/private'
    # shellcheck disable=SC2088 # the agent is to expand it
    assert_equal "$(for cwd in "~" "~/below"; do with --user user --cwd "$cwd" -- pwd; done | xargs)" \
        "/home/user /home/user/below"
    assert_equal "$(with --cwd /tmp/private -- pwd)" /tmp/private
    run -125 with --user user --cwd /tmp/private -- pwd
    assert_contains "$output" '"/tmp/private" cannot be entered: permission denied'
    run -125 with --cwd /nowhere -- pwd
    assert_contains "$output" '"/nowhere" cannot be entered: no such file'
}

@test "a program that is missing is told from one that cannot be executed" {
    inside_sh 'cd /tmp; echo text >plain; cp plain formless; echo "#!/nowhere" >orphan; chmod +x formless orphan'
    run -127 inside nowhere
    run -127 inside /tmp/orphan
    run -126 inside /tmp/plain
    run -126 inside /tmp/formless
}

@test "a command leads a process group, and is known by its pid in the sandbox and by the hash of its code" {
    pid=$(with --detach -- sleep 601)
    assert_equal "$(inside ps -o pid=,pgid=,args= -p "$pid" | xargs)" "$pid $pid sleep 601"
    inside kill "$pid"

    runcage --profile agent once -- echo hashed </dev/null
    hash=$(receipt .codeSha256)
    [[ $hash =~ ^[0-9a-f]{64}$ ]]
    records=$(grep -c "$hash" "$AUDIT")
    inside echo hashed
    (($(grep -c "$hash" "$AUDIT") > records))
}

@test "a timeout kills a process group whose leader has exited, and a finished command's jobs live on" {
    inside_sh 'sleep 605 >/dev/null 2>&1 &'
    run -137 with --timeout 300ms -- sh -c 'sleep 606 & exit 0'
    assert_contains "$output" "its timeout of 300ms"
    eventually is_not_running "sleep 606"
    eventually is_running "sleep 605"
    inside pkill -xf "sleep 605"
}

@test "a shell at a terminal has job control, and a hang-up ends it and its jobs" {
    mkfifo keys
    runcage sandbox exec -it --user user "$ID" -- bash --norc -i <keys >screen 2>&1 3>&- &
    local shell=$!
    exec {keys}>keys
    echo 'echo "at $(stat -c %U "$(tty)")"; sleep 602' >&"$keys"
    eventually shows "at user"
    eventually is_running "sleep 602"
    printf '\032' >&"$keys"
    eventually shows Stopped
    echo 'bg; sleep 603' >&"$keys"
    eventually is_running "sleep 603"
    printf '\003' >&"$keys"
    eventually is_not_running "sleep 603"
    is_running "sleep 602"

    echo 'sleep 604' >&"$keys"
    eventually is_running "sleep 604"
    kill -HUP "$shell"
    wait "$shell" || true
    exec {keys}>&-
    eventually is_not_running "sleep 60[24]"
}

# bats test_tags=no-microvm
@test "a shell's foreground job ends when the shell is killed" {
    pid=$(runcage sandbox exec --detach -it "$ID" -- bash --norc -ic 'sleep 605; true' </dev/null)
    eventually is_running "sleep 605"
    inside kill -KILL "$pid"
    eventually is_not_running "sleep 605"
}

# bats test_tags=no-microvm
@test "one write that is larger than a pipe arrives whole" {
    assert_equal "$(inside python3 -c 'print("x" * 900000)' | wc -c)" 900001
}

@test "a terminal's last output arrives, and a request of a megabyte starts among small ones" {
    assert_equal "$(with -t -- seq 30000 | tail -n 1)" $'30000\r'
    local word words=() starts=()
    word=$(printf '%0100000d' 0)
    for _ in {1..10}; do words+=("$word"); done
    for i in {1..4}; do
        inside sh -c 'echo $# ${#1}' - "${words[@]:0:i % 2 * 9 + 1}" >"answer$i" 3>&- &
        starts+=($!)
    done
    wait "${starts[@]}"
    assert_equal "$(cat answer[1-4] | xargs)" "10 100000 1 100000 10 100000 1 100000"
}

# AGENT_COMMANDS=20000 is the full size.
# bats test_tags=native,no-asan
@test "the agent and the spawner keep nothing of a command, and do not wake while nothing runs" {
    agent=$(pgrep -x -P "$(warden_of "$ID")" runcage-agent)
    ours=("$agent" "$(pgrep -x -P "$agent" runcage-spawner)" "$(jq .init.pid "/run/runcage/$ID/state.json")")
    descriptors() { for pid in "${ours[@]}"; do find "/proc/$pid/fd" -mindepth 1 | wc -l; done | xargs; }
    kibibytes() { for pid in "${ours[@]}"; do cat "/proc/$pid/status"; done | awk '/^RssAnon/ { sum += $2 } END { print sum }'; }
    switches() { for pid in "${ours[@]}"; do grep ctxt_switches "/proc/$pid/status"; done; }
    is_back_at() { [[ $(descriptors) == "$1" ]]; }
    is_still() { [[ $(switches) == "$(sleep 0.2 && switches)" ]]; }

    inside true
    eventually is_still
    local descriptors_before memory_before
    descriptors_before=$(descriptors) memory_before=$(kibibytes)
    seq "${AGENT_COMMANDS:-100}" | xargs -P 2 -I {} runcage sandbox exec "$ID" -- true
    run -127 inside nowhere
    with -t -- true
    eventually is_back_at "$descriptors_before"
    (($(kibibytes) <= memory_before + 256))
    eventually is_still
}
