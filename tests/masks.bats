#!/usr/bin/env bats
# Secrets in inputs and binds are masked, ordinary files are not, and a git repository stays usable.
# shellcheck disable=SC2016,SC2154 # bats sets stderr

load helpers

KEY=$'-----BEGIN PRIVATE KEY-----\nmade-up\n-----END PRIVATE KEY-----'
GIT_USER=(-c user.name=a -c user.email=a@test -c protocol.file.allow=always)

once() { runcage once "$@"; }
repo() { git -C "$WORK/project" "${GIT_USER[@]}" "$@"; }

# put TEXT PATH...: within the project.
put() {
    local path
    for path in "${@:2}"; do
        mkdir -p "$(dirname "$WORK/project/$path")"
        printf '%s\n' "$1" >"$WORK/project/$path"
    done
}

# new_repository [GIT-INIT-OPTION...]: commits what is in the project.
new_repository() {
    put code main.c
    repo init -q "$@"
    repo add -A
    repo commit -qm first
}

# These run a script in the project, with the host's programs.
in_copy() { once --input "$WORK/project" -- sh -ec "cd /input/project; $1"; }
in_bind() {
    reset_config
    rm -rf rootfs && mkdir -p rootfs/usr && ln -s usr/{bin,lib,lib64} rootfs
    bind_mount /usr /usr
    bind_mount "$WORK/project" /project
    args sh -ec "cd /project; $1"
    runcage run c
}

