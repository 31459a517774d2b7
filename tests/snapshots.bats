#!/usr/bin/env bats
# Snapshots, rewinds and forks of lasting sandboxes. The slower tests are in crash/.
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load sandbox
load snapshots

@test "a fork has its parent's files, variables, limits and inputs, and neither sees the other's later writes" {
    echo given >input
    new_sandbox --name parent --env COLOR=green --limit memory=300MiB --input input
    inside_sh 'echo old >file; echo tool >/usr/local/tool; echo temporary >/tmp/file; ln file link; chown 1000:7 file
        chmod 4750 file; truncate -s 1G sparse; echo end >>sparse; touch -d @86400 file; rm /usr/bin/yes; chmod 711 .'
    runcage sandbox exec --detach parent -- sleep 1000
    fork=$(cd / && runcage sandbox fork --name child parent 3>&-)
    inside_sh 'echo parent >file'

    ID=child
    assert_equal "$(inside_sh 'cat file /usr/local/tool /tmp/file /input/input; echo $COLOR' | xargs)" "old tool temporary given green"
    assert_equal "$(inside stat -c %a .)" 711
    assert_equal "$(inside stat -c '%h %u:%g %a %Y' link)" "2 1000:7 4750 86400"
    assert_equal "$(inside stat -c %s sparse)" 1073741828
    assert_equal "$(find /var/lib/runcage/images -name sparse -printf '%b\n' | awk '{print $1 < 999}')" 1
    run ! inside test -e /usr/bin/yes
    assert_equal "$(shown '[.id, .memoryBytes, (.commands | length)]')" "[\"$fork\",314572800,0]"
    inside_sh 'echo child >only'
    ID=parent
    assert_equal "$(inside_sh 'cat file; ls' | xargs)" "parent file link sparse"
    assert_equal "$(snapshot_names)" ""
}

@test "rewind gives the snapshot's files, keeps the ID, name, forwards and deadline, and ends the processes" {
    new_sandbox --name box --timeout 1h --env COLOR=green --publish 8080
    inside_sh 'echo kept >file'
    assert_equal "$(runcage sandbox snapshot box good)" good
    inside_sh 'echo spoiled >file; touch new'
    runcage sandbox exec --detach box -- sleep 1000
    before=$(shown '[.id, .settings, .forwards]') end=$(shown .endMs)

    run runcage sandbox rewind box absent
    assert_equal "$status" 1
    assert_contains "$output" 'there is no snapshot "absent"'
    assert_equal "$(inside cat file)" spoiled

    run runcage sandbox rewind box good 3>&-
    assert_equal "$status" 0
    assert_contains "$output" "its processes have ended"
    assert_equal "$(inside_sh 'cat file; ls; echo $COLOR' | xargs)" "kept file green"
    assert_equal "$(shown '[.id, .settings, .forwards]') $(shown '.commands | length')" "$before 0"
    assert_equal "$(shown ".endMs - $end | fabs < 1000")" true
    runcage sandbox destroy box
    assert_equal "$(jq -rs --arg id "$ID" 'map(select(.event == "end" and .container == $id and .work) | .reason) | join(", ")' "$AUDIT")" \
        "it was rewound to a snapshot, it was destroyed"
}

# bats test_tags=native
@test "a rewind that fails loses no file" {
    mkdir shown
    new_sandbox --mount shown
    runcage sandbox snapshot "$ID" early
    inside_sh 'echo late >file'
    rmdir shown
    run runcage sandbox rewind "$ID" early 3>&-
    assert_equal "$status" 1
    assert_equal "$(inside cat file)" late

    # This one is admitted, and fails only when it starts.
    mkdir shown
    runcage sandbox snapshot "$(runcage sandbox create 3>&-)" broken
    tree=$(snapshot_tree broken)
    rm -r "${tree:?}/etc" && touch "$tree/etc"
    run runcage sandbox rewind "$ID" broken 3>&-
    assert_equal "$status" 1
    assert_contains "$output" "paused with the files that it had"
    runcage sandbox resume "$ID" 3>&-
    assert_equal "$(inside cat file)" late
}

