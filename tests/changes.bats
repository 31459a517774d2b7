#!/usr/bin/env bats
# `sandbox diff` and `sandbox apply`, and what `once` does with a project's changes.
# CHANGES_SEED chooses other random edits, and CHANGES_ROUNDS how many projects get them.
# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031

load helpers
load sandbox
load changes

SECRET=made-up-secret-for-changes

git() { command git -c safe.directory='*' -c user.name=test -c user.email=test@example.test "$@"; }
once_in() { runcage once --workspace project "${@:2}" -- sh -ec "$1" </dev/null; }
listing() { (cd project && find . -mindepth 1 -name .git -prune -o -printf '%P\n' | sort | xargs); }
GIT_INSIDE='git -c user.name=inside -c user.email=inside@example.test'

make_project() {
    mkdir -p project/src
    printf '1\n2\n3\n' >project/src/code
    echo notes >project/notes
}

# patch_copy ID: makes "patched", the project with the patch applied by git.
patch_copy() {
    rm -rf patched
    cp -a project patched
    # No patch can remove an empty directory, which may be where a file belongs now.
    find patched -mindepth 1 -type d -empty -delete
    runcage sandbox diff "$1" >changes.patch 2>notes
    git -C patched apply --whitespace=nowarn ../changes.patch
}

# bats test_tags=guest
@test "after random edits, the patch and the apply both give the tree that is seen inside, also a second time" {
    local seed step first=${CHANGES_SEED:-1}
    for ((seed = first; seed < first + ${CHANGES_ROUNDS:-1}; seed++)); do
        echo "seed $seed"
        rm -rf project
        random_project project "$seed"
        new_sandbox --workspace project
        for step in 1 2; do
            edits_inside edit "$seed$step" 40
            patch_copy "$ID"
            diff <(edits_inside git-tree) <(edits_in patched git-tree)
            runcage sandbox apply "$ID"
            diff <(edits_inside tree) <(edits_in project tree)
        done
        assert_equal "$(runcage sandbox diff --stat "$ID")" "no changes"
        runcage sandbox destroy "$ID"
    done
}

@test "the same holds over the layers of several snapshots, for the sandbox and for a snapshot of it" {
    local seed step first=${CHANGES_SEED:-1}
    for ((seed = first; seed < first + ${CHANGES_ROUNDS:-1}; seed++)); do
        echo "seed $seed"
        rm -rf project
        random_project project "$seed"
        new_sandbox --workspace project
        for step in 1 2 3; do
            edits_inside edit "$seed$step" 20
            runcage sandbox snapshot "$ID" "layers-$seed-$step"
            if ((step == 2)); then runcage sandbox rewind "$ID" "layers-$seed-$step" 3>&-; fi
        done
        patch_copy "$ID"
        diff <(edits_inside git-tree) <(edits_in patched git-tree)
        runcage sandbox apply "layers-$seed-3"
        diff <(edits_inside tree) <(edits_in project tree)
        runcage sandbox destroy "$ID"
    done
}

@test "a file whose old content the host has overwritten is named, by diff and by apply" {
    make_project
    head -c 1100000 /dev/zero >project/large
    new_sandbox --workspace project
    inside_sh 'echo inside >>large'
    run -0 runcage sandbox diff "$ID"
    echo host >>project/large
    run -3 runcage sandbox diff "$ID"
    assert_equal "$output" "runcage: not in the patch: large: it has changed on the host"
    run -1 runcage sandbox apply "$ID"
    assert_contains "$output" "conflict: large"
}

