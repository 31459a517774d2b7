#!/usr/bin/env bats
# What a workload leaves in /output arrives whole, or the status says that it did not.
# shellcheck disable=SC2016,SC2154

load helpers

# produce SCRIPT [ONCE-OPTION...]: runs the script in /output, and hands that over to ./out.
produce() { runcage once --artifacts out "${@:2}" -- sh -c "cd /output; $1"; }

lost() { receipt '.incomplete | map(.subject | ltrimstr("artifact ")) | join(" ")'; }
tree() { find "${1:-out}" -mindepth 1 -name .runcage-marks -prune -o -printf '%P\n' | LC_ALL=C sort | xargs; }

replaces_only_its_own() {
    produce 'mkdir d; for name in a d/b edited renamed same; do echo first >$name; done'
    exec {reader}<out/a
    touch -r out/edited times && echo FIRST >out/edited && touch -r times out/edited
    mv out/renamed out/kept
    echo mine >out/mine
    echo second >out/equal
    run -1 --separate-stderr produce 'mkdir d; for name in a d/b edited kept mine equal; do echo second >$name; done; echo first >same'
    assert_equal "$(cat out/{a,d/b,edited,kept,mine,equal,same} - <&"$reader" | xargs)" "second second FIRST first mine second first first"
    assert_equal "$(lost) $(receipt '[.exitCode, (.artifacts | map(.path))]')" 'edited kept mine [0,["a","d/b","equal","same"]]'
    assert_contains "${stderr_lines[0]}" "runcage: incomplete: artifact edited: it would replace a file that has been edited"
    assert_equal "${#stderr_lines[@]} $(tree)" "3 a d d/b edited equal kept mine same"
    run -1 produce 'echo third | tee a same >equal'
    assert_equal "$(cat out/{a,same,equal} | xargs)" "third third second"
    exec {reader}<&-
}

@test "a rerun replaces earlier artifacts, and no file that the user made, edited, renamed or copied" {
    replaces_only_its_own
    assert_equal "$(find out -name '.runcage*')" ""
    cp -a out/a copy && mv copy out/a
    run -1 produce 'echo fourth >a'
    assert_equal "$(cat out/a)" third
}

@test "the same holds on a file system with no extended attributes" {
    mkdir out && mount -t ramfs ramfs out
    replaces_only_its_own
    mkdir out/own
    run -1 produce 'mkdir own .runcage-marks; touch own/file .runcage-marks/forged'
    assert_equal "$(lost)" ".runcage-marks/forged own/file"
}

@test "a folder that the first release made is still entered" {
    mkdir -p out/plots
    /usr/bin/python3 -c 'import os; os.setxattr("out/plots", "user.runcage.artifacts", b"")'
    produce 'mkdir plots; echo new >plots/a'
    assert_equal "$(cat out/plots/a)" new
}

@test "dot files, the execute bit, empty folders and unreadable files arrive, and setuid bits do not" {
    produce 'mkdir -p empty .cache/deep shut; touch .gitignore .cache/deep/.x shut/file closed run setuid
        chown -R 7:7 shut; chmod 700 run; chmod 6755 setuid; chmod 0 closed shut/file shut .'
    assert_equal "$(tree)" ".cache .cache/deep .cache/deep/.x .gitignore closed empty run setuid shut shut/file"
    assert_equal "$(stat -c %a out/{run,setuid,closed,shut,shut/file} | xargs) $(receipt '[.incomplete, .artifactsSkipped]')" "700 755 600 700 600 [[],[]]"
    produce 'touch run'
    assert_equal "$(stat -c %a out/run)" 644
}

@test "what the workload kept from the group or from others stays closed to them" {
    produce 'touch open group; chmod 666 open; chmod 660 group; mkdir shared; umask 077; mkdir private; touch key private/file'
    assert_equal "$(stat -c %a out/{open,group,shared,key,private,private/file} | xargs)" "644 640 755 600 700 600"
}

@test "what the host would run unasked stays behind, each file named, and a repository is still usable" {
    run -1 --separate-stderr produce 'git init -q --template= repo; cd repo; echo 1 >file; git add file
        git -c user.name=n -c user.email=n@example.test commit -qm first; git pack-refs --all; rm .git/COMMIT_EDITMSG
        mkdir .git/hooks .VSCode sub bare; touch .git/hooks/pre-commit .VSCode/tasks.json .envrc .mcp.json
        echo "gitdir: ../bare" >sub/.git; cp .git/HEAD bare; echo "ten rows" >head'
    assert_equal "$(lost)" "repo/.VSCode/tasks.json repo/.envrc repo/.git/config repo/.git/hooks/pre-commit repo/.mcp.json repo/bare/HEAD repo/sub/.git"
    assert_contains "$stderr" "artifact repo/.envrc: a shell would run it"
    assert_equal "$(tree out/repo | xargs -n 1 | grep -v '^\.git/.*/' | xargs)" ".git .git/HEAD .git/index .git/logs .git/objects .git/packed-refs .git/refs file head"
    assert_equal "$(git -C out/repo log --format=%s) $(git -C out/repo status --porcelain)" "first ?? head"
}

