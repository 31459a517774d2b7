#!/usr/bin/env bats
# Terminals: through --console-socket, and in the foreground.
# shellcheck disable=SC2016,SC2034,SC2094

load helpers

setup() {
    setup_bundle
    config '.process.terminal = true'
}

# on_console INPUT [ROWS COLUMNS]: runs the container detached, and leaves what it showed in $screen.
on_console() {
    rm -f "$WORK/console"
    printf %s "$1" | "$BUILD/tools/console" "$WORK/console" "${@:2}" >"$WORK/screen" 3>&- &
    eventually is_listening_at "$WORK/console"
    start_detached --console-socket "$WORK/console" c
    wait $!
    screen=$(tr -d '\r' <"$WORK/screen")
    runcage delete --force c
}

# bats test_tags=guest
@test "the engine's terminal carries input, output and its size" {
    script 'read -r line; until [ "$(stty size)" = "31 97" ]; do sleep 0.02; done; echo "got $line on $(tty)"; test -c /dev/console'
    for RUNTIME in runcage runcage-trusted; do
        on_console $'hello\n' 31 97
        assert_contains "$screen" "got hello on /dev/pts/0"
        assert_equal "$(receipt .exitCode)" 0
    done
}

@test "consoleSize sets the first size" {
    config '.process.consoleSize = {height: 12, width: 34}'
    args stty size
    on_console ""
    assert_equal "$screen" "12 34"
}

@test "Ctrl-C reaches the workload" {
    script 'trap "exit 5" INT; echo ready; sleep 30 & wait'
    { eventually grep -qs ready "$WORK/screen" && printf '\003'; } 3>&- |
        "$BUILD/tools/console" "$WORK/console" >"$WORK/screen" 3>&- &
    eventually is_listening_at "$WORK/console"
    start_detached --console-socket "$WORK/console" c
    wait $!
    assert_equal "$(receipt .exitCode)" 5
}

@test "Ctrl-Z stops a shell's job, and not a command that nothing could continue" {
    /usr/bin/python3 - <<'END'
import os, pty, select
def converse(command, *steps):
    pid, terminal = pty.fork()
    if pid == 0: os.execvp("runcage", ["runcage", "once", "--limit", "wallTime=20s", "--", *command])
    for awaited, typed in steps:
        seen = b""
        while awaited not in seen:
            assert select.select([terminal], [], [], 30)[0], (awaited, seen)
            seen += os.read(terminal, 4096)
        os.write(terminal, typed)
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
assert converse(["sh", "-c", "echo ready; read x; sleep 0.2; exit 7"], (b"ready", b"\x1a"), (b"^Z", b"\r")) == 7
assert converse(["sh", "-c", "kill -TSTP 0; echo resumed; exit 6"], (b"resumed", b"")) == 6
assert converse(["sh", "-i"], (b"# ", b"sh -c 'echo $((7*7)); read x'\r"), (b"49", b"\x1a"),
                (b"Stopped", b"kill -9 %1; exit 8\rexit 8\r")) == 8
END
}

@test "what was typed before once began reaches the command, Ctrl-D too, and what it leaves unread is named" {
    /usr/bin/python3 - <<'END'
import os, pty, subprocess
def typed_ahead(keys, *command):
    terminal, peer = pty.openpty()
    os.write(terminal, keys)
    seen = b""
    while b"last" not in seen: seen += os.read(terminal, 4096)
    subprocess.run(["runcage", "once", "--limit", "wallTime=20s", "--", *command], stdin=peer, stdout=peer, stderr=peer, check=True)
    os.write(peer, b"the end")
    while b"the end" not in seen: seen += os.read(terminal, 4096)
    return seen
seen = typed_ahead(b"one\rtwo\x04\x04last", "sh", "-c", 'echo "got $(wc -c) bytes"')
assert b"got 7 bytes" in seen, seen
if os.environ.get("BACKEND", "native") == "native":
    seen = typed_ahead(b"one\rtwo\rlast\r", "sh", "-c", "read line")
    assert b"did not read 9 bytes of stdin" in seen, seen
END
}

@test "the output cap holds on a terminal, and the last line says so" {
    limit output 10KiB
    args probe flood 100000000
    on_console ""
    assert_equal "$(head -n 1 <<<"$screen" | tr -d '\n' | wc -c)" 10240
    assert_equal "$(tail -n +2 <<<"$screen")" "runcage: stopped: output limit of 10KiB reached (limits.output)"
    assert_equal "$(receipt '[.ending, .exitCode, .usage.outputBytes]')" '["output",137,10240]'
}

@test "output through /dev/tty and /dev/console is counted too" {
    limit output 1000
    for device in $(by_backend "tty console" console "tty console"); do
        script "exec >/dev/null 2>&1 </dev/null; probe flood 100000000 >/dev/$device"
        on_console ""
        assert_equal "$(receipt .ending)" output
    done
}

@test "in the foreground the workload gets a terminal of its own, and the caller's is restored" {
    script 'tty; stty size; exit 4'
    run -0 command script -qec 'stty rows 20 cols 70; before=$(stty -g); runcage run c; echo "status $?"; [ "$(stty -g)" = "$before" ]' /dev/null </dev/null
    # At the end of its input, script types a character that is echoed at some point as ^@.
    output=${output//^@/}
    assert_contains "${output//$'\r'/}" $'/dev/pts/0\n20 70\nstatus 4'
}

@test "without a terminal of its own, the workload does not get the caller's" {
    config '.process.terminal = false'
    script 'for fd in 0 1 2; do test -t $fd && echo "terminal at $fd"; done; echo x >/dev/tty || echo no tty'
    run -0 command script -qec 'runcage run c' /dev/null </dev/null
    assert_lacks "$output" "terminal at"
    assert_contains "$output" "no tty"
    run -0 command script -qec 'runcage-trusted run c' /dev/null </dev/null
    assert_contains "$output" "terminal at 1"
}

@test "a terminal and --console-socket go together" {
    run -1 runcage create c
    assert_contains "$output" "without setting console socket"
    config '.process.terminal = false'
    run -1 runcage create --console-socket "$WORK/console" c
    assert_contains "$output" "cannot use console socket"
}
