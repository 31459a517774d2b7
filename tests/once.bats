#!/usr/bin/env bats
# `runcage once`, inputs, artifacts and granted secrets.
# shellcheck disable=SC2016

load helpers

once() { runcage once "$@"; }
sha() { sha256sum <"$1" | cut -d' ' -f1; }

# Where the file system has no extended attributes, as tmpfs before Linux 6.6, runcage keeps its marks in a directory.
files_in() { find "$1" -name .runcage-marks -prune -o -type f -print; }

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

@test "the base is the host's /usr, and is read-only" {
    run -3 once --env TOKEN=x://u:p@h -- sh -c 'echo $PWD $(id -un) $TOKEN $(cat); touch /usr/new /new; exit 3' <<<typed
    assert_equal "${lines[0]}" "/workspace root x://u:p@h typed"
    assert_equal "$(grep -c 'cannot touch' <<<"$output") $(grep -c 'Read-only file system' <<<"$output")" "2 2"
    assert_equal "$(once --rootfs rootfs -- ls /bin/probe)" /bin/probe
}

# bats test_tags=native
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
        "--artifacts=locked/new|artifact directory" '--limit=memroy=1g|did you mean "memory"' "--limit=memory=1 parsec|expected a size" "--env=A|NAME=VALUE" \
        "--artifacts=|--artifacts: the path is empty" "--rootfs=|--rootfs: the path is empty" "--limit=artifacts.keep=1d|unknown limit" \
        "--allow=example.com|has no port" "--allow=https://example.com|not a URL"; do
        run -1 once "${case%|*}" -- echo ran
        assert_contains "$output" "${case#*|}"
    done
    [[ ! -s $AUDIT ]]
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
    if pid == 0: signal.signal(signal.SIGINT, signal.SIG_DFL); os.execvp("runcage", command)
    assert os.read(terminal, 5) == b"ready"
    os.write(terminal, b"\x03")
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == (-signal.SIGINT if wanted == 130 else wanted)
END
}

@test "Ctrl-C ends a script that calls once, unless the command handles it" {
    /usr/bin/python3 - <<'END'
import os, pty, signal
def interrupt(command, redirection):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execvp("bash", ["bash", "-c", f"runcage once -- sh -c '{command}' {redirection}; exit 9"])
    assert os.read(terminal, 5) == b"ready"
    os.write(terminal, b"\x03")
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
for redirection in "", "</dev/null":
    assert interrupt("echo ready; exec sleep 20", redirection) == -signal.SIGINT, redirection
    assert interrupt('trap "exit 130" INT; echo ready; while :; do sleep 0.05; done', redirection) == 9, redirection
END
    assert_nothing_left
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
    assert_equal "$(receipt '.artifactsSkipped | map(.path)')" "[\"bad?name\",\"existing\",$(by_backend '"fifo",' '' '"fifo",')\"link\",\"sparse\",\"trap\",\"z\"]"
    assert_equal "$(cat out/existing) $(ls -A "$WORK/victim")$(stat -c '%a %u' out/setuid out/a | xargs)" "old 755 4242 755 4242"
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
    run -137 --separate-stderr once --limit output=15 -- sh -c 'echo ran $TOKEN; sleep 20'
    assert_equal "$output" "ran "
    rm "$WORK/token"
    run -1 once -- echo ran
    assert_contains "$output" "secrets.TOKEN"
}

@test "long paths cannot swell the receipt, which says how many it leaves out" {
    assert_status 1 once --artifacts out -- /usr/bin/python3 -c '
import os
os.chdir("/output")
for depth in range(31):
    os.mkdir("\"" * 255); os.chdir("\"" * 255)
    if depth == 1:
        for i in range(2000): open("%04d" % i + "\"" * 250, "w").close()
open("deep", "w").close()' 2>errors
    (($(stat -c %s "$AUDIT") < 400000 && $(wc -l <errors) == 11))
    assert_contains "$(receipt '.artifactsSkipped | map(.reason) | unique')" "its path is too long"
    assert_equal "$(receipt '.artifacts | length')" "$(files_in out | wc -l)"
    assert_equal "$(receipt '(.artifacts + .artifactsSkipped | length) - 1 + (.artifactsSkipped[-1].reason | split(" ")[0] | tonumber)')" 2001
}

@test "no artifact holds a secret, in its path or its content, and none is listed with one" {
    grant_secrets
    assert_status 1 once --artifacts out --json -- sh -c 'cd /output; touch $TOKEN "$(cat /run/secrets/key)"; ln -s x link-$TOKEN; mkdir in-$TOKEN; touch in-$TOKEN/x
        { head -c 327675 /dev/zero; echo $TOKEN; } >late; { head -c 262140 /dev/zero; echo $TOKEN; head -c 99999 /dev/zero; } >split; echo made-up >plain' >result.json
    assert_equal "$(jq -c '.artifactsSkipped | map(.path) | sort' result.json) $(ls -A -I .runcage-marks out)" \
        '["[secret TOKEN]","[secret key]","in-[secret TOKEN]","late","link-[secret TOKEN]","split"] plain'
    run -1 grep made-up result.json "$AUDIT"
}