@test "an apply refuses by name what the host has changed, made, removed or turned into a link, and changes nothing" {
    make_project
    mkdir outside project/sub
    echo gone >project/gone
    new_sandbox --workspace project
    inside_sh 'echo 4 >>src/code; echo inside | tee notes gone new sub/file >fine'
    echo host | tee project/notes >project/new
    rm -r project/gone project/sub
    ln -s ../outside project/sub
    local before
    before=$(edits_in project tree)
    run -1 runcage sandbox apply "$ID"
    for line in "notes: it has changed" "new: it was created" "gone: it was removed" "sub/file: its directory" "nothing was applied"; do
        assert_contains "$output" "$line"
    done
    assert_equal "$(edits_in project tree)" "$before"
    assert_equal "$(ls outside)" ""

    mv project moved && ln -s outside project
    run -1 runcage sandbox apply "$ID"
    assert_contains "$output" "now leads through a symlink"
    rm project && mv moved project

    run -1 runcage sandbox apply --except notes --except new --except gone --except sub --except fien "$ID"
    assert_contains "$output" "nothing was applied: --except fien: neither"

    run -0 runcage sandbox apply --except notes --except new --except gone --except sub "$ID"
    assert_equal "$output" "applied 2 changes to $WORK/project"
    assert_equal "$(cat project/fine project/notes project/src/code | xargs)" "inside host 1 2 3 4"
}

@test "an apply keeps owners, does only what is new, and is in the log and the receipt" {
    make_project
    mkdir project/big
    head -c 1100000 /dev/urandom | tee large >project/big/large
    chown -R 4242:4243 project
    chown 4244:4245 project/notes
    new_sandbox --workspace project
    inside_sh 'echo more >>notes; mkdir made; echo 1 >made/file; touch src/code; mv big moved'
    runcage sandbox apply "$ID"
    assert_equal "$(stat -c %u:%g project/{notes,made,made/file} | xargs)" "4244:4245 4242:4243 4242:4243"
    inside cat moved/large | cmp - large
    inside_sh 'rm -r made; echo again >>notes'
    assert_equal "$(runcage sandbox diff --stat "$ID")" $'made/file | +0 -1 (deleted)\nnotes | +1 -0\n2 files changed, 1 insertion(+), 1 deletion(-)'
    runcage sandbox pause "$ID"
    runcage sandbox apply "$ID"
    assert_equal "$(runcage sandbox apply "$ID")" "nothing to apply to $WORK/project"
    run -125 inside true
    assert_equal "$(listing)" "moved moved/large notes src src/code"
    runcage sandbox destroy "$ID"
    assert_equal "$(jq -rs --arg id "$ID" 'map(select(.event == "apply" and .container == $id) | .changes.count) | join(" ")' "$AUDIT")" "7 3"
    [[ $(receipt '.changes | "\(.count) \(.sha256)"') =~ ^7\ [0-9a-f]{64}$ ]]
    runcage audit verify
}

@test "secrets, masked files, setuid bits and what the host would run stay behind, each by name" {
    make_project
    echo 'TOKEN=made-up-masked' | tee project/.env >project/src/.env
    echo $SECRET >token
    sandbox_policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    new_sandbox --workspace project
    inside_sh 'echo $TOKEN >leak; touch name-$TOKEN; ln -s $TOKEN link; echo mine >.env; echo run-me >.envrc; ln -s src .claude
               mkdir .vscode; echo {} >.vscode/tasks.json; echo 1 >tool; chmod 4755 tool; rm -r src'
    run -3 runcage sandbox diff "$ID"
    assert_contains "$output" +run-me
    assert_contains "$output" "not in the patch: leak: it holds a secret"
    assert_lacks "$output" $SECRET
    assert_lacks "$output" mine
    run -3 runcage sandbox apply "$ID"
    for name in leak: name- link: .env: .envrc: .claude: .vscode/tasks.json: tool:; do assert_contains "$output" "held back: $name"; done
    assert_lacks "$output" $SECRET
    assert_equal "$(listing)" ".env .vscode notes src src/.env tool"
    assert_equal "$(cat project/.env) $(stat -c %a project/tool)" "TOKEN=made-up-masked 755"
}

