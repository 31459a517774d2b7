# `runcage sandbox cp`, and the agent's operations behind it. The tests share one sandbox, and each has a directory of its own on both sides.
# shellcheck disable=SC2016,SC2154 # scripts are expanded inside the sandbox, and `run` sets stderr
load helpers
load sandbox

setup_file() {
    setup_sandboxes
    (umask 077 && echo made-up-granted-secret >"$WORK/token")
    sandbox_policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    new_sandbox --name box
    export SHARED_WORK=$WORK SHARED_ID=$ID
}

setup() {
    use_shared_sandbox
    HERE=case$BATS_TEST_NUMBER
    mkdir "$HERE" && cd "$HERE" || return
    umask 022
}

teardown() { :; }
teardown_file() { teardown_sandboxes; }

copy() { runcage sandbox cp "$@"; }
in_here() { inside_sh "mkdir -p $HERE && cd $HERE && $1"; }
describe() { (cd "$1" && find . -printf '%p %y %m %T@ %l\n' | sort && find . -type f -exec sha256sum {} + | sort); }
last_transfer() { jq -rcs "map(select(.event == \"file-end\")) | last | $1" "$AUDIT"; }

@test "a tree goes in and comes out with its names, bytes, modes, times and links" {
    mkdir -p tree/{deep/er,empty,private} tree/many
    head -c 300000 /dev/urandom >tree/deep/er/random
    for name in 'a b' $'line\nbreak' $'\xff\xfe' '100%41' -rf 'ü\"' '~' 'c:d'; do echo "$name" >"tree/$name"; done
    for name in $(seq "${CP_FILES:-12}"); do echo "$name" >"tree/many/$name"; done
    : >tree/nothing
    install -m 755 /dev/null tree/program
    install -m 600 /dev/null tree/private/file
    chmod 700 tree/private
    ln -s ../../program tree/deep/er/up
    ln -s $'missing\xff' tree/dangling
    touch -h -d '2001-02-03 04:05:06.789' tree/{deep,empty,dangling,program,.}

    run -0 copy tree "box:$HERE/copy"
    assert_equal "$output" ""
    run -0 copy "box:$HERE/copy" back
    assert_equal "$output" ""
    diff <(describe tree) <(describe back)
}

@test "the destination decides as it does for cp" {
    mkdir -p tree into contents
    echo one >tree/file
    copy tree/file "box:$HERE/new/"
    copy tree/file "box:$HERE/new/renamed"
    copy tree "box:$HERE/new"
    copy tree/. "box:$HERE/new/tree/../flat"
    assert_equal "$(in_here 'find new -type f | sort | xargs')" "new/file new/flat/file new/renamed new/tree/file"

    copy "box:/workspace/$HERE/new/tree" into
    copy "box:$HERE/new/renamed" into
    copy "box:$HERE/new/tree/." contents
    assert_equal "$(find into contents -type f | sort | xargs)" "contents/file into/renamed into/tree/file"
}

@test "- is stdin or stdout, and the log has each file's hash but not its text" {
    head -c "${BIG_FILE_BYTES:-3000000}" /dev/urandom >big
    local hash
    hash=$(sha256sum <big | cut -d' ' -f1)
    copy --user user - "box:$HERE/made/for/user" <big
    assert_equal "$(last_transfer '[.direction, .sha256] | join(" ")')" "in $hash"
    assert_equal "$(copy "box:$HERE/made/for/user" - | sha256sum)" "$hash  -"
    assert_equal "$(last_transfer '[.direction, .sha256] | join(" ")')" "out $hash"
    assert_equal "$(in_here 'stat -c %U made made/for made/for/user | xargs; rm -r made')" "user user user"

    echo some-private-words | copy - "box:$HERE/text"
    run ! grep -q some-private-words "$AUDIT"
}

@test "secret files stay behind on the way in, and it says so" {
    mkdir project
    echo KEY=made-up >project/.env
    echo code >project/main.py
    run -0 copy project "box:$HERE/project"
    assert_contains "$output" "left out project/.env"
    assert_equal "$(in_here 'ls -A project')" main.py

    run -1 copy "$SHARED_WORK/token" "box:$HERE/"
    assert_contains "$output" "which no workload is given"
}

