#!/usr/bin/env bats
# --workspace: a directory of the host's, writable at /workspace and itself never written. Most tests share one
# sandbox, whose project is a private repository of another user's.
# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031

load helpers
load sandbox

git() { command git -c safe.directory='*' -c user.name=test -c user.email=test@example.test "$@"; }
once_in() { runcage once --workspace "$1" -- sh -ec "$2" </dev/null; }
as_user() { runcage sandbox exec --user user "$ID" -- sh -ec "$1" </dev/null; }
fingerprint() { find "$1" -printf '%p %y %m %U %s %T@ %C@\n' | sort; }

# make_repository DIR: with a secret that git tracks, one that it does not, and a password in its settings.
make_repository() {
    mkdir -p "$1/src/lib" "$1/a/b/c/d/e/f/g"
    echo code >"$1/src/lib/code"
    echo notes | tee "$1/a/b/c/d/e/f/g/notes" >"$1/notes"
    echo 'TOKEN=made-up-tracked' >"$1/.env"
    echo 'fund=false' >"$1/.npmrc"
    ln -s src/lib/code "$1/link"
    git init -qb main "$1"
    git -C "$1" add -A
    git -C "$1" commit -qm first
    git -C "$1" remote add origin https://name:made-up-password@example.test/project
    echo 'TOKEN=made-up-deep' >"$1/a/b/c/d/e/f/g/.env"
}

# The baseline keeps the content of no file that is larger than 1 MiB.
make_large() { head -c 1100000 /dev/urandom >"$1"; }

setup_file() {
    setup_sandboxes
    make_repository project
    echo 'large*' >project/.git/info/exclude
    for name in read rewritten replaced linked removed; do make_large "project/large-$name"; done
    chown -hR 4242:4242 project
    chmod -R go= project
    new_sandbox --workspace project --limit scratch=16MiB 2>warnings
    export SHARED_WORK=$WORK SHARED_ID=$ID
}
setup() { use_shared_sandbox; }
teardown() { :; }
teardown_file() { teardown_sandboxes; }

@test "secrets are absent at any depth, and git sees no change, as root or as user" {
    run -0 inside_sh 'ls -A . a/b/c/d/e/f/g'
    assert_contains "$output" notes
    assert_lacks "$output" .env
    assert_equal "$(inside git remote get-url origin)" https://example.test/project
    run -0 as_user 'git status --porcelain && git diff'
    assert_equal "$output" ""
    run -0 inside git status --porcelain
    assert_equal "$output" ""
    assert_contains "$(<warnings)" "removed path /workspace/a/b/c/d/e/f/g/.env"
}

# bats test_tags=guest
@test "root and user both write and rename there, and the directory stays as it was" {
    local before
    before=$(fingerprint project)
    inside cmp link src/lib/code
    assert_equal "$(as_user 'sha256sum <large-read')" "$(sha256sum <project/large-read)"
    as_user 'echo user >>src/lib/code; echo new >src/new; python3 -c "import os; os.rename(\"src\", \"source\")"'
    inside_sh 'echo root >>source/lib/code && rm -r a && chmod +x source/new'
    assert_equal "$(inside_sh 'echo $(cat source/lib/code) $(ls -d a src source 2>/dev/null)')" "code user root source"
    assert_equal "$(fingerprint project)" "$before"
}

@test "what the host adds or changes later does not show, so it is no way round a mask" {
    echo 'TOKEN=made-up-later' | tee project/.env.local >project/later
    echo '//example.test/:_authToken=made-up-later' >>project/.npmrc
    cp project/.env project/swap && mv project/swap project/notes
    git -C project config remote.origin.url https://name:made-up-later@example.test/project
    git -C project add later
    assert_equal "$(inside_sh 'echo $(cat .npmrc notes)')" "fund=false notes"
    run -1 inside_sh 'test -e .env.local || test -e later'
    run -0 as_user 'git remote get-url origin && git ls-files'
    assert_lacks "$output" later
}

# bats test_tags=guest
@test "a file that is too large to be kept fails to read once the host has changed it" {
    printf changed | dd of=project/large-rewritten conv=notrunc status=none
    make_large project/swap && mv project/swap project/large-replaced
    ln -sf .env project/large-linked
    rm project/large-removed
    for name in rewritten replaced linked removed; do
        run -1 --separate-stderr inside cat "large-$name"
        assert_equal "$output" ""
        [[ $stderr =~ "Stale file handle"|"Input/output error" ]]
    done
    inside_sh 'cat large-read >/dev/null && echo mine >large-replaced && rm large-removed'
}

# bats test_tags=native
@test "the project server is nobody, and can only read" {
    run -0 cat "/proc/$(pgrep -x runcage-project)/status"
    assert_contains "$output" $'Uid:\t65534\t65534'
    assert_contains "$output" $'CapPrm:\t0000000000000004'
    assert_contains "$output" $'Seccomp:\t2'
}

