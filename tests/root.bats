#!/usr/bin/env bats
# The read-only base, scratch, and paths in a hostile image.
# shellcheck disable=SC2016

load helpers

assert_binary_protected() {
    local binary
    exec {binary}<"/proc/$(state_of c pid)/exe"
    assert_lacks "$(cat "/proc/$(state_of c pid)/maps")" "$WORK/runcage"
    runcage delete c
    run -1 chmod u+s "/proc/self/fd/$binary"
    assert_contains "$output" "Read-only file system"
    run ! tee -a "/proc/self/fd/$binary" <<<x
    cmp "$RUNCAGE" "$WORK/runcage"
}

fingerprint() { find rootfs -printf '%p %y %s %m %U %T@\n' | sort | sha256sum; }

# bats test_tags=guest
@test "the root is read-only, scratch is writable, and the rootfs never changes" {
    before=$(fingerprint)
    script 'for place in / /etc /bin /tmp /workspace /root; do touch $place/new 2>/dev/null && echo $place; done'
    assert_equal "$(runcage run c | xargs)" "/tmp /workspace /root"
    assert_equal "$(fingerprint)" "$before"
    assert_decision read-only root root
    assert_equal "$(runcage-trusted run c | xargs)" "/ /etc /bin /root"
}

# bats test_tags=guest
@test "what the image has in a scratch place stays visible, and can be changed for this run alone" {
    mkdir -p rootfs/workspace/folder
    echo image >rootfs/workspace/folder/file
    script 'cat /workspace/folder/file; probe rename /workspace/folder /workspace/moved; echo changed >/workspace/moved/file; cat /workspace/moved/file'
    assert_equal "$(runcage run c | xargs)" "image ok changed"
    assert_equal "$(runcage run c | xargs)" "image ok changed"
}

@test "the home folder is scratch, and is /workspace only if nothing names one" {
    mkdir -p rootfs/{opt/app,var/lib/svc}
    echo 'svc:x:7:7::/var/lib/svc:/bin/sh' >>rootfs/etc/passwd
    echo passwd >rootfs/var/lib/svc/.rc
    echo variable >rootfs/opt/app/.rc
    script 'touch ~/file /tmp/file /workspace/file && echo ~ $(cat ~/.rc 2>/dev/null)'
    for case in 1000:/home/user "7:/var/lib/svc passwd" 4242:/workspace; do
        config ".process.user = {uid: ${case%:*}, gid: 1}"
        assert_equal "$(runcage run c)" "${case#*:}"
    done
    config '.process.env += ["HOME=/opt/app"]'
    assert_equal "$(runcage run c)" "/opt/app variable"
}

@test "a home that is / or a system folder is kept, and stays read-only" {
    mkdir -p rootfs/usr/lib/python rootfs/var
    ln -s /bin rootfs/home/link
    script 'touch ~/new 2>/dev/null || echo "$HOME"'
    for home in / /home/../etc /usr/lib/python /var /home/link /dev/null /etc/passwd /nonexistent; do
        config '.process.env += ["HOME=" + $home]' --arg home $home
        assert_equal "$(runcage run c)" $home
    done
}

@test "an exec has the home that it names, or else its user's" {
    args sleep 100
    start_detached c
    assert_equal "$(runcage exec -e HOME=/tmp/t1 c sh -c 'echo ~')" /tmp/t1
    assert_equal "$(runcage exec -u 1000 c sh -c 'echo ~') $(runcage exec c sh -c 'echo ~')" "/home/user /root"
}

@test "root: overlay is writable anywhere, into scratch, unless the bundle asks for read-only" {
    before=$(fingerprint)
    script 'echo new >/etc/passwd && rm /bin/vi && cat /etc/passwd'
    assert_equal "$(runcage-agent run c)" new
    assert_equal "$(fingerprint)" "$before"
    config '.root.readonly = true'
    run -1 runcage-agent run c
    assert_contains "$output" "Read-only file system"
}

@test "mount points and the working folder are supplied on a rootfs that cannot be written" {
    mount --bind -o ro rootfs rootfs
    echo content >"$WORK/file"
    bind_mount "$WORK/file" /deep/down/file
    config '.process.cwd = "/not/there"'
    script 'pwd; cat /deep/down/file'
    assert_equal "$(runcage run c | xargs)" "/not/there content"
}

@test "a mount inside the rootfs is shown, read-only" {
    mkdir rootfs/opt
    mount -t tmpfs tmpfs rootfs/opt
    echo inner >rootfs/opt/file
    script 'cat /opt/file; touch /opt/new'
    run -1 runcage run c
    assert_equal "$output" $'inner\ntouch: /opt/new: Read-only file system'
}

@test "the host's / is refused as a root, also under another name" {
    config '.root.path = "/"'
    assert_refused "is the host's /"
    mkdir "$WORK/alias"
    mount --bind / "$WORK/alias"
    config '.root.path = $path' --arg path "$WORK/alias"
    assert_refused "is the host's /"
}

