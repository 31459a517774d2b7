#!/usr/bin/env bats
# A root that is an engine's own layer. The bundle is laid out as containerd's; tests/engines has the real ones.
# shellcheck disable=SC2016

load helpers

# mount_layer [OPTION]: the image is $WORK/image, and the layer's writes are in $WORK/upper.
mount_layer() {
    local bundle=$WORK/io.containerd.runtime.v2.task/default/c
    mkdir -p "$bundle/rootfs" "$WORK"/{upper,work}
    mv rootfs "$WORK/image"
    mv config.json "$bundle"
    cd "$bundle" || return
    mount -t overlay -o "lowerdir=$WORK/image,upperdir=$WORK/upper,workdir=$WORK/work${1:+,$1}" overlay rootfs
}

changes() { find "$WORK/upper" -mindepth 1 -printf '/%P\n' | sort | xargs; }

use_writable_root() { policy '{"default": {"root": "overlay"}}'; }

# bats test_tags=no-microvm
@test "the engine and the workload see the same files, also after a restart, and the image never changes" {
    mkdir -m 1777 rootfs/tmp
    mkdir rootfs/{proc,sys,dev,run,app}
    echo image >rootfs/app/file
    mount_layer
    use_writable_root
    args sleep 100
    start_detached c
    run ! runcage exec c cat /eval.sh
    for version in 1 2; do
        rm -f rootfs/eval.sh
        echo "echo v$version" >rootfs/eval.sh
        assert_equal "$(runcage exec c sh /eval.sh)" "v$version"
    done
    runcage exec c sh -c 'echo edited >/app/file && echo new >/tmp/a && ln /tmp/a /app/b && rm /bin/vi'
    assert_equal "$(cat rootfs/app/file rootfs/tmp/a "$WORK/image/app/file" | xargs)" "edited new image"
    assert_equal "$(changes)" "/app /app/b /app/file /bin /bin/vi /eval.sh /tmp /tmp/a"
    runcage delete --force c
    args cat /app/file /app/b
    assert_equal "$(runcage run c | xargs)" "edited new"
}

@test "in a layer too, only /tmp, /workspace and the home folder can be written by default" {
    mkdir -p rootfs/var/lib/{svc,other} "$WORK/data"
    echo image | tee rootfs/top >rootfs/var/lib/beside
    echo 'root:x:0:0::/var/lib/svc:/bin/sh' >rootfs/etc/passwd
    mount_layer
    bind_mount "$WORK/data" /deep/data
    config '.process.cwd = "/made"'
    attempts='for place in / /etc /bin /root /deep /made /var /var/lib /var/lib/other /tmp /workspace ~ /dev/shm; do
            touch $place/new && echo $place; done
        for file in /top /var/lib/beside /etc/passwd /copied; do
            (echo x >>$file || truncate -s 0 $file || rm $file || ln $file /tmp/link || probe rename $file /tmp/file | grep -q ^ok) && echo $file; done
        for file in /bin/busybox /etc /deep /made /var/lib/other; do chmod 700 $file && echo $file; done
        probe rename /workspace /tmp/moved | grep ^ok; true'
    script "($attempts) 2>/dev/null; echo done; sleep 100"
    start_detached c
    eventually grep -q "done" "$WORK/c.out"
    assert_equal "$(xargs <"$WORK/c.out")" "/tmp /workspace /var/lib/svc /dev/shm done"
    echo engine >rootfs/copied
    assert_equal "$(runcage exec c sh -c "$attempts" 2>/dev/null | xargs)" "/tmp /workspace /var/lib/svc /dev/shm"
    assert_equal "$(find "$WORK/upper" -name new -printf '%P\n' | sort | xargs)" "tmp/new var/lib/svc/new workspace/new"
    assert_equal "$(cat rootfs/top rootfs/copied | xargs)" "image engine"
}

# bats test_tags=guest,native
@test "the scratch places of a layer are one mount, unless the bundle itself asks for a read-only root" {
    mkdir rootfs/app
    ln -s app rootfs/workspace
    mount_layer
    config '.process.user = {uid: 1000, gid: 1000}'
    script 'touch /tmp/a && ln /tmp/a /workspace/b && probe rename /app/b ~/c && rm /tmp/a ~/c && readlink /workspace'
    assert_equal "$(runcage run c | xargs)" "ok app"
    config '.root.readonly = true'
    run -1 runcage run c
    assert_contains "$output" "cross-device link"
}

@test "a layer's scratch places keep their owner and mode, unless the user could not write there" {
    install -d -m 1777 rootfs/tmp
    install -d -m 2775 -g 1000 rootfs/workspace
    mkdir rootfs/{proc,sys,dev,run}
    mount_layer
    config '.process.user = {uid: 1000, gid: 1000}'
    args true
    runcage run c
    assert_equal "$(changes)" ""
    config '.process.user = {uid: 4242, gid: 4242}'
    args touch /workspace/file
    runcage run c
    assert_equal "$(changes)" "/workspace /workspace/file"
}

