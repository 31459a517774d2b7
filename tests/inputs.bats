#!/usr/bin/env bats
# Inputs arrive as they are: links, modes, times and an owner that programs accept.
# shellcheck disable=SC2016,SC2154 # bats sets stderr

load helpers

once() { runcage once "$@"; }

@test "a folder keeps its links, modes and times, and belongs to the workload" {
    mkdir -p data/{locked,private,shared}
    echo 1 | tee data/{a.csv,locked/file,private/key.txt,run,'odd name'} >/dev/null
    ln -s a.csv data/b.csv && ln -s locked data/alias && ln -s nowhere data/broken && ln data/a.csv data/private/twin
    chmod 600 data/private/key.txt && chmod 750 data/run && chmod 700 data/private && chmod 555 data/locked && chmod 1777 data/shared
    chown -hR 4242:4242 data
    find data -exec touch -hd '2001-02-03 04:05:06.123456789' {} +
    touch -d '2011-01-01 00:00:00.000000001' data/run
    list='find data -printf "%p %y %m %T@ %l\n" | LC_ALL=C sort; cat data/*.csv data/alias/file; find data/a.csv -printf %n'
    run -0 --separate-stderr once --input data -- sh -c "cd /input; $list"
    assert_equal "$output$stderr" "$(sh -c "$list")"
    assert_equal "$(once --input data -- find /input -printf '%U:%G\n' | sort -u)" 0:0
    run -1 once --input data -- touch /input/data/a.csv
}

@test "setuid bits are dropped, and a file that only others could read is readable" {
    mkdir data && echo text | tee data/{setuid,others} >/dev/null
    chmod 6755 data/setuid && chmod 044 data/others && chmod 2755 data
    assert_equal "$(once --input data -- sh -c 'cd /input; find data data/setuid -maxdepth 0 -printf "%m "; cat data/others' | xargs)" "755 755 text"
}

@test "make sees a stale target, git accepts the repository, and a copy can be edited" {
    git init -q project
    printf 'out: in\n\tcp in out\n' >project/Makefile
    echo new >project/in && echo old >project/out && touch -d yesterday project/out
    git -C project add . && git -C project -c user.name=a -c user.email=a@test commit -qm first
    chown -R 4242 project
    run -0 once --input project -- sh -c 'git -C /input/project log --format=%s && cp -a /input/project . && cd project &&
        find in -printf "%m\n" && make -s && git status --porcelain'
    assert_equal "$output" $'first\n644\n M out'
}

@test "a link out of the folder is not followed, and it and whatever is left out are named on stderr" {
    mkdir -p data/deep outside && echo made-up >outside/file
    ln -s ../../outside data/deep/up && ln -s "$PWD/outside/file" data/absolute && ln -s ../deep data/deep/within
    mkfifo data/pipe
    /usr/bin/python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("data/socket")'
    run -0 --separate-stderr once --input data -- sh -c 'cd /input/data; ls; readlink deep/up; cat absolute deep/up/file 2>/dev/null; :'
    assert_equal "$(xargs <<<"$output")" "absolute deep ../../outside"
    assert_equal "$stderr" "runcage: warning: removed input data/pipe: a FIFO
runcage: warning: removed input data/socket: a socket
runcage: warning: kept input data/absolute: a link to $PWD/outside/file, which is outside the copy
runcage: warning: kept input data/deep/up: a link to ../../outside, which is outside the copy"
    assert_decision removed input data/pipe enforce
    assert_equal "$(once --input data/absolute -- cat /input/absolute)" made-up
}

@test "a link to anything that was copied leads to the copy" {
    mkdir -p d/deep data && echo 1 >data/1.csv && echo 2 >d/2.csv && echo 4 >single && ln -s . here
    ln -s ../data/1.csv d/1.csv && ln -s "$PWD/here/d/2.csv" d/3.csv && ln -s "$PWD/single" d/4.csv && ln -s "$PWD/d" d/deep/top
    run -0 --separate-stderr once --input d --input data --input single -- sh -c 'cd /input/d; cat *.csv deep/top/2.csv; readlink 1.csv'
    assert_equal "$(xargs <<<"$output")" "1 2 2 4 2 ../data/1.csv"
    assert_equal "$stderr" "runcage: warning: replaced input d/3.csv: a link that now leads to its target's copy, as 2.csv
runcage: warning: replaced input d/4.csv: a link that now leads to its target's copy, as ../single
runcage: warning: replaced input d/deep/top: a link that now leads to its target's copy, as ../."
}

