#!/usr/bin/env bats
# Cross-compiles for arm64, and runs under user-mode emulation what needs no sandbox.

load ../helpers

SYSROOT=$BUILD/peers/arm64
export QEMU_LD_PREFIX=$SYSROOT
unset MAKEFLAGS MAKELEVEL

setup_file() {
    PKG_CONFIG_LIBDIR=$SYSROOT/usr/lib/aarch64-linux-gnu/pkgconfig PKG_CONFIG_SYSROOT_DIR=$SYSROOT \
        make -C "$PROJECT" -s -j"$(nproc)" BUILD=/var/tmp/arm64 CFLAGS=-Og CC="aarch64-linux-gnu-gcc --sysroot=$SYSROOT" AR=aarch64-linux-gnu-ar \
        EMULATOR=qemu-aarch64 DESTDIR=/var/tmp/stage install /var/tmp/arm64/unit >/dev/null
}

@test "every program is built for arm64" {
    for program in /var/tmp/stage/usr/local/{bin/runcage,libexec/runcage/runcage-*}; do
        assert_contains "$(readelf --file-header "$program")" AArch64
    done
}

@test "the unit tests pass on arm64" {
    qemu-aarch64 /var/tmp/arm64/unit
}

@test "the arm64 runtime reads a policy as this machine's does" {
    rm config.json
    install -m 644 "$PROJECT/contrib/policy.example.json" policy.json
    options=(--policy policy.json --profile build explain)
    run -0 qemu-aarch64 /var/tmp/stage/usr/local/bin/runcage "${options[@]}"
    assert_equal "$output" "$(runcage "${options[@]}")"
}
