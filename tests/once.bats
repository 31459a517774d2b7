#!/usr/bin/env bats
# `runcage once`, inputs, artifacts and granted secrets.
# shellcheck disable=SC2016

load helpers

once() { runcage once "$@"; }
sha() { sha256sum <"$1" | cut -d' ' -f1; }

grant_secrets() {
    echo made-up-token >"$WORK/token"
    printf 'made-up\nkey' >"$WORK/key"
    policy "{\"default\": {\"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}, \"key\": {\"file\": \"$WORK/key\", \"as\": \"file\"}}}}"
}

@test "pandas and matplotlib read a CSV and write a PNG, which comes back with its hash" {
    printf 'month,sales\n1,10\n2,32\n' >sales.csv
    chown 4242 sales.csv && chmod 600 sales.csv
    once --input sales.csv --artifacts out/ --json -- /usr/bin/python3 -c '
import pandas
sales = pandas.read_csv("/input/sales.csv")
sales.plot(x="month").figure.savefig("/output/plot.png")
print(sales.sales.sum())' >result.json
    assert_equal "$(jq -c '[.stdout, .ending, .inputs, .artifacts]' result.json)" \
        "[\"42\\n\",\"exited\",[{\"path\":\"/input/sales.csv\",\"bytes\":22,\"sha256\":\"$(sha sales.csv)\"}],[{\"path\":\"plot.png\",\"bytes\":$(stat -c %s out/plot.png),\"sha256\":\"$(sha out/plot.png)\"}]]"
    assert_equal "$(head -c 4 out/plot.png | tail -c 3)" PNG
    assert_nothing_left
}

# bats test_tags=guest
@test "the base is the host's /usr, read-only, and a small /etc" {
    run -3 once --env TOKEN=x://u:p@h -- sh -c 'ls -A /etc /root | xargs; echo $PWD $(id -un) $TOKEN $(cat); touch /usr/new /new; exit 3' <<<typed
    assert_equal "$(tr ' ' '\n' <<<"${lines[0]}" | grep -cvxE '/etc:|/root:|alternatives|fonts|group|hosts|ld.so.cache|localtime|matplotlibrc|nsswitch.conf|passwd|ssl')" 0
    assert_equal "${lines[1]}" "/workspace root x://u:p@h typed"
    assert_equal "$(grep -c 'Read-only file system' <<<"$output")" 2
    assert_equal "$(once --rootfs rootfs -- ls /bin/probe)" /bin/probe
}

@test "two executions have different host IDs and see nothing of each other" {
    once -- sh -c 'touch /tmp/mark /workspace/mark /dev/shm/mark; cat /proc/self/uid_map; exec sleep 31' >first </dev/null 3>&- &
    eventually test -s first
    look='cat /proc/self/uid_map; find /tmp /workspace /dev/shm -name mark; cat /proc/[0-9]*/comm | grep sleep; :'
    beside=$(once -- sh -c "$look")
    runcage delete --force "$(runcage list -q)"
    after=$(once -- sh -c "$look")
    assert_equal "$(printf '%s\n' "$(cat first)" "$beside" "$after" | sort -u | wc -l) ${beside//[ 0-9]/}${after//[ 0-9]/}" "3 "
}

@test "--json is one object of valid UTF-8, whatever is printed" {
    run -5 --separate-stderr once --json --principal me -- sh -c 'printf "\"},\"ending\":\"forged\377\000\033"; echo err >&2; exit 5'
    assert_equal "${#lines[@]}${stderr?}" 1
    /usr/bin/python3 -c 'import json, sys; got = json.loads(sys.stdin.buffer.read().decode("utf-8"))
assert (got["stdout"], got["stderr"], got["ending"], got["principal"]) == ("\"},\"ending\":\"forged\ufffd\0\033", "err\n", "exited", "me"), got' <<<"$output"
}

@test "--limit changes the profile either way, in any spelling of a size" {
    for size in 512m 512M 512Mi 512MiB; do
        assert_equal "$(once --limit scratch=$size -- stat -fc '%b %S' /tmp | awk '{print $1 * $2}')" 536870912
    done
    run -137 once --limit wallTime=100ms -- sleep 30
}

@test "a bad input, folder or limit is refused before anything runs" {
    mkdir locked && mount -t tmpfs -o ro tmpfs locked
    for case in "--input=nosuch|input nosuch: no such file" "--input=/dev/null|not a regular file" "--artifacts=locked|locked cannot be written" \
        "--artifacts=locked/new|artifact folder" '--limit=memroy=1g|did you mean "memory"' "--limit=memory=1 parsec|expected a size" "--env=A|NAME=VALUE"; do
        run -1 once "${case%|*}" -- echo ran
        assert_contains "$output" "${case#*|}"
    done
    [[ ! -s $AUDIT ]]
}