@test "git works in a mounted repository, and an input that has left its git directory behind is named" {
    git() { command git -c user.name=a -c user.email=a@test -c protocol.file.allow=always "$@"; }
    git init -q library && git -C library commit -q --allow-empty -m first
    git init -q project && git -C project submodule -q add "$PWD/library" && git -C project commit -qm first
    git -C project worktree add -q ../linked
    for folder in linked project/library; do
        run -0 once --input $folder -- true
        assert_contains "$output" "${folder#*/}/.git: git will not find its repository at "
    done
    run -0 once --input project -- git -C /input/project/library log --format=%s
    assert_equal "$output" first
    chown -R 4242 library
    assert_equal "$(once --mount library -- git -C "$PWD/library" log --format=%s)" first
}

@test "warnings are few however much is left out, and the receipt has it all" {
    mkdir data && mkfifo data/{1..30} && touch data/.env
    run -0 once --input data -- true
    assert_equal "${#lines[@]} ${lines[-1]}" "22 runcage: warning: and 10 more like these: see the decisions in the receipt"
    assert_contains "${lines[0]}" data/.env
    assert_equal "$(receipt '[.decisions[] | select(.subject | startswith("input "))] | length')" 31
}

@test "hard links count once towards the limit, and two inputs of one name are refused" {
    mkdir data other && truncate -s 1M data/a && ln data/a data/b && ln data/a data/c && touch other/a
    once --limit scratch=2MiB --input data -- cmp /input/data/a /input/data/c
    run -1 once --input data/a --input other/a -- true
    assert_contains "$output" "two inputs are named a: data/a and other/a"
}

@test "files that are sent to the service belong to the workload, with ordinary modes" {
    call=$(jq -nc '{jsonrpc: "2.0", id: 2, method: "tools/call", params: {name: "run_code",
        arguments: {language: "sh", code: "find /input/in -printf \"%m:%U:%G \"", files: {"in/a": {text: "a"}}}}}')
    # shellcheck disable=SC2094 # the server's input stays open until it has answered
    {
        echo '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}'
        echo "$call"
        eventually grep -q '"id":2' answers
    } | runcage mcp >answers
    assert_contains "$(cat answers)" "755:0:0 644:0:0"
}

# with_usual_limit COMMAND...
with_usual_limit() { prlimit --nofile=1024:4096 "$@"; }

@test "1,100 inputs fit under the usual limit on open files" {
    mkdir data && touch data/{1..1100}
    assert_equal "$(with_usual_limit runcage once --input=data/{1..1100} -- sh -c 'echo /input/* | wc -w; ulimit -n' | xargs)" "1100 1024"
}

@test "600 binds fit under the usual limit on open files, which hooks and the workload still get" {
    mkdir -p "$WORK"/data/{1..600} && touch "$WORK"/data/{1..600}/file
    config '.mounts += [range(1; 601) | {source: "\($data)/\(.)", destination: "/data/\(.)", type: "bind", options: ["rbind"]}]
        | del(.process.rlimits)' --arg data "$WORK/data"
    for point in prestart createContainer poststop; do hook $point "ulimit -n >>$WORK/limits"; done
    script 'echo /data/*/file | wc -w; ulimit -n'
    assert_equal "$(with_usual_limit runcage run c | xargs)" "600 1024"
    assert_equal "$(with_usual_limit runcage-trusted run c | xargs)" "600 1024"
    assert_equal "$(xargs <"$WORK/limits")" "1024 1024 1024 1024 1024 1024"
    with_usual_limit runcage explain >/dev/null
}

@test "among hundreds of binds, each is still read-only or writable, masked, and shows what the host changes" {
    mkdir -p "$WORK"/data/{1..300} && echo old | tee "$WORK"/data/300/{file,.env} >/dev/null
    config '.mounts += [range(1; 301) | {source: "\($data)/\(.)", destination: "/data/\(.)", type: "bind", options: ["rbind"]}]' --arg data "$WORK/data"
    policy "{\"default\": {\"mounts\": {\"writable\": [\"$WORK/data/299\"]}}}"
    args sleep 100
    start_detached c
    assert_equal "$(runcage exec c sh -c 'cd /data; cat 300/file 300/.env 300/new; touch 299/made 300/made' 2>/dev/null)" old
    echo new | tee "$WORK"/data/300/{file,new} >/dev/null
    assert_equal "$(runcage exec c cat /data/300/{file,new} | xargs)" "new new"
    assert_equal "$(echo "$WORK"/data/*/made)" "$WORK/data/299/made"
}