@test "a home folder gets no settings, keys or commands, wherever in it the artifacts go" {
    local home=/var/home/${WORK##*/}
    mkdir -p "$home/.ssh"
    ln -s "$home" out
    run -1 produce 'mkdir -p bin .config/any project; touch bin/ls .config/any/rc .unheard-of-rc project/.gitignore'
    assert_equal "$(lost)" ".config/any/rc .unheard-of-rc bin/ls"
    ln -sfn "$home/.ssh" out
    run -1 produce 'touch authorized_keys'
    assert_equal "$(lost) $(tree "$home")" "authorized_keys .ssh project project/.gitignore"
    rm -r "$home"
}

@test "a symlink, a conflict of file and folder, and a limit each fail the status; a FIFO does not" {
    produce 'mkdir was-folder; touch was-file was-folder/a'
    run -1 produce 'mkdir was-file; touch was-file/b was-folder y z; ln -s y link' --limit artifacts.maxFiles=1
    assert_equal "$(lost) $(tree)" "link was-file/b was-folder z was-file was-folder was-folder/a y"
    assert_equal "$output" "runcage: incomplete: artifact link: it is not a regular file but a symlink (copy what it points to)
runcage: incomplete: artifact was-file/b: a file or link has the name of its folder
runcage: incomplete: artifact was-folder: a folder has its name
runcage: incomplete: artifact z: there are too many files (artifacts.maxFiles)"
    run -7 produce 'ln -s y link; exit 7'
    run -0 produce 'mkfifo fifo'
    local warning="runcage: warning: artifact fifo was skipped: it is not a regular file"
    assert_equal "$output" "$(by_backend "$warning" "" "$warning")"
}

@test "a full disk keeps the earlier artifact whole, and is named" {
    mkdir out && mount -t tmpfs -o size=256k tmpfs out
    produce 'echo first >file'
    run -1 produce 'head -c 1M /dev/zero >file; echo small >other'
    assert_equal "$output" "runcage: incomplete: artifact file: it could not be written: no space left on device"
    assert_equal "$(cat out/file) $(tree)" "first file other"
}

@test "a warden that is killed while it copies leaves the earlier artifact, and nothing else" {
    produce 'echo first >file'
    runcage once --artifacts out --limit artifacts.maxBytes=1G --limit scratch=1G -- truncate -s 1G /output/file 3>&- &
    is_copying() { [[ -n $(find "/proc/$1/fd" -lname "$PWD/out/*" 2>/dev/null) ]]; }
    eventually is_copying $!
    kill -9 $!
    assert_status 137 wait $!
    assert_equal "$(tree) $(cat out/file)" "file first"
    runcage gc
}

@test "runs into one folder at the same time all succeed, and each file is whole" {
    local n runs=()
    for n in 1 2 3 4; do
        produce "for d in \$(seq 40); do mkdir \$d; yes $n | head -n 999 >\$d/shared; touch \$d/$n; done" 3>&- &
        runs+=($!)
    done
    for n in "${runs[@]}"; do wait "$n"; done
    assert_equal "$(find out -mindepth 1 | wc -l)" 240
    assert_equal "$(for n in out/*/shared; do uniq -c "$n"; done | awk '{print $1}' | uniq -c | xargs)" "40 999"
}

# bats test_tags=native
@test "files that an overlay only seems to have in /output are not passed over in silence" {
    policy '{"default": {"root": "overlay"}}'
    mkdir rootfs/data && echo 1 >rootfs/data/file
    run -1 produce 'mv /data .' --rootfs rootfs
    assert_contains "$output" "artifact data: it was moved here from the base"
    run -1 produce 'cd /; rmdir output; ln -s tmp output; echo 1 >/output/file' --rootfs rootfs
    assert_contains "$output" "/output could not be opened"
}

@test "exec and update work from elsewhere on a sandbox that was given relative paths" {
    local id
    mkdir -p conf && { cat /etc/runcage/policy.json 2>/dev/null || echo '{"version": 1}'; } >conf/policy.json
    runcage --policy conf/policy.json --log conf/log once --artifacts out --rootfs rootfs --input config.json -- \
        sh -c 'echo ready; until [ -e /output/file ]; do sleep 0.05; done' >said 3>&- &
    eventually grep -q ready said
    id=$(runcage list -q)
    (cd / && runcage update --pids-limit 50 "$id" && runcage exec -d "$id" touch /output/file </dev/null >/dev/null 2>&1 3>&-)
    wait $!
    assert_equal "$(tree)" file
}
