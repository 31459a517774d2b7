#!/usr/bin/env bash
# make-microvm-image [--cache DIR] [FOLDER]
# Writes microvm-kernel and microvm-initrd into the folder that holds runcage-agent, by default its own.
# The kernel is the newest of Debian's cloud kernels that is installed. If none is, the current one is unpacked,
# into DIR if that is given, since to install it would change how this host boots.
set -euo pipefail
umask 022
PATH=$PATH:/usr/sbin:/sbin

fail() { echo "make-microvm-image: $*" >&2 && exit 1; }

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cache=$work/kernel
if [[ ${1:-} == --cache ]]; then
    cache=$(realpath -m "$2")
    shift 2
fi
[[ ${1:-} != -* ]] || { sed -n '2,5s/^# //p' "$0" && exit 2; }
folder=$(realpath "${1:-$(dirname "$(realpath "$0")")}")
init=$folder/runcage-agent

[[ $(uname -m) == x86_64 ]] || fail "QEMU has a microvm machine for x86-64 alone"
[[ -x $init ]] || fail "there is no $init"
for tool in cpio depmod xz; do
    command -v $tool >/dev/null || fail "$tool is missing: install cpio, kmod and xz-utils"
done

newest_in() { find "$1/boot" -name 'vmlinuz-*-cloud-amd64' -printf '%f\n' 2>/dev/null | sort -V | tail -n 1 | cut -d- -f2-; }

current_package() {
    apt-cache depends linux-image-cloud-amd64 2>/dev/null | awk '/Depends: linux-image/ && !found++ {print $2}'
}

unpack() {
    echo "# downloading $1"
    rm -rf "$cache" "$cache.partial"
    (cd "$work" && apt-get download -qq "$1" 2>"$work/apt.log") || fail "$(cat "$work/apt.log") (try apt-get update)"
    mkdir -p "$cache.partial"
    dpkg -x "$work"/*.deb "$cache.partial"
    [[ -e $cache.partial/lib ]] || ln -s usr/lib "$cache.partial/lib"
    depmod -b "$cache.partial" "${1#linux-image-}"
    mv "$cache.partial" "$cache"
}

source=/
release=$(newest_in /) || true
if [[ -z $release ]]; then
    package=$(current_package) || true
    [[ -n $package ]] || fail "apt knows no linux-image-cloud-amd64: this needs Debian, and apt-get update"
    release=${package#linux-image-}
    source=$cache
    [[ -e $cache/boot/vmlinuz-$release ]] || unpack "$package"
fi

# add_modules GROUP MODULE...: with those that they need, numbered in the order of loading.
declare -A added
add_modules() {
    local module needed copy
    mkdir -p "$work/root/modules/$1"
    needed=$(modprobe -d "$source" -S "$release" -C /dev/null --show-depends -a "${@:2}" | awk '$1 == "insmod" {print $2}')
    for module in $needed; do
        [[ -z ${added[$module]:-} ]] || continue
        added[$module]=1
        copy=$work/root/modules/$1/$((100 + ${#added[@]}))-$(basename "${module%.xz}")
        xz -dcf "$module" >"$copy"
        # The guest would spend a tenth of its boot on the signatures and type information, and trusts its image anyway.
        if command -v objcopy >/dev/null; then objcopy --remove-section .BTF "$copy"; fi
    done
}

add_modules always virtio_mmio virtio_console virtiofs
add_modules network virtio_net
install -m 755 "$init" "$work/root/init"

(cd "$work/root" && find . | sort | cpio --quiet -o -H newc -R 0:0) >"$folder/microvm-initrd.new"
install -m 644 "$source/boot/vmlinuz-$release" "$folder/microvm-kernel.new"
mv "$folder/microvm-kernel.new" "$folder/microvm-kernel"
mv "$folder/microvm-initrd.new" "$folder/microvm-initrd"
echo "# the microVM's guest is Linux $release"