@test "a folder is an input without its links, masked names and credential stores" {
    mkdir -p data/deep/.ssh
    touch data/{a,.env,deep/b,deep/.ssh/key}
    ln -s /etc/shadow data/link
    assert_equal "$(once --input data/ -- sh -c 'find /input -mindepth 1 | sort; touch /input/data/a 2>/dev/null || echo read-only' | xargs)" \
        "/input/data /input/data/a /input/data/deep /input/data/deep/b read-only"
    assert_decision removed input data/.env mounts.mask
}

@test "Ctrl-C ends a program that has no handler, and reaches one that has" {
    /usr/bin/python3 - <<'END'
import os, pty, signal, subprocess
PLAIN, HANDLING = "import signal, time; signal.signal(2, signal.SIG_DFL); print('ready', flush=True); time.sleep(20)", "import time\ntry: print('ready', flush=True); time.sleep(20)\nexcept KeyboardInterrupt: exit(7)"
for code, wanted in (PLAIN, 130), (HANDLING, 7):
    command = ["runcage", "once", "--", "/usr/bin/python3", "-c", code]
    piped = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
    piped.stdout.readline()
    piped.send_signal(signal.SIGINT)
    assert piped.wait() == wanted, piped.returncode
    pid, terminal = pty.fork()
    if pid == 0: os.execvp("runcage", command)
    assert os.read(terminal, 5) == b"ready"
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == wanted
END
}

@test "a hostile /output reaches nothing and replaces nothing, also after a cap" {
    mkdir -p out "$WORK/victim"
    echo old >out/existing
    ln -s "$WORK/victim" out/trap
    policy '{"default": {"artifacts": {"maxBytes": "1KiB", "maxFiles": 3}}}'
    SUDO_UID=4242 SUDO_GID=4242 run -137 once --artifacts out --limit output=0 -- sh -c 'cd /output; mkdir -p trap a/b
        echo new | tee existing trap/x a/b/file "$(printf "bad\033name")" setuid y z >/dev/null; chmod 4755 setuid
        ln -s /etc/passwd link; mkfifo fifo; truncate -s 200M sparse; echo over; sleep 20'
    assert_equal "$(receipt '.artifacts | map(.path)')" '["a/b/file","setuid","y"]'
    assert_equal "$(receipt '.artifactsSkipped | map(.path)')" '["bad?name","existing","fifo","link","sparse","trap/x","z"]'
    assert_equal "$(cat out/existing) $(ls -A "$WORK/victim")$(stat -c '%a %u' out/setuid out/a | xargs)" "old 644 4242 755 4242"
}

@test "a container's artifacts go to a folder of its own, which gc removes in time" {
    policy "{\"default\": {\"artifacts\": {\"dir\": \"$WORK/kept\"}}}"
    script 'echo result >/output/file'
    runcage run old
    old=$WORK/kept/$(receipt .execution)
    start_detached new
    eventually has_status new stopped
    mkdir "$WORK/kept/not-ours"
    touch -d '8 days ago' "$old" "$WORK/kept/not-ours"
    assert_equal "$(runcage gc)" "removed $old"
    assert_equal "$(cat "$WORK"/kept/*/file) $(find "$WORK/kept" -mindepth 1 -maxdepth 1 | wc -l)" "result 2"
}

@test "a granted secret is there inside, and in no output, state or record" {
    grant_secrets
    script 'echo $TOKEN | tr a-z A-Z; echo "<$TOKEN>"; cat /run/secrets/key >&2; exec sleep 30'
    start_detached c
    eventually grep -qF "[secret key]" "$WORK/c.err"
    eventually grep -qF "<[secret TOKEN]>" "$WORK/c.out"
    assert_equal "$(head -n 1 "$WORK/c.out") $(runcage exec c sh -c 'echo $TOKEN')" "MADE-UP-TOKEN [secret TOKEN]"
    run -1 grep -rsa made-up /run/runcage "/proc/$(state_of c pid)/cmdline" "/proc/$(warden_of c)"/{cmdline,environ}
    runcage delete --force c
    run -1 grep made-up "$AUDIT"
    assert_equal "$(receipt .secrets) $(runcage audit stats --json | jq -c .secrets)" '["TOKEN","key"] {"TOKEN":1,"key":1}'
    bind_mount "$WORK/token" /direct
    assert_refused "runcage's own"
}

@test "a secret is replaced across writes, a mere beginning of one is not, and the cap leaks none" {
    grant_secrets
    assert_equal "$(once -- sh -c 'printf made-made-; sleep 0.1; printf up-to; sleep 0.1; printf "ken made-up-to"')" "made-[secret TOKEN] made-up-to"
    assert_equal "$(once -- sh -c 'yes $TOKEN | head -n 100000' | sort | uniq -c | xargs)" "100000 [secret TOKEN]"
    assert_equal "$(once --limit output=12 -- sh -c 'echo $TOKEN' 2>/dev/null)" ""
    rm "$WORK/token"
    run -1 once -- echo ran
    assert_contains "$output" "secrets.TOKEN"
}