@test "a linked worktree has its history and its masks, and commits stay inside" {
    make_repository main
    git -C main worktree add -q ../tree -b topic
    local before
    before=$(fingerprint main)
    run -0 --separate-stderr once_in tree 'git status --porcelain; test ! -e .env; git remote get-url origin
        echo more >>notes; git add -A; git -c user.name=a -c user.email=a@example.test commit -qam second
        git checkout -qb other; git checkout -q topic; git log --format=%s; git diff --name-only HEAD^'
    assert_equal "${lines[*]}" "https://example.test/project second first notes"
    assert_decision added project "$WORK/main/.git" limits.scratch
    assert_equal "$(fingerprint main)" "$before"

    # The repository does not list this copy, so it is not shown to it.
    cp -a tree copy
    run -0 once_in copy 'test -f .git'
    assert_contains "$output" "git may not work"
}

# bats test_tags=native
@test "mounts.allow shows a masked directory, and a link with a secret's name hides its target" {
    mkdir -p allowed/{one,two}/.aws
    echo made-up | tee allowed/{one,two}/.aws/settings >allowed/local
    ln -s local allowed/.env
    jq -n --arg path "$WORK/allowed/one" '{version: 1, profiles: {default: {mounts: {allow: [$path]}}}}' >allow.json
    run -0 --separate-stderr runcage --policy allow.json once --workspace allowed -- find . -type f </dev/null
    assert_equal "$output" ./one/.aws/settings
}

@test "sockets, FIFOs and devices are left out, and a mount beneath the directory is shown" {
    mkdir -p odd/mounted
    mkfifo odd/fifo
    mknod odd/device c 1 3
    python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("odd/socket")'
    mount -t tmpfs -o size=64k beneath odd/mounted
    echo beneath | tee odd/mounted/.env >odd/mounted/$'odd\n\xffname'
    run --separate-stderr once_in odd 'ls -A; cat mounted/odd*; ls -Ab mounted'
    umount odd/mounted
    assert_equal "$status ${lines[*]}" '0 mounted beneath odd\n\377name'
    assert_contains "$stderr" "removed path /workspace/socket: a socket"
    assert_decision removed path /workspace/device mounts.mask
}

# bats test_tags=native
@test "the directory is judged like a bind" {
    mkdir -p home/.ssh holder/proc
    run -1 once_in / true
    assert_contains "$output" "refused by profile"
    run -1 once_in /var/lib/runcage true
    assert_contains "$output" "runcage's own"
    run -1 once_in home true
    assert_contains "$output" "holds the credential store .ssh"
    mount -t proc proc holder/proc
    run once_in holder true
    umount holder/proc
    assert_equal "$status" 1
    assert_contains "$output" "brings along"
    once_in holder true
    run -1 once_in nosuch true
    assert_contains "$output" "--workspace nosuch: no such file"
    run -1 once_in warnings true
    assert_contains "$output" "not a directory"
    run -1 runcage once --workspace holder --workspace home -- true
    assert_contains "$output" "only one"
}

@test "writes count towards limits.scratch, and the directory's own files do not" {
    mkdir big
    for name in 1 2 3 4 5; do head -c 1000000 /dev/zero >"big/$name"; done
    run ! runcage once --limit scratch=4MiB --workspace big -- sh -c 'cat 1 2 3 4 5 >all' </dev/null
    assert_contains "$output" "No space left"
    new_sandbox --limit scratch=4MiB --workspace big
    inside cp 1 copy
    run ! inside_sh 'cat 1 2 3 4 5 >all && sleep 60'
    assert_contains "$output" limits.scratch
    has_ended || runcage sandbox destroy "$ID"
}

# bats test_tags=native
@test "a user without root can work on a directory of their own" {
    [[ ! -e /sys/fs/cgroup/cgroup.controllers ]] || skip "on cgroup v2 only systemd delegates"
    mkdir -p mine/sub session
    cp -a "$RUNCAGE" "$BUILD/libexec" .
    make_large mine/sub/large
    echo 'TOKEN=made-up' >mine/.env
    chown -R 4242:4242 mine session && chmod -R go= mine
    install -d -m 700 mine/closed
    once_as_user() {
        setpriv --reuid 4242 --regid 4242 --clear-groups env XDG_RUNTIME_DIR="$WORK/session" HOME="$WORK/session" \
            ./runcage once --workspace mine -- sh -ec "$1" </dev/null
    }
    # The test host's own cgroups stand in for those that systemd would delegate.
    local cgroups
    mapfile -t cgroups < <(find /sys/fs/cgroup -mindepth 1 -maxdepth 1 -type d; find /sys/fs/cgroup -maxdepth 2 -name cgroup.procs)
    chown 4242 "${cgroups[@]}"
    run once_as_user true
    local without_fuse=$output
    mknod -m 666 /dev/fuse c 10 229
    run --separate-stderr once_as_user 'mv sub moved; ls -A; sha256sum <moved/large'
    rm /dev/fuse
    chown 0 "${cgroups[@]}"
    assert_contains "$without_fuse" "it needs FUSE"
    assert_equal "$status ${lines[*]}" "0 moved $(sha256sum <mine/sub/large)"
    assert_contains "$stderr" "removed path /workspace/closed: it could not be listed"
}
