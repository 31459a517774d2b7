#!/usr/bin/env bats
# An apply is all or nothing when it is killed or the disk is full. CRASH_SEED chooses other edits and kills, and CRASH_KILLS how many.
# shellcheck disable=SC2016,SC2034,SC2154,SC2030,SC2031

load ../helpers
load ../sandbox
load ../changes

CALLS=renameat,renameat2,mkdirat,symlinkat,unlink,unlinkat,linkat,chmod,fchownat,write,pwrite64,fsync,fdatasync,syncfs

# The project gets a file system of its own, which is small and quick to sync.
setup() {
    setup_sandboxes
    mkdir disk
    mount -t tmpfs -o size=4M disk disk
    random_project disk/project "${CRASH_SEED:-1}"
    cp -a disk/project original
    BEFORE=$(edits_in original tree)
    new_sandbox --workspace disk/project
    edits_inside edit "${CRASH_SEED:-1}1" 40
}

teardown() {
    destroy_sandboxes
    umount -l "$WORK/disk"
    teardown_sandboxes
}

restore() { rm -rf disk/project && cp -a original disk/project; }

# A snapshot is applied by the command itself, which strace can kill at a chosen system call.
@test "an apply that is killed at a random system call leaves the old tree or the new, after gc or the next apply" {
    local after calls call round now undone=0
    after=$(edits_inside tree)
    runcage sandbox snapshot "$ID" work
    strace -qo trace -e trace=$CALLS runcage sandbox apply work
    mapfile -t calls < <(awk -F'(' '/^[a-z]/ {print $1 ":signal=KILL:when=" ++seen[$1]}' trace)
    restore
    RANDOM=${CRASH_SEED:-1}
    for ((round = 0; round < ${CRASH_KILLS:-12}; round++)); do
        call=${calls[RANDOM % ${#calls[@]}]}
        echo "round $round: $call"
        run -137 strace -qo /dev/null -e trace=$CALLS -e "inject=$call" runcage sandbox apply work
        if ((round % 4 == 3)); then runcage sandbox apply work; else runcage gc; fi
        now=$(edits_in disk/project tree)
        if [[ $now == "$BEFORE" ]] && ((round % 4 != 3)); then
            undone=$((undone + 1))
        else
            assert_equal "$now" "$after"
            restore
        fi
        assert_equal "$(find /var/lib/runcage -path '*/applies/*')" ""
    done
    ((undone > 0))
}

@test "a file that is edited after an apply died keeps the edit, and its old content is named" {
    mkdir disk/other
    echo old | tee disk/other/a >disk/other/b
    new_sandbox --workspace disk/other
    inside_sh 'echo new | tee a >b'
    runcage sandbox snapshot "$ID" edited
    run -137 strace -qo /dev/null -e inject=syncfs:signal=KILL:when=2 runcage sandbox apply edited
    echo mine >>disk/other/a
    run -1 runcage gc
    assert_contains "$output" "such as a; their old content is in $WORK/disk/other/.runcage-apply-"
    assert_equal "$(cat disk/other/{a,b} disk/other/.runcage-apply-*/0 | xargs)" "new mine old old"
    runcage gc
}

@test "a full disk leaves the old tree, and the same apply succeeds once there is room" {
    inside_sh 'head -c 2000000 /dev/urandom >middle'
    head -c 2500000 /dev/zero >disk/filler
    run -1 runcage sandbox apply "$ID"
    assert_contains "$output" "nothing was applied: middle: it cannot be written: no space left"
    assert_equal "$(edits_in disk/project tree)" "$BEFORE"
    rm disk/filler
    runcage sandbox apply "$ID"
    diff <(edits_inside tree) <(edits_in disk/project tree)
}