# bats test_tags=native
@test "a secret that is only in a commit, loose or packed, keeps the commits behind" {
    make_project
    git init -qb main project
    echo $SECRET >token
    sandbox_policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    new_sandbox --workspace project
    inside_sh "seq 500 >list; git add -A; $GIT_INSIDE commit -qm loose; echo 1 >>list; $GIT_INSIDE commit -qam packed; git repack -q"
    runcage sandbox apply "$ID"
    inside_sh "echo \$TOKEN >leak; git add leak; $GIT_INSIDE commit -qm leak; rm leak"
    for step in true 'git repack -qad'; do
        inside_sh "$step"
        run -3 runcage sandbox apply "$ID"
        assert_contains "$output" "held back: .git/refs/heads/main: a new git object holds a secret"
        run -1 runcage sandbox snapshot "$ID" leaky
        assert_contains "$output" "a new git object holds a secret"
    done
    inside_sh 'git reset -q --hard HEAD^; git reflog expire --expire=now --all; git gc -q --prune=now'
    runcage sandbox snapshot "$ID" pruned
    run -1 runcage --profile agent once --workspace project --apply -- sh -c 'echo $TOKEN | git hash-object -w --stdin
        echo work >work; echo $TOKEN >>notes; touch src/$TOKEN; ln -s $TOKEN link; exit 1'
    assert_contains "$output" "secret out: all changes in the project's .git, /workspace/link, /workspace/notes, /workspace/src/"
    assert_lacks "$output" $SECRET
    runcage sandbox apply "$(grep -om1 'changes-[0-9a-f]*' <<<"$output")"
    assert_equal "$(listing) $(cat project/notes)" "list notes src src/code work notes"
    run -1 grep -r $SECRET /var/lib/runcage/images
    assert_equal "$(git -C project log --format=%s | xargs)" "packed loose"
    assert_lacks "$(git -C project cat-file --batch-all-objects --batch | tr -d '\0')" $SECRET
}

@test "commits come out, of a linked worktree too, but hooks, settings and the removal of .git do not" {
    make_project
    echo 'TOKEN=made-up-tracked' >project/.env
    git init -qb main project
    git -C project add -A
    git -C project commit -qm first
    git -C project worktree add -qb side ../linked
    for directory in linked project; do
        new_sandbox --workspace $directory
        inside_sh "echo $directory >>notes; $GIT_INSIDE commit -qam $directory"
        touch -d yesterday $directory/src/code
        git -C $directory status >/dev/null
        assert_lacks "$(runcage sandbox diff "$ID")" .git/
        runcage sandbox apply "$ID"
        assert_equal "$(git -C $directory log -1 --format=%s)$(git -C $directory status --porcelain)" $directory
        assert_equal "$(git -C $directory ls-files -v .env)" "H .env"
    done
    inside_sh 'echo run-me >.git/hooks/pre-commit; git config core.fsmonitor run-me; ln -s /etc/passwd .git/refs/heads/link
               echo /run-me >.git/objects/info/alternates'
    run -3 runcage sandbox apply "$ID"
    for name in hooks/pre-commit config refs/heads/link objects/info/alternates; do assert_contains "$output" "held back: .git/$name:"; done
    run -1 grep -r run-me project/.git
    inside rm -rf .git
    run -3 runcage sandbox apply "$ID"
    assert_equal "$(git -C project log --format=%s | xargs)" "project first"
    git -C project fsck
}

@test "a FIFO, a huge hole and a deep tree are named and not read, and a terminal gets no control bytes" {
    make_project
    new_sandbox --workspace project
    inside_sh 'mkfifo fifo; mkdir empty; printf "\033[2Jtext\n" >escape; chmod 600 notes; truncate -s 600M hole; ln hole hole2; ln hole hole3
               deep=$(printf "%0200d/" $(seq 15)); mkdir -p deep/$deep$deep'
    run -3 --separate-stderr runcage sandbox diff "$ID"
    for line in "left out: hole2: holes" "hole: it is larger" "longer than 3000" "empty: a new, empty" "notes: its mode, 0600"; do
        assert_contains "$stderr" "$line"
    done
    if on_native; then assert_contains "$stderr" "left out: fifo"; fi
    assert_contains "$output" $'+\e[2Jtext'
    run -3 /usr/bin/script -qec "runcage sandbox diff $ID" /dev/null </dev/null
    assert_contains "$output" '+\x1b[2Jtext'
    assert_lacks "$output" $'\e'
}