@test "what the host would run, and links that lead out, are held back by name" {
    in_here 'mkdir -p out/.git/hooks out/.git/objects out/settings out/sub && cd out &&
        touch plain .envrc .git/hooks/pre-commit .git/objects/pack settings/tasks.json setuid && chmod 6777 setuid && mkfifo fifo &&
        ln -s /etc/passwd absolute && ln -s ../../x sub/climbs && ln -s .. sub/up && ln -s sub/up/.. chained &&
        ln -s settings .vscode && ln -s hosts-link/x through'
    mkdir out
    ln -s /var/tmp out/hosts-link
    run -1 copy "box:$HERE/out" .
    for name in .envrc .git/hooks fifo absolute sub/climbs chained .vscode through; do assert_contains "$output" "/out/$name is held back"; done
    assert_equal "$(find out ! -type d | sort | xargs)" "out/.git/objects/pack out/hosts-link out/plain out/settings/tasks.json out/setuid out/sub/up"
    assert_equal "$(stat -c %a out/setuid)" 755

    run -1 copy "box:$HERE/out/.envrc" .
    run -0 copy "box:$HERE/out/.envrc" envrc.txt
}

@test "no symlink below the destination is written through" {
    in_here 'mkdir -p out/directory && echo new >out/directory/file && echo new >out/file'
    mkdir out elsewhere
    echo old >elsewhere/file
    ln -s ../elsewhere out/directory
    ln -s ../elsewhere/file out/file
    run -1 copy "box:$HERE/out" .
    assert_contains "$output" "a file or link on the host has its name"
    assert_equal "$(cat elsewhere/file out/file | xargs)" "old new"
}

@test "a download that fails leaves the host's file as it was" {
    in_here 'head -c 500000 /dev/zero >clean && cp clean leaks && echo "$TOKEN" >>leaks'
    echo good >kept
    run -1 copy "box:$HERE/leaks" kept
    assert_contains "$output" secret
    assert_equal "$(ls -A) $(<kept)" "kept good"
    copy "box:$HERE/clean" kept
    assert_equal "$(stat -c %s kept)" 500000
}

# The reader takes one byte, which shows that the file is open, and then holds the copy up while the file changes.
read_while() {
    set -o pipefail
    copy "box:$HERE/file" - | { head -c 1 && in_here "$1" && cat; } | wc -c
}

@test "a file that is rewritten while it is read fails, and one that only grows does not" {
    in_here 'truncate -s 8000000 file && touch -d 2001-01-01 file'
    run -0 read_while 'echo more >>file'
    assert_equal "$output" 8000000
    run -1 read_while 'printf x | dd of=file conv=notrunc status=none'
    assert_contains "$output" "changed while it was being read"
}

@test "an upload whose client dies leaves no part of the file" {
    mkfifo input
    runcage sandbox cp - "box:$HERE/part" <input 3>&- &
    local client=$! writer
    exec {writer}>input
    echo start >&$writer
    eventually in_here 'test -s part'
    kill "$client"
    eventually in_here 'test ! -e part'
    exec {writer}>&-
}

# The pipes on the way hold less than this sends, so the operation has begun to write when the client dies.
@test "an upload whose client dies leaves the old file as it was" {
    in_here 'echo old >kept'
    mkfifo input
    runcage sandbox cp - "box:$HERE/kept" <input 3>&- &
    local client=$! writer
    exec {writer}>input
    head -c 6M /dev/zero >&$writer
    kill "$client"
    has_failed() { [[ $(last_transfer '[.direction, .result, .bytes > 2000000]') == '["in","failed",true]' ]]; }
    eventually has_failed
    exec {writer}>&-
    assert_equal "$(in_here 'ls -A; cat kept' | xargs)" "kept old"
}

@test "a small file is overwritten in place, and a large one is replaced, with its mode and through a symlink" {
    in_here 'echo first >file && chmod 750 file && ln file twin && ln -s file link'
    for text in much-longer short ""; do
        printf %s "$text" | copy - "box:$HERE/link"
        assert_equal "$(in_here 'cat twin')" "$text"
    done
    echo small | copy - "box:$HERE/link"
    head -c 1500000 /dev/urandom | tee large | copy - "box:$HERE/link"
    copy "box:$HERE/file" - | cmp - large
    assert_equal "$(in_here 'ls -A; stat -c %a file; readlink link; cat twin' | xargs)" "file link twin 750 file small"
}

@test "a FIFO, a device or a mistake fails at once, with its cause" {
    in_here 'mkfifo fifo && touch file'
    mkdir tree
    local cases=(
        "box:$HERE/fifo -|is not a regular file" "- box:$HERE/fifo|is not a regular file" "box:/dev/zero -|is not a regular file"
        "box:$HERE -|is a directory" "box:$HERE/missing .|no such file" "missing box:|no such file"
        "tree box:$HERE/file|is not a directory" "- box:$HERE/file/below|is not a directory" "box:$HERE/file no/where/|no such file"
        "a b|exactly one of" "box:a box:b|exactly one of" "nobox:a .|nobox" "--user nobody-here - box:x|nobody-here"
    )
    for case in "${cases[@]}"; do
        # shellcheck disable=SC2086 # the words are meant to be split
        run -1 copy ${case%|*} </dev/null
        assert_contains "$output" "${case#*|}"
    done
}
