# The image that tests and benchmarks run: busybox and the probe, with room for the host's /usr.

PROJECT=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
BUILD=$PROJECT/${RUNCAGE_TEST_BUILD:-build}

make_rootfs() {
    local rootfs=$1 name
    mkdir -p "$rootfs"/{bin,etc,root,home/user}
    cp /bin/busybox "$BUILD/tools/probe" "$rootfs/bin/"
    "$rootfs/bin/busybox" --install "$rootfs/bin"
    for name in lib lib64; do ln -s "usr/$name" "$rootfs/$name"; done
    printf '%s\n' root:x:0:0::/root:/bin/sh user:x:1000:1000::/home/user:/bin/sh daemon:x:2:2::/sbin:/bin/sh >"$rootfs/etc/passwd"
    chown 1000:1000 "$rootfs/home/user"
}