@test "a snapshot is of one moment while a command writes, and outlives its sandbox" {
    new_sandbox
    inside_sh 'mkdir many; cd many; touch $(seq 200); echo 0 >../a; echo 0 >../z'
    runcage sandbox exec --detach "$ID" -- sh -c 'i=0; while :; do i=$((i + 1)); echo $i >>a; echo $i >>z; done'
    eventually inside grep -q 9 z
    name=$(runcage sandbox snapshot "$ID")
    runcage sandbox destroy "$ID"
    runcage gc
    assert_contains " 0 1 " " $(runcage once --image "$name" -- sh -c 'echo $(($(wc -l <a) - $(wc -l <z)))') "
}

@test "a later snapshot stores only what has changed, also by a write through a mapping" {
    new_sandbox
    inside_sh 'head -c 4M /dev/zero >big; echo 0 >mapped; mkfifo go done'
    runcage sandbox exec --detach "$ID" -- /usr/bin/python3 -IS -c 'if 1:
        import mmap, os
        view = mmap.mmap(os.open("mapped", os.O_RDWR), 0)
        while True:
            view[:1] = open("go", "rb").read(1)
            open("done", "wb").close()'
    inside_sh 'printf 1 >go; cat done'
    runcage sandbox snapshot "$ID" first
    inside_sh 'printf 2 >go; cat done; echo small >small'
    runcage sandbox snapshot "$ID" second
    # gVisor keeps files open, and in the test host's tmpfs an open file may always have changed.
    ! on_native || assert_equal "$(cd "$(snapshot_tree second)" && find . -type f | sort | xargs)" "./workspace/mapped ./workspace/small"
    assert_equal "$(runcage once --image second -- sh -c 'cat mapped; wc -c <big' | xargs)" "2 4194304"
}

@test "a snapshot that would hold a granted secret is refused, and names the file" {
    echo made-up-token-7f3a9c >token
    sandbox_policy '{"agent": {"secrets": {"TOKEN": {"file": "'"$WORK"'/token", "as": "env"}}}}'
    new_sandbox
    inside_sh 'mkdir notes; truncate -s 1M notes/copy; echo "key=$TOKEN" >>notes/copy'
    run runcage sandbox snapshot "$ID" leaky
    assert_equal "$status" 1
    assert_contains "$output" "/workspace/notes/copy holds a granted secret"
    inside_sh 'rm notes/copy; touch "notes/$TOKEN"'
    run runcage sandbox snapshot "$ID" leaky
    assert_contains "$output" "/workspace/notes/ holds a granted secret"
    inside rm -r notes
    runcage sandbox snapshot "$ID" leaky
    run ! grep -r made-up-token /var/lib/runcage/images
}

# bats test_tags=native
@test "a bad or taken name is refused, and a paused sandbox stays paused through a snapshot" {
    new_sandbox
    runcage sandbox pause "$ID"
    runcage sandbox snapshot "$ID" taken
    for name in taken "" "two words" "paused/$ID"; do
        run runcage sandbox snapshot "$ID" "$name"
        assert_equal "$status" 1
        assert_contains "$output" name
    done
    assert_equal "$(shown .paused) $(snapshot_names)" "true taken"
    runcage sandbox resume "$ID"
    inside true
}

@test "a project's changes are in its snapshots, and a file that the host has changed since is named" {
    mkdir -p project/{emptied,gone}
    echo host >project/edited
    echo host >project/removed
    truncate -s 40M project/large project/{emptied,gone}/large
    new_sandbox --workspace project
    inside_sh 'echo first >edited; rm -r removed emptied gone; mkdir emptied'
    runcage sandbox snapshot "$ID" one
    inside_sh 'echo second >edited; mkdir new'
    runcage sandbox snapshot "$ID" two
    runcage sandbox rewind "$ID" one 3>&-
    assert_equal "$(inside_sh 'cat edited; ls' | xargs)" "first edited emptied large"

    echo more | tee -a project/large project/{emptied,gone}/large
    run runcage sandbox rewind "$ID" two 3>&-
    assert_equal "$status" 3
    assert_contains "$output" "large has changed on the host"
    assert_equal "$(grep -c "has changed" <<<"$output")" 1
    assert_equal "$(inside_sh 'cat edited; ls' | xargs) $(cat project/edited)" "second edited emptied large new host"
}