@test "symlinks in the image resolve inside it, dangling ones included" {
    mkdir -p "$WORK/victim" "$WORK/data" rootfs/var
    echo content >"$WORK/data/file"
    ln -s "$WORK/victim" rootfs/absolute
    ln -s ../../../../../../../.."$WORK/victim" rootfs/relative
    ln -s /run rootfs/var/run
    for place in /absolute/a /relative/b /var/run/c; do bind_mount "$WORK/data" $place; done
    args cat "$WORK"/victim/{a,b}/file /run/c/file
    for runtime in runcage runcage-trusted; do
        assert_equal "$($runtime run c | xargs)" "content content content"
        assert_equal "$(ls -A "$WORK/victim")" ""
    done
}

@test "a symlinked /proc, /sys or /dev is an error" {
    for name in proc sys dev; do
        rm -rf rootfs/{proc,sys,dev}
        ln -s /etc rootfs/$name
        for runtime in runcage runcage-trusted; do
            run -1 $runtime run c
            assert_contains "$output" "/$name is a symlink"
        done
    done
}

@test "no symlink leads a mount into /proc or over the root" {
    ln -s /proc/sys rootfs/into-proc
    ln -s / rootfs/over-root
    config '.mounts += [{destination: "/into-proc", type: "tmpfs"}]'
    run -1 runcage-trusted run c
    assert_contains "$output" "inside /proc"
    config '.mounts[-1].destination = "/over-root"'
    run -1 runcage run c
    assert_contains "$output" "over the root"
}

@test "a symlink loop in a mount point is an error" {
    ln -s loop/x rootfs/loop
    config '.mounts += [{destination: "/loop/y", type: "tmpfs"}]'
    run -1 runcage run c
    assert_contains "$output" "too many levels of symbolic links"
}

@test "an image's own /dev/null is not used for masks" {
    mkdir rootfs/dev
    ln -s /proc/sys/kernel/core_pattern rootfs/dev/null
    config '.mounts |= map(select(.destination | startswith("/dev") | not)) | .linux.maskedPaths = ["/etc/passwd"]'
    run -1 runcage-trusted run c
    assert_contains "$output" "/dev/null is not the null device"
}

@test "a device node in the image is useless" {
    mknod rootfs/zero c 1 5
    args head -c 1 /zero
    run -1 runcage run c
    assert_contains "$output" "Permission denied"
}

@test "an /etc/passwd that is a FIFO or huge holds nothing up" {
    script 'echo ~'
    rm rootfs/etc/passwd
    mkfifo rootfs/etc/passwd
    assert_equal "$(runcage run c) $(runcage-trusted run c)" "/workspace /"
    rm rootfs/etc/passwd
    truncate -s 1T rootfs/etc/passwd
    assert_equal "$(runcage run c) $(runcage-trusted run c)" "/workspace /"
}

@test "no working folder or program leads out through a descriptor" {
    script 'ls ../../../../../..'
    for fd in {3..30}; do
        config ".process.cwd = \"/proc/self/fd/$fd\""
        run -1 runcage-trusted run c 9</
        assert_lacks "$output" var
    done
    reset_config
    args /proc/self/fd/9/bin/busybox true
    run -1 runcage-trusted run c 9</
    assert_contains "$output" "no such file or directory"
}

# bats test_tags=guest,native
@test "the runtime's binary cannot be changed through /proc/PID/exe" {
    cp "$RUNCAGE" "$WORK/runcage"
    RUNTIME=$WORK/runcage create c
    assert_binary_protected
}

@test "the runtime will not run setuid" {
    install -m 4755 "$RUNCAGE" "$WORK/runcage"
    run -1 setpriv --reuid 4242 "$WORK/runcage" list
    assert_contains "$output" "must not be installed setuid"
}

# bats test_tags=native
@test "the kernel's own files are masked or read-only though the bundle did not ask" {
    script 'wc -c </proc/timer_list; echo 1 >/proc/sys/kernel/shmmni && echo wrote'
    run runcage run c
    assert_equal "${lines[0]}" 0
    assert_contains "${lines[1]}" "Read-only file system"
    run -0 runcage-trusted run c
    ((lines[0] > 0))
}

@test "a symlink at a scratch place stays, and its target is writable unless that is a system folder" {
    mkdir rootfs/app
    echo image >rootfs/app/file
    ln -s app rootfs/workspace
    script 'cat /workspace/file && touch /workspace/new && ls /app && readlink /workspace'
    assert_equal "$(runcage run c | xargs)" "image file new app"
    ln -sfn /bin rootfs/workspace
    rm -r rootfs/home
    ln -s / rootfs/home
    config '.process.env += ["HOME=/home/etc"]'
    script 'for place in /workspace ~ /bin /etc /tmp; do touch $place/new 2>/dev/null && echo $place; done'
    assert_equal "$(runcage run c | xargs)" /tmp
}

@test "a root that is a home folder with credentials, or runcage's state, is refused" {
    create other
    mkdir rootfs/.ssh
    assert_refused "holds the credential store .ssh"
    config '.root.path = "/run/runcage/other"'
    assert_refused "is part of runcage's own"
}
