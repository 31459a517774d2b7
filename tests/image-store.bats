#!/usr/bin/env bats
# `runcage image import`, `list` and `remove`. The cases are in images/archives.py, and pulls in images/.

load helpers
load images

@test "every form of archive is imported" { python_tests archives.Forms; }
@test "a layer keeps what its tar says, but for devices and overlayfs's attributes" { python_tests archives.Files; }
@test "a hostile archive is refused, or stays within its layer" { python_tests archives.Hostile; }
@test "layers are shared, and kept while they are used" { python_tests archives.Store; }

@test "no bundle can bind the store" {
    can_unpack_images || skip "this kernel cannot ID-map a tmpfs"
    tar -cf "$WORK/one.tar" config.json
    runcage image import "$WORK/one.tar" one
    args true
    bind_mount "$WORK/one.tar" /data ro
    runcage run allowed
    for source in /var/lib/runcage/images "$IMAGES"/layers/*/tree; do
        reset_config
        bind_mount "$source" /data ro
        assert_refused /var/lib/runcage
    done
}