# bats test_tags=native
@test "git takes a binary file whose mode alone changes, also in a directory whose name ends in a space" {
    mkdir -p 'project/odd '
    printf '\0\1' >'project/odd /tool'
    once_in 'chmod +x */tool' --patch changes.patch
    git -C project apply ../changes.patch
    [[ -x 'project/odd /tool' ]]
}

@test "a diff sees one moment, while a command keeps renaming" {
    make_project
    new_sandbox --workspace project
    inside_sh 'mkdir a z; echo 1 >a/ball; seq 200 | xargs touch'
    runcage sandbox exec --detach "$ID" -- /usr/bin/python3 -ISc 'import os
while True: os.rename("a/ball", "z/ball"); os.rename("z/ball", "a/ball")' 3>&-
    for _ in 1 2 3 4; do assert_equal "$(runcage sandbox diff --stat "$ID" | grep -c ball)" 1; done
    inside true
}

@test "once sums the changes, and discards them, writes them as a patch or applies them" {
    make_project
    local sum="runcage: 1 file changed, 1 insertion(+), 0 deletions(-);"
    run -0 once_in 'echo more >>notes'
    assert_contains "${lines[-1]}" "$sum the changes were discarded"
    run -7 once_in 'echo more >>notes; exit 7' --patch changes.patch
    assert_equal "$(cat project/notes) $(receipt .changes)" "notes null"
    git -C project apply --check ../changes.patch
    run -0 once_in 'echo more >>notes' --apply
    assert_equal "${lines[-1]}" "$sum applied 1 change to $WORK/project"
    assert_equal "$(xargs <project/notes) $(receipt .changes.count)" "notes more 1"
    run -0 once_in 'touch notes' --apply
    assert_equal "${lines[-1]}" "runcage: no changes"
}

@test "work that once could not apply or write is kept as a snapshot, and the status is not 0" {
    make_project
    run -7 once_in 'echo more >>notes; mv src lib; exit 7' --apply
    assert_contains "$output" "nothing was applied, because the command did not succeed"
    assert_equal "$(listing)" "notes src src/code"
    local kept
    kept=$(grep -om1 'changes-[0-9a-f]*' <<<"$output")
    assert_contains "$(runcage sandbox diff "$kept")" +more
    runcage sandbox apply "$kept"
    assert_equal "$(listing) $(xargs <project/notes)" "lib lib/code notes notes more"

    run -1 once_in 'echo last >>notes' --patch /dev/full
    assert_contains "$output" "no space left"
    assert_contains "$(runcage sandbox diff "$(grep -om1 'changes-[0-9a-f]*' <<<"$output")")" +last
}

# bats test_tags=native
@test "mistakes are refused before anything runs" {
    make_project
    run -1 runcage once --apply -- true
    assert_contains "$output" "--apply needs --workspace"
    run -1 once_in true --apply --patch changes.patch
    assert_contains "$output" "either --apply or one --patch"
    run -1 once_in 'echo ran' --patch missing/changes.patch
    assert_lacks "$output" ran
    seq 1000 | tee earlier >changes.patch
    run -1 once_in true --patch changes.patch --input missing
    cmp earlier changes.patch
    once_in true --patch changes.patch
    [[ ! -s changes.patch ]]
    ln -s project/notes link.patch
    run -1 once_in true --patch link.patch
    assert_contains "$output $(cat project/notes)" "is a symlink, so remove it or name another file notes"
    new_sandbox
    run -1 runcage sandbox diff "$ID"
    assert_contains "$output" "has no project"
    run -1 runcage sandbox apply --except /etc "$ID"
    assert_contains "$output" "expected a path within the project"
}
