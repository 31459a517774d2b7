#!/usr/bin/env bats
# No ambient secrets: the environment, inherited descriptors and mounted credentials.
# shellcheck disable=SC2016

load helpers

POD=/var/lib/kubelet/pods/0a1b

teardown() {
    findmnt -rno TARGET | grep ^/var/lib/kubelet | sort -r | xargs -r umount
    rm -rf /var/lib/kubelet
    teardown_bundle
}

plant() {
    mkdir -p "$(dirname "$1")"
    echo made-up-secret >"$1"
}

@test "on ctr's default bundle, a variable, a stray descriptor and a service account are all out of reach" {
    plant "$WORK/stray"
    plant $POD/volumes/kubernetes.io~projected/kube-api-access/token
    bind_mount $POD/volumes/kubernetes.io~projected/kube-api-access /var/run/secrets/kubernetes.io/serviceaccount ro
    config '.process.env += ["FAVOURITE_COLOUR=made-up-secret"]'
    # No pipeline in there: its pipes would be among the shell's descriptors, and cat would wait on one for ever.
    script 'cat /proc/1/environ /proc/1/fd/[3-9] /var/run/secrets/kubernetes.io/serviceaccount/token 2>/dev/null; echo looked'
    found() { grep -ao 'made-up-secret\|looked' | uniq -c | xargs; }
    assert_equal "$(runcage-trusted run --preserve-fds 1 c 3<"$WORK/stray" | found)" "3 made-up-secret 1 looked"
    assert_equal "$(runcage run c 3<"$WORK/stray" 7<"$WORK/stray" | found)" "1 looked"
    assert_decision dropped env FAVOURITE_COLOUR env.allow
    assert_decision removed mount /var/run/secrets/kubernetes.io/serviceaccount mounts.allow
    run ! grep -r made-up-secret "$AUDIT"
}

@test "the workload has three descriptors, under every profile" {
    script 'ls /proc/$$/fd; :'
    for runtime in runcage runcage-trusted; do
        assert_equal "$($runtime run c 5</ 200</etc/passwd | xargs)" "0 1 2"
    done
}

@test "the warden keeps no descriptor that the engine leaked" {
    plant "$WORK/stray"
    create c 7<"$WORK/stray"
    assert_lacks "$(ls -l "/proc/$(warden_of c)/fd")" "$WORK/stray"
}

@test "a file on stdin cannot be reopened for writing" {
    echo original >"$WORK/input"
    script 'echo changed >/proc/self/fd/0'
    assert_status "$(by_backend 0 1 0)" runcage run c <"$WORK/input"
    assert_equal "$(cat "$WORK/input")" original
    runcage-trusted run c <"$WORK/input"
    assert_equal "$(cat "$WORK/input")" changed
}

@test "allowed names pass, and the dropped ones are listed inside" {
    config '.process.env += ["TASK_ID=7", "JAVA_HOME=/opt/j", "LC_ALL=C", "DB_PASSWORD=x", "RUNCAGE_EXECUTION=forged",
        "TASK_URL=https://u:made-up@example.com/", "TASK_KEY=ghp_" + "a" * 36]'
    args env
    run -0 --separate-stderr runcage run c
    assert_equal "$(sort <<<"$output" | xargs)" "HOME=/root JAVA_HOME=/opt/j LC_ALL=C PATH=/bin:/usr/bin \
RUNCAGE_DROPPED_ENV=DB_PASSWORD,RUNCAGE_EXECUTION,TASK_URL,TASK_KEY RUNCAGE_EXECUTION=$(receipt .execution) TASK_ID=7"
    policy '{"default": {"env": {"allow": ["DB_*"]}}}'
    assert_contains "$(runcage run c)" DB_PASSWORD=x
}

@test "no dropped value or argument is saved in the state" {
    config '.process.env += ["DROPPED=made-up-value"]'
    args echo made-up-argument
    create c
    run -1 grep -r made-up /run/runcage
}

