#!/usr/bin/env bash
# Boots a guest with systemd, pure cgroup v2 and AppArmor, and runs tests in it; prints their TAP.
# It needs no disk image: the distribution's kernel, a busybox initramfs, and the host's /usr, /etc and this
# project shared read-only. The guest has no network device.
#   boot.sh COMMAND...    GUEST_SECONDS (2400) bounds the guest's life
set -euo pipefail

project=$(realpath "$(dirname "$0")/../..")
guest=$project/build/guest
PATH=$PATH:/usr/sbin:/sbin

if [[ $(uname -m) != x86_64 ]] || ! apt-cache show linux-image-amd64 &>/dev/null; then
    if [[ $(uname -m) != x86_64 ]] || ! grep -qx ID=debian /etc/os-release; then
        echo "The guest is built from Debian's amd64 kernel." >&2
        exit 1
    fi
    apt-get update -qq
fi

# Unpacked, not installed.
fetch_kernel() {
    local package
    package=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ {print $2; exit}')
    echo "# downloading $package"
    rm -rf "$guest/unpacked"
    (cd "$guest" && apt-get download -qq "$package" 2>/dev/null && dpkg -x ./*.deb unpacked && rm ./*.deb)
    [[ -e $guest/unpacked/lib ]] || ln -s usr/lib "$guest/unpacked/lib"
    depmod -b "$guest/unpacked" "${package#linux-image-}"
    mv "$guest/unpacked" "$guest/kernel"
}

make_initramfs() {
    local tree=$work/initramfs version module order=0
    version=$(ls "$guest/kernel/lib/modules")
    mkdir -p "$tree"/{bin,modules}
    cp /bin/busybox "$tree/bin/"
    install -m 755 "$project/tests/guest/init.sh" "$tree/init"
    for module in $(modprobe -d "$guest/kernel" -S "$version" --show-depends -a virtio_pci 9pnet_virtio 9p overlay fuse |
        awk '$1 == "insmod" && !seen[$2]++ {print $2}'); do
        order=$((order + 1))
        xz -dcf "$module" >"$tree/modules/$((100 + order)).ko"
    done
    echo "$project" >"$tree/project"
    printf '%q ' "$@" >"$tree/command"
    (cd "$tree" && find . | cpio --quiet -o -H newc -R 0:0) >"$work/initramfs.cpio"
}

share() { echo "local,path=$2,mount_tag=$1,security_model=none,readonly=on,multidevs=remap"; }

# Two guests may run side by side.
mkdir -p "$guest"
{
    flock 9
    [[ -e $guest/kernel ]] || fetch_kernel
} 9>"$guest/lock"
"$project/tests/peers.sh" jq runsc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
make_initramfs "$@"

# QEMU keeps the code that it has translated by its address, so with random addresses it would translate each program
# and its libraries anew at every start: hence norandmaps. Newer CPU models have features that are slow to emulate.
# There is one CPU, because two spend their time waiting for each other while the host is busy.
timeout "${GUEST_SECONDS:-2400}" qemu-system-x86_64 -accel tcg -cpu Nehalem -m 3G -nodefaults -display none -no-reboot \
    -kernel "$guest"/kernel/boot/vmlinuz-* -initrd "$work/initramfs.cpio" \
    -append "console=ttyS0 quiet panic=-1 mitigations=off audit=0 norandmaps init_on_alloc=0 no_timer_check runcage.test_guest" \
    -virtfs "$(share usr /usr)" -virtfs "$(share etc /etc)" -virtfs "$(share project "$project")" -virtfs "$(share kernel "$guest/kernel")" \
    -serial "file:$work/console.log" -serial stdio </dev/null | sed -u 's/\r$//' | tee "$work/output.log" || true
grep -qx '# guest status 0' "$work/output.log" || { tail -n 20 "$work/console.log" | sed 's/^/# console: /' && exit 1; }