# project_policy MOUNTS-SETTINGS: a jq object, in which $project is the project's path. The host's /usr needs no search.
project_policy() { policy "$(jq -nc --arg project "$WORK/project" "{default: {mounts: ($1 | .allow += [\"/usr\"])}}")"; }

setup() {
    setup_bundle
    project_policy '{}'
}

READABLE='grep -rlsa made-up . | cut -c3- | LC_ALL=C sort | xargs'

@test "secrets are masked by name or by content, ordinary files are not, and stderr names each mask" {
    put made-up .env.local .env.production .envrc id_rsa .pgpass api/.env a/b/c/d/.env home/.aws/credentials home/.config/gh/hosts.yml
    put '//registry.test/:_authToken=made-up' web/.npmrc
    put "$KEY" deploy/server.pem id_rsa_work
    put 'export DB_PASSWORD="made-up"' prod.env
    put 'PASSWORD=made-up' .env.example
    put $'registry=https://made-up.test/\n//registry.test/:_authToken=${NPM_TOKEN}' .npmrc
    put made-up id_rsa.pub cacert.pem tools/.env/pyvenv.cfg
    put "$KEY" lib/python3/test/keycert.pem node_modules/server/dev.key
    for where in in_copy in_bind; do
        run -0 --separate-stderr $where "$READABLE"
        assert_equal "$output" ".env.example .npmrc cacert.pem id_rsa.pub lib/python3/test/keycert.pem node_modules/server/dev.key tools/.env/pyvenv.cfg"
        assert_equal "$(grep -o 'project/[^:]*' <<<"$stderr" | cut -d/ -f2- | xargs)" \
            ".env.local .env.production .envrc .pgpass a/b/c/d/.env api/.env deploy/server.pem home/.aws home/.config/gh id_rsa id_rsa_work prod.env web/.npmrc"
    done
    assert_contains "$stderr" "runcage: warning: masked path /project/web/.npmrc: it holds a credential (mounts.mask; to allow it: mounts.allow)"
    assert_decision masked path /project/api/.env mounts.mask
}

@test "a copy is searched at any depth, and a bind four folders deep" {
    put made-up 1/2/3/4/5/.env 1/2/3/4/5/6/7/8/9/id_rsa
    run -0 --separate-stderr in_copy "$READABLE"
    assert_equal "$output" ""
    assert_decision removed input project/1/2/3/4/5/.env mounts.mask
    assert_equal "$(in_bind "$READABLE")" "1/2/3/4/5/.env 1/2/3/4/5/6/7/8/9/id_rsa"
}

@test "in a writable bind, a masked file cannot be moved out of the next search's reach, and other files move freely" {
    put made-up a/b/.env home/.docker/config.json v1/settings
    put code a/b/file other/file
    ln -s current/settings "$WORK/project/.env"
    ln -s "$WORK/project/stable" "$WORK/project/current"
    ln -s v1/ "$WORK/project/stable"
    project_policy '{writable: [$project]}'
    run -0 --separate-stderr in_bind 'mkdir -p 1/2/3/4
        for name in a a/b home/.docker .env current stable; do python3 -c "import os; os.rename(\"$name\", \"1/2/3/4/moved\")" || echo refused; done
        python3 -c "import os; os.rename(\"a/b/file\", \"file\"); os.link(\"file\", \"a/link\"); os.rename(\"other\", \"a/b/other\")"'
    assert_equal "${lines[*]}" "refused refused refused refused refused refused"
    assert_equal "$(cat "$WORK/project/a/b/other/file" "$WORK/project/a/link" | xargs)" "code code"
    assert_equal "$(in_bind "$READABLE")" ""
}

@test "the operator's names are masked whatever they hold, and mounts.allow is the way out" {
    put made-up api/.env web/.env deep/notes.private deep/.npmrc home/.ssh/config
    project_policy '{mask: ["*.private", ".npmrc"], allow: [$project + "/api/.env", $project + "/home"]}'
    for where in in_copy in_bind; do
        run -0 --separate-stderr $where "$READABLE"
        assert_equal "$output" "api/.env home/.ssh/config"
    done
}

@test "a link with a masked name masks its target, unless that is a template" {
    put made-up settings/local .env.example
    ln -s settings/local "$WORK/project/.env" && ln -s .env.example "$WORK/project/.env.local"
    for where in in_copy in_bind; do
        run -0 --separate-stderr $where "$READABLE"
        assert_equal "$output" .env.example
    done
    ln -sf "$WORK/project/settings/local" "$WORK/project/.env"
    assert_equal "$(in_copy "$READABLE") $(in_bind "$READABLE")" ".env.example .env.example"
}

@test "a file that is bound by itself is removed if it holds a credential" {
    put '_authToken=made-up' secret/.npmrc
    put 'fund=false' plain/.npmrc
    bind_mount "$WORK/project/secret/.npmrc" /etc/secret
    bind_mount "$WORK/project/plain/.npmrc" /etc/plain
    script 'cat /etc/plain /etc/secret 2>/dev/null; :'
    run -0 runcage run c
    assert_equal "$output" $'runcage: warning: removed mount /etc/secret: a file that holds a credential (mounts.mask; to allow it: mounts.allow)\nfund=false'
}

@test "a mask leaves alone what a later mount puts in its place, and an image is not masked" {
    put made-up api/.env
    mkdir "$WORK/other" && echo shown | tee "$WORK/other/.env" >rootfs/.env.local
    project_policy '{allow: [$project + "/../other" | sub("/project/.."; "")]}'
    bind_mount "$WORK/project" /project
    bind_mount "$WORK/other" /project/api
    args cat /project/api/.env /.env.local
    run -0 --separate-stderr runcage run c
    assert_equal "$output" $'shown\nshown'
}

@test "a repository's tokens are removed, and status, log, diff and commit still work" {
    git init -q "$WORK/library" && git -C "$WORK/library" "${GIT_USER[@]}" commit -qm library --allow-empty
    put .env .gitignore
    put made-up .env
    new_repository
    repo submodule -q add "$WORK/library" vendor/library && repo commit -qm second
    repo remote add origin https://user:made-up@git.test/project.git
    repo remote add ssh ssh://git@git.test/project.git
    repo config http.https://git.test/.extraheader 'AUTHORIZATION: basic made-up'
    git -C "$WORK/project/vendor/library" remote set-url origin https://made-up@git.test/library.git
    repo update-ref -m 'pull https://made-up@git.test/project.git: Fast-forward' refs/heads/pulled HEAD
    GIT_REFLOG_ACTION='pull https://made-up@git.test/project.git' repo commit -qm third --allow-empty
    echo "$(repo rev-parse HEAD)		branch 'main' of https://made-up@git.test/project" >"$WORK/project/.git/FETCH_HEAD"
    look="$READABLE; git status --porcelain; git log -1 --format=%s; git remote get-url origin; git remote get-url ssh"
    change="echo edit >>main.c; git diff --name-status; git add -A; git ${GIT_USER[*]} commit -qm fourth; git show --format=%s --name-status"
    seen=$'\nthird\nhttps://git.test/project.git\nssh://git@git.test/project.git\nM\tmain.c\nfourth\n\nM\tmain.c'

    for where in in_copy in_bind; do
        run -0 --separate-stderr $where "$look; cp -r . /tmp/copy; cd /tmp/copy; $change"
        assert_equal "$output" "$seen"
        assert_contains "$stderr" "project/.git/config: only the credentials in it"
    done
    project_policy '{writable: [$project]}'
    run -0 --separate-stderr in_bind "$look; $change"
    assert_equal "$output" "$seen"
    assert_equal "$(repo log -1 --format=%s) $(repo remote get-url origin)" "fourth https://user:made-up@git.test/project.git"
}

@test "under a unique identity, a config without its token is no more readable than the real one" {
    new_repository
    repo remote add origin https://made-up@git.test/project.git
    policy '{"default": {"identity": "unique", "mounts": {"allow": ["/usr"]}}}'
    run -0 --separate-stderr in_bind 'grep url .git/config'
    assert_equal "$output" $'\turl = https://git.test/project.git'
    chmod 600 "$WORK/project/.git/config"
    run -0 --separate-stderr in_bind 'cat .git/config 2>/dev/null || :'
    assert_equal "$output" ""
}

@test "a secret in a folder that the sandbox cannot enter does not stop the start" {
    put made-up shut/.env
    chmod 700 "$WORK/project/shut"
    run -1 once --mount "$WORK/project" -- cat "$WORK/project/shut/.env"
    assert_contains "$output" "cat: $WORK/project/shut/.env: Permission denied"
}

@test "a file that is made to be slow to judge is read in one pass" {
    mkdir "$WORK/project"
    /usr/bin/python3 -c "print('pass <', ' \"' * 2000000, 'pass=<' * 1000000)" >"$WORK/project/.npmrc"
    in_copy 'test -s .npmrc'
}

@test "git sees no change in a tracked file that is masked, so no patch or commit deletes it" {
    for format in "sha1 2" "sha1 4" "sha256 3"; do
        rm -rf "$WORK/project"
        put placeholder .envrc api/.env.production api/.aws/config api/z
        new_repository --object-format="${format% *}"
        repo update-index --skip-worktree api/z --index-version "${format#* }"
        [[ $format != "sha1 2" ]] || repo update-index --no-skip-worktree api/z
        put made-up api/.env.production
        for where in in_copy in_bind; do
            run -0 --separate-stderr $where "$READABLE; git status --porcelain; git fsck; cp -r . /tmp/copy; cd /tmp/copy
                echo edit >>main.c; git diff --name-status HEAD; git add -A; git ${GIT_USER[*]} commit -qam second; git diff --name-status HEAD~"
            assert_equal "$output" $'\nM\tmain.c\nM\tmain.c'
            assert_contains "$stderr" ".envrc: a masked name; git tracks it, so what was committed is still in the history"
        done
    done
}

@test "in a writable bind, a committed secret does not stop commits, and a changed one is never committed as empty" {
    put placeholder .env
    new_repository
    project_policy '{writable: [$project]}'
    commit="echo edit >>main.c; git ${GIT_USER[*]} commit -qam edit"
    run -0 in_bind "$commit"
    assert_contains "$output" "kept path /project/.env: not masked, because git has the same content in its history"
    put made-up .env
    run -128 in_bind "$READABLE; git status --porcelain; $commit"
    assert_contains "$output" "git add and git commit will fail, because a tracked file is masked"
    assert_lacks "$output" $'\n.env'
    assert_equal "$(repo show HEAD:.env) $(cat "$WORK/project/.env")" "placeholder made-up"
}

@test "a repository's committed fixtures are ordinary files, and the same files are masked if not committed" {
    put "$KEY" tests/keys/id_rsa tests/changed.pem certs/dev.key
    new_repository
    put "$KEY real" tests/changed.pem tests/untracked.pem
    for where in in_copy in_bind; do
        run -0 --separate-stderr $where "$READABLE"
        assert_equal "$output" "certs/dev.key tests/keys/id_rsa"
    done
}

@test "git sees no change in a tracked file that is runcage's own" {
    put "$(cat /etc/runcage/policy.json)" policy.json
    new_repository
    run -0 --separate-stderr runcage --policy "$WORK/project/policy.json" once --input "$WORK/project" -- sh -c 'cd /input/project; ls; git status --porcelain'
    assert_equal "$output" main.c
}

@test "an index that cannot be marked is named, and the file is masked all the same" {
    put made-up .env
    new_repository
    repo update-index --split-index
    run -0 --separate-stderr in_copy "$READABLE"
    assert_equal "$output" ""
    assert_contains "$stderr" "git's index could not be read"
}

# bats test_tags=native
@test "the search of a huge bind is bounded, covers its top, and says where it stopped" {
    mkdir "$WORK/project" && mount -t tmpfs -o size=1m,nr_inodes=110000 tmpfs "$WORK/project"
    put made-up .env
    (cd "$WORK/project" && seq 100001 | xargs mkdir)
    run -0 in_bind 'cat .env'
    assert_contains "$output" "not searched for secrets, because the binds hold more than"
    assert_lacks "$output" made-up
}