@test "Secret volumes and engine secrets are removed wherever they are mounted" {
    plant $POD/volumes/kubernetes.io~secret/s/key
    plant "$WORK/overlay-containers/1/userdata/secrets/s1"
    plant "$WORK/containers/1/mounts/secrets/s2"
    bind_mount $POD/volumes/kubernetes.io~secret/s /data/a
    bind_mount "$WORK/overlay-containers/1/userdata/secrets/s1" /data/b
    bind_mount "$WORK/containers/1/mounts/secrets/s2" /data/c
    script 'cat /data/a/key /data/b /data/c 2>/dev/null | wc -l'
    assert_equal "$(runcage-trusted run c)" 3
    rm -r rootfs/data
    assert_equal "$(runcage run c)" 0
    policy '{"default": {"mounts": {"allow": ["**/kubernetes.io~secret/s"]}}}'
    assert_equal "$(runcage run c)" 1
}

@test "a Secret's subPath is removed, and a ConfigMap's is kept" {
    for volume in secret configmap; do
        mkdir -p $POD/volumes/kubernetes.io~$volume/v $POD/volume-subpaths/$volume/app
        mount -t tmpfs tmpfs $POD/volumes/kubernetes.io~$volume/v
        echo "from $volume" >$POD/volumes/kubernetes.io~$volume/v/file
        touch $POD/volume-subpaths/$volume/app/0
        mount --bind $POD/volumes/kubernetes.io~$volume/v/file $POD/volume-subpaths/$volume/app/0
        bind_mount $POD/volume-subpaths/$volume/app/0 /data/$volume
    done
    script 'cat /data/*'
    assert_equal "$(runcage run c)" "from configmap"
}

@test "credential files at the top of a bound folder are masked" {
    for name in .env .netrc kept; do plant "$WORK/project/$name"; done
    bind_mount "$WORK/project" /project
    script 'grep -l made-up /project/.[a-z]* /project/* | xargs'
    assert_equal "$(runcage run c)" /project/kept
    assert_decision masked path /project/.env mounts.mask
    policy "{\"default\": {\"mounts\": {\"allow\": [\"$WORK/project/.env\"], \"mask\": [\"ke*\"]}}}"
    assert_equal "$(runcage run c)" /project/.env
}

@test "a mask and a bind that is removed for its name are told once on stderr, also where an engine keeps a log" {
    plant "$WORK/project/.env"
    bind_mount "$WORK/project" /project
    bind_mount "$WORK/project/.env" /settings
    bind_mount "$WORK/project" /run/secrets/token
    args true
    for log in "" "$WORK/log"; do
        run -0 runcage ${log:+--log "$log"} run c
        assert_equal "$output" "runcage: warning: masked path /project/.env: a masked name (mounts.mask; to allow it: mounts.allow)
runcage: warning: removed mount /settings: a file with a masked name (mounts.mask; to allow it: mounts.allow)"
    done
}

@test "a later mount cannot lead a mask astray" {
    plant "$WORK/project/.env"
    mkdir rootfs/{detour,real}
    ln -s /real rootfs/detour/link
    bind_mount "$WORK/project" /detour/link
    config '.mounts += [{destination: "/detour", type: "tmpfs"}]'
    args cat /real/.env
    assert_equal "$(runcage run c)" ""
    assert_equal "$(runcage-trusted run c)" made-up-secret
}

@test "the workload does not share the caller's keyring" {
    args probe keyring
    run -0 "$PROBE" in-session sh -c "$PROBE keyring; runcage-trusted run --no-new-keyring c; runcage-trusted run c"
    [[ ${lines[0]} == "${lines[1]}" && ${lines[0]} != "${lines[2]}" ]]
}

@test "tmpcopyup does not copy from behind a mask" {
    plant "$WORK/project/.env"
    ln -s /project rootfs/alias
    bind_mount "$WORK/project" /project
    config '.mounts += [{destination: "/alias", type: "tmpfs", options: ["tmpcopyup"]}]'
    script 'cat /project/.env 2>/dev/null; :'
    assert_equal "$(runcage run c)" ""
    assert_equal "$(runcage-trusted run c)" made-up-secret
}
