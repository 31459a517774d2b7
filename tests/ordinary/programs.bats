#!/usr/bin/env bats
# Real programs give the same results inside `once` as outside, on the built-in profile.
# shellcheck disable=SC2154

load ../helpers

HERE=$PROJECT/tests/ordinary
MODULES=(test_signal test_subprocess test_socket test_os test_tempfile test_shutil test_mimetypes test_zoneinfo test_time)

# outside COMMAND...: with the environment and the limit on open files that it has inside. One of CPython's tests sets
# the clock, which is the machine's.
outside() {
    local folder
    folder=$(mktemp -d "$WORK/outside.XXXXXX")
    env -i -C "$folder" PATH=/usr/bin:/bin HOME="$folder" LANG=C.UTF-8 USER=root LOGNAME=root INPUTS="$PWD" \
        setpriv --bounding-set -sys_time prlimit --nofile=1024 --core=0 "$@" </dev/null 3>&-
}

# The wall time is for a busy machine, and for tests that sleep.
inside() { runcage once --limit wallTime=8m --env PATH=/usr/bin:/bin --env INPUTS=/input "$@" </dev/null 3>&-; }

# compare JOB TEXT [OPTION...]: the text shows that the job got to its end.
compare() {
    outside sh "$HERE/jobs/$1.sh" >outside.txt
    inside --input "$HERE/jobs/$1.sh" "${@:3}" -- sh "/input/$1.sh" >inside.txt
    diff outside.txt inside.txt
    assert_contains "$(cat inside.txt)" "$2"
}

make_project() {
    mkdir -p project/deep/empty
    echo text | tee project/{text,read-only,run} >project/deep/file
    chmod 444 project/read-only && chmod 750 project/run
    ln -s text project/link && ln project/text project/deep/same
    touch -d '2001-02-03 04:05:06.789' project/{text,deep}
    git -C project init --quiet
    git -C project add .
    git -C project -c user.name=a -c user.email=a@example.test commit --quiet --message First
    touch project/untracked
}

@test "an autotools project configures, builds, passes its test and installs" { compare autotools "PASS: greet"; }
@test "Java compiles, packs and runs" { compare java 60000000; }
@test "Node serves, forks and dies of its own signal" { compare node "status 143"; }
@test "git works on a repository that is an input" { make_project && compare git +pending --input project; }
@test "tar keeps links, modes, times and owners" { make_project && compare tar 1234:5678 --input project; }

# Side by side, since they mostly sleep.
# bats test_tags=native
@test "CPython's regression tests differ only where a control says so" {
    local module started=()
    for module in "${MODULES[@]}"; do
        outside python3 "$HERE/cpython.py" "$module" >"$module.outside" 2>"$module.outside-why" &
        started+=($!)
        inside --input "$HERE/cpython.py" -- python3 /input/cpython.py "$module" >"$module.inside" 2>"$module.why" &
        started+=($!)
    done
    for pid in "${started[@]}"; do wait "$pid"; done
    for module in "${MODULES[@]}"; do (($(grep -c ' passed$' "$module.inside") >= 15)); done
    diff <(cut -d' ' -f1 ./*.outside) <(cut -d' ' -f1 ./*.inside)

    sed '/^#/d; /^$/d' "$HERE/differences.txt" >known
    while read -r _ _ key; do assert_contains "$(runcage explain)" "$key"; done <known
    comm -13 <(sort ./*.outside) <(sort ./*.inside) | comm -23 - <(cut -d' ' -f1,2 known | sort) >unexplained
    echo "# $(cat ./*.inside | wc -l) tests, of which $(cat ./*.inside | grep -c ' passed$') passed inside" >&3
    cat ./*why | grep -Ff <(cut -d' ' -f1 unexplained) || :
    assert_equal "$(cat unexplained)" ""
}
