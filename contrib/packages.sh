#!/usr/bin/env bash
# The Debian and Ubuntu packages that each job needs.
#   packages.sh check GROUP...     names what is missing, and fails
#   packages.sh install GROUP...   installs what is missing, with sudo if need be
#   packages.sh list GROUP...      names them all
# Engines that would bring a service are not here: tests/peers.sh unpacks those under build/.
set -euo pipefail

# CPython's tests are packaged by its version, which is known once the group "test" is installed.
python=$(basename "$(realpath -m /usr/bin/python3)")

# In Debian 12 virtiofsd comes with QEMU, and later it is a package of its own.
virtiofsd=virtiofsd
if grep -qsx VERSION_CODENAME=bookworm /etc/os-release; then virtiofsd=; fi

# Each entry is PACKAGE, or PACKAGE=COMMAND where a command from anywhere else will do as well.
declare -A groups=(
    [build]="gcc=cc pkg-config=pkg-config go-md2man=go-md2man libc6-dev libyajl-dev libseccomp-dev libcap-dev libmount-dev
             libmnl-dev nettle-dev libgit2-dev libsystemd-dev libfuse3-dev libarchive-dev libcurl4-gnutls-dev
             libevent-dev libc-ares-dev libssl-dev libhttp-parser-dev libmicrohttpd-dev libgnutls28-dev zlib1g-dev"
    [deb]="dpkg-dev"
    [demo]="jq=jq python3 git"
    [test]="bats=bats jq=jq libcmocka-dev busybox-static iproute2 nftables util-linux procps strace python3
            python3-numpy python3-pandas python3-matplotlib nodejs git podman conmon catatonit containernetworking-plugins iptables runc
            runsc curl openssl ca-certificates python3-pip python3-jsonschema python3-prometheus-client dnsmasq-base time libfaketime
            media-types netbase tzdata zstd"
    [slow]="crun npm=npm python3-ipython python3-openpyxl golang-github-opencontainers-specs-dev
            qemu-system-x86 cpio kmod xz-utils systemd dbus dbus-user-session libpam-systemd apparmor uidmap
            man-db libdevmapper1.02.1 gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user
            lib$python-testsuite debootstrap autoconf automake libtool default-jdk-headless"
    [instrumented]="clang=clang libclang-rt-dev llvm=llvm-symbolizer"
    [microvm]="qemu-system-x86 $virtiofsd cpio kmod xz-utils"
    [bench]="crun runc bubblewrap linux-perf python3-ipykernel"
    [lint]="clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck flake8=flake8 mypy=mypy npm=npm"
)

is_present() {
    [[ $1 == *=* ]] && command -v "${1#*=}" >/dev/null && return
    dpkg-query -W -f '${db:Status-Status}\n' "${1%=*}" 2>/dev/null | grep -qx installed
}

action=$1
shift
if [[ $action == list ]]; then
    for group; do
        for entry in ${groups[$group]}; do echo "${entry%=*}"; done
    done
    exit
fi
if ! command -v dpkg-query >/dev/null; then
    [[ $action == check ]] || echo "This is not Debian or Ubuntu: see $0 for what to install." >&2
    exit 0
fi

missing=()
for group; do
    for entry in ${groups[$group]}; do
        is_present "$entry" || missing+=("${entry%=*}")
    done
done
((${#missing[@]} > 0)) || exit 0

if [[ $action == check ]]; then
    echo "Missing packages. To install them: sudo apt-get install ${missing[*]}" >&2
    exit 1
fi

as_root=()
((EUID == 0)) || as_root=(sudo)
echo "Installing missing packages${as_root[*]:+ with sudo}: ${missing[*]}"
"${as_root[@]}" apt-get update -qq
# Offline, systemctl starts nothing on a package's behalf.
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive SYSTEMD_OFFLINE=1 \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