@test "a secret of several lines is replaced on an engine's terminal" {
    grant_secrets
    config '.process.terminal = true'
    script 'cat /run/secrets/key; echo .'
    /usr/bin/python3 - 3>&- <<'END'
import os, socket, subprocess
server = socket.socket(socket.AF_UNIX); server.bind("console"); server.listen(); server.settimeout(20)
runtime = subprocess.Popen("runcage run -d --console-socket console c".split(), stdin=subprocess.DEVNULL)
terminal, said = socket.recv_fds(server.accept()[0], 99, 1)[1][0], b""
while not said.endswith(b".\r\n"): said += os.read(terminal, 999)
assert (runtime.wait(), said) == (0, b"[secret key].\r\n"), said
END
}

@test "runcage's own files are left out of an input under any name, and are no input themselves" {
    mkdir -p data/{kept,.ssh} && touch data/{plain,.ssh/id,audit.000000000001} && echo made-up-other >"$WORK/other"
    # If others could read it, each run would search all of /usr for more links to it.
    chmod 600 "$WORK/other"
    ln "$WORK/other" data/alias
    ln -s data/.ssh innocent
    echo "{\"version\": 1, \"audit\": {\"path\": \"$PWD/data/log\"}, \"profiles\": {\"other\": {\"artifacts\": {\"dir\": \"$PWD/data/kept\"},
        \"secrets\": {\"S\": {\"file\": \"$WORK/other\", \"as\": \"env\"}}}}}" >data/policy
    own() { runcage --policy data/policy --root data/state once "$@"; }
    own true
    cp data/log data/log.000000000000
    assert_equal "$(own --input data -- ls -A /input/data | xargs)" "audit.000000000001 plain"
    AUDIT=data/log assert_decision removed input data/alias enforce
    for case in "data/alias|runcage's own" "data/state|runcage's own" "data/.ssh|credential store" "data/.ssh/id|credential store" "innocent|credential store"; do
        run -1 own --input "${case%|*}" -- echo ran
        assert_contains "$output" "${case#*|}"
    done
}

@test "inputs beyond the scratch limits are refused, with the flag that would let them in" {
    mkdir data && truncate -s 1M data/{a,b,c}
    run -1 once --limit scratch=2MiB --input data -- true
    assert_contains "$output" "--limit scratch=3MiB"
    once --limit scratch=3MiB --input data -- true
    touch data/{1..200}
    run -1 once --limit scratchFiles=200 --input data -- true
    assert_contains "$output" "--limit scratchFiles="
    truncate -s 1T huge
    run -1 timeout 20 runcage once --input huge -- true
}

kill_a_once() {
    runcage once -- sh -c 'echo up; exec sleep 30' >"$WORK/up" </dev/null 3>&- &
    eventually test -s "$WORK/up"
    kill -KILL $!
    assert_status 137 wait $!
    rm "$WORK/up"
}

@test "gc and the next once clear up after a once that was killed, and after nothing else" {
    args sleep 30
    start_detached engines
    kill -KILL "$(warden_of engines)"
    runcage once -- sh -c 'echo up; exec sleep 30' >alive </dev/null 3>&- &
    alive=$!
    eventually test -s alive
    kill_a_once
    [[ $(runcage gc) == "removed container once-$!-"* ]]
    assert_equal "$(runcage audit stats --json | jq .endings.lost) $(runcage list -q | wc -l)" "2 2"
    kill_a_once
    once true
    assert_equal "$(runcage audit stats --json | jq .endings.lost) $(runcage list -q | wc -l)" "3 2"
    kill -TERM "$alive"
    assert_status 143 wait "$alive"
    runcage delete --force engines
    assert_nothing_left
}

@test "a rerun adds to the folders that runcage made, and says what it skipped before why it stopped" {
    once --artifacts out -- sh -c 'mkdir /output/plots; echo 1 >/output/plots/a'
    echo edited >out/plots/a
    run -137 --separate-stderr once --artifacts out --limit output=4 -- sh -c 'mkdir /output/plots; echo 2 | tee /output/plots/a >/output/plots/b; printf 12345 >&2; sleep 20'
    assert_equal "$(cat out/plots/{a,b} | xargs)" "edited 2"
    assert_equal "$stderr" "1234
runcage: incomplete: artifact plots/a: it would replace a file that has been edited, or that runcage did not put there
runcage: stopped: output limit of 4B reached (limits.output)"
}

@test "no artifact is a start-up file, or goes into a folder of the caller's own" {
    mkdir -p home/{.ssh,bin}
    run -1 once --artifacts home -- sh -c 'cd /output; mkdir -p .ssh bin new/.git; touch .ssh/authorized_keys .bash_profile bin/ls new/.git/config new/file'
    assert_equal "$(files_in home) $(receipt '.artifactsSkipped | map(.path)')" 'home/new/file [".bash_profile",".ssh","bin","new/.git/config"]'
}