@test "a link that the workload left in its layer opens nothing at the next start" {
    mkdir -p rootfs/opt/app
    mount_layer
    config '.process.env += ["HOME=/tmp/home"]'
    script 'rmdir ~ && ln -s /opt/app ~'
    runcage run c
    script 'touch ~/new'
    run -1 runcage run c
    assert_contains "$output" "Read-only file system"
}

@test "a root that other containers might share is never written" {
    use_writable_root
    script 'echo new >/etc/new && cat /etc/new'
    mount_layer
    layer=$PWD/rootfs
    # As `ctr run --rootfs` and `podman run --rootfs` would give another container's.
    store=$WORK/storage
    mkdir -p "$store"/overlay/theirs/{merged,diff,work} "$store/overlay-containers/c/userdata" ../other
    mount --bind "$layer" "$store/overlay/theirs/merged"
    echo '[{"id": "b", "layer": "theirs"}, {"id": "c", "layer": "mine"}]' >"$store/overlay-containers/containers.json"
    for pair in "../other:$layer" "$store/overlay-containers/c/userdata:$store/overlay/theirs/merged"; do
        jq '.root.path = $root' --arg root "${pair#*:}" config.json >"${pair%:*}/config.json"
        assert_equal "$(runcage run --bundle "${pair%:*}" c)" new
        assert_decision overlaid root root
        assert_equal "$(changes)" ""
    done
    sed -i s/mine/theirs/ "$store/overlay-containers/containers.json"
    runcage run --bundle "$store/overlay-containers/c/userdata" c
    assert_equal "$(cat rootfs/etc/new)" new
}

@test "a layer gets no granted secret, and its /output still becomes artifacts" {
    mount_layer
    install -m 600 /dev/stdin "$WORK/token" <<<made-up-token-value
    policy "$(jq -n --arg work "$WORK" '{default: {artifacts: {dir: "\($work)/artifacts"},
        secrets: {FILE: {file: "\($work)/token", as: "file"}, VARIABLE: {file: "\($work)/token", as: "env"}}}}')"
    script 'test -n "$VARIABLE" && wc -c </run/secrets/FILE >/output/size'
    runcage run c
    assert_equal "$(cat "$WORK"/artifacts/*/size "$WORK/upper/output/size" | xargs)" "20 20"
    run -1 grep -r made-up "$WORK/upper"
}

# bats test_tags=native
@test "a file whose content a layer has left in the image is no artifact, and the status says so" {
    mkdir rootfs/workspace && echo content >rootfs/workspace/file
    mount_layer metacopy=on
    policy "{\"default\": {\"artifacts\": {\"dir\": \"$WORK/artifacts\"}}}"
    args mv /workspace/file /output/
    run -1 runcage run c
    assert_contains "$output" "artifact file: its content is still in the image"
}

@test "a bind of the root itself, or a home that hides a link, makes nothing more writable" {
    ln -s etc rootfs/link
    mount_layer
    bind_mount rootfs /again ro
    config '.process.env += ["HOME=/missing/../link"]'
    script 'touch /new /etc/new /tmp/new 2>/dev/null; readlink /link'
    run -0 --separate-stderr runcage run c
    assert_equal "$output $(find "$WORK/upper" -name new -printf %P)" "etc tmp/new"
}

@test "a unique identity leaves files in the layer under the container's own IDs, or says that it cannot" {
    mount_layer
    policy '{"default": {"identity": "unique"}}'
    script 'echo run >>~/runs && wc -l <~/runs'
    run -0 runcage run c
    if [[ $output == *"cannot map the IDs"* ]]; then
        assert_equal "$(changes)" ""
        skip "this kernel cannot ID-map an overlay"
    fi
    assert_equal "$(runcage run c) $(stat -c %u:%g rootfs/root/runs)" "2 0:0"
}

# bats test_tags=native
@test "an exec reaches init's socket in a layer's /tmp while the host's sockets are shut" {
    mount_layer
    mkdir "$WORK/data"
    bind_mount "$WORK/data" /data
    script 'probe unix-listen /tmp/socket; echo ready; sleep 100'
    start_detached c
    eventually grep -q ready "$WORK/c.out"
    [[ -S rootfs/tmp/socket ]]
    assert_equal "$(runcage exec c probe unix /tmp/socket)" ok
}

@test "a layer that cannot be used is said to be so" {
    mkdir -p "$WORK/io.containerd.runtime.v2.task/moby/c"
    jq '.root.path = $root | .process.args = ["touch", "/root/new"]' --arg root "$PWD/rootfs" config.json \
        >"$WORK/io.containerd.runtime.v2.task/moby/c/config.json"
    run -0 runcage --log "$WORK/log" run --bundle "$WORK/io.containerd.runtime.v2.task/moby/c" c
    assert_contains "$output" "its storage driver is unknown, so cp, diff, commit and restart miss what the workload writes"
    [[ ! -e rootfs/root/new ]]
}