@test "under sudo every new folder is the caller's, and --limit reaches the artifacts' limits" {
    mkdir p
    SUDO_UID=4242 SUDO_GID=4242 run -1 once --artifacts p/q/r/ --limit artifacts.maxBytes=1G --limit artifacts.maxFiles=1 -- truncate -s 65M /output/a /output/b
    assert_equal "$(stat -c %u p p/q p/q/r p/q/r/* | xargs)" "0 4242 4242 4242"
}

@test "a program that cannot be run has a shell's status, and with --json its receipt" {
    echo 'not a program' >garbage && chmod +x garbage
    for case in nosuch:127 /no/such:127 /etc/passwd:126 /usr:126 /input/garbage:126; do
        run "-${case#*:}" once --input garbage -- "${case%:*}"
        run "-${case#*:}" --separate-stderr once --input garbage --json -- "${case%:*}"
        assert_equal "$(jq -r .ending <<<"$output")" failed
    done
    run -1 --separate-stderr once --json --input nosuch -- true
    assert_equal "$(jq -c . <<<"$output")" '{"stdout":"","stderr":"","error":"input nosuch: no such file or directory"}'
    assert_nothing_left
}

@test "--json keeps the output if the receipt cannot be written, and gc writes it later" {
    mkfifo go
    once --json -- sh -c 'echo precious; cat' <go >result.json 2>errors 3>&- &
    exec 5>go
    eventually test -s "$AUDIT"
    mv "$AUDIT" "$WORK/audit" && mkdir "$AUDIT"
    exec 5>&-
    assert_status 1 wait $!
    assert_equal "$(jq -c '[.stdout, .stderr, .ending, .exitCode, (.error | test("is a directory"))]' result.json)" '["precious\n","","exited",0,true]'
    run -1 runcage gc
    rmdir "$AUDIT" && mv "$WORK/audit" "$AUDIT"
    runcage gc
    assert_equal "$(events) $(receipt .ending)" "start end exited"
    assert_nothing_left
}

@test "--json holds none of runcage's warnings and no control character, and needs little memory" {
    policy '{"default": {"onEnd": "/bin/false"}}'
    runcage --debug once --json --principal $'\xc2\x9b' -- sh -c 'printf "\302\233\177\t\\\\"; echo err >&2' >result.json 2>errors
    assert_equal "$(jq -ac '[.stdout, .stderr, .error]' result.json)" '["\u009b\u007f\t\\","err\n",null]'
    assert_contains "$(cat errors)" "warning: onEnd"
    run -1 env LC_ALL=C grep -P '[^\x20-\x7e]' result.json
    (($(/usr/bin/time -o peak -f %M runcage once --json --limit output=20m -- head -c 20M /dev/zero | wc -c) > 120 << 20))
    (($(cat peak) < 60 << 10))
}

@test "at a terminal, a redirected stderr goes where it was sent" {
    /usr/bin/python3 -c 'import pty; pty.spawn(["sh", "-c", "runcage once -- sh -c \"echo out; echo err >&2\" 2>errors"])' >screen </dev/null
    assert_equal "$(tr -d '\r' <screen) $(cat errors)" "out err"
}

@test "a denial is told with the --allow that lifts it, or else with its key" {
    ip address replace 10.9.9.9/32 dev lo
    echo '10.9.9.9 a.test' >"$WORK/hosts"
    timeout 20 /usr/bin/python3 -c 'import socket
server = socket.create_server(("10.9.9.9", 443)); print("up", flush=True); server.accept()[0].sendall(b"hello")' >"$WORK/up" 3>&- &
    eventually test -s "$WORK/up"
    policy '{"default": {"network": {"private": ["10.9.9.9/32"], "deny": ["b.test:443"], "allow": ["b.test:443"]}}}'
    fetch() {
        unshare -m sh -c 'mount --bind "$0" /etc/hosts && exec runcage once "$@"' "$WORK/hosts" "${@:2}" -- \
            /usr/bin/python3 -c "import socket; print(socket.create_connection(('$1', 443), 10).recv(5).decode())"
    }
    run -1 fetch a.test
    assert_equal "${lines[-1]}" "runcage: denied a.test: no rule allows it (to allow it: --allow a.test:443)"
    assert_equal "$(fetch a.test --allow a.test:443 2>&1)" hello
    assert_contains "$(runcage audit show "$(receipt .execution)")" "allowed a.test:443, count 1"
    assert_contains "$(fetch b.test 2>&1 | tail -n 1)" "a rule denies it (network.deny)"
    assert_equal "$(runcage audit stats --json | jq '.denied["a.test"]')" \
        "$(jq -s 'map(select(.event == "end")) | first.network[0].count' "$AUDIT")"
    ip address del 10.9.9.9/32 dev lo
}

# bats test_tags=native
@test "denials are listed up to a bound, before the line that says why the run stopped" {
    run -137 --separate-stderr once --limit output=0 -- sh -c 'for i in $(seq 30); do getent hosts $i.a.test; done; echo over; sleep 20'
    assert_equal "$(grep -c '^runcage: denied' <<<"$stderr") $(tail -n 2 <<<"$stderr" | cut -d: -f2 | xargs)" "10 and more stopped"
}
