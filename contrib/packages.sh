#!/usr/bin/env bash
# The Debian and Ubuntu packages that each job needs.
#   packages.sh check GROUP...     names what is missing, and fails
#   packages.sh install GROUP...   installs what is missing, with sudo if need be
set -euo pipefail

# Each entry is PACKAGE, or PACKAGE=COMMAND where a command from anywhere else will do as well.
declare -A groups=(
    [build]="gcc=cc pkg-config=pkg-config libc6-dev libyajl-dev libseccomp-dev libcap-dev libmount-dev
             libnftnl-dev libmnl-dev nettle-dev libsystemd-dev
             libevent-dev libc-ares-dev libssl-dev libhttp-parser-dev"
    [demo]="jq=jq python3"
    [test]="bats=bats jq=jq libcmocka-dev busybox-static iproute2 nftables util-linux procps strace python3
            python3-numpy python3-pandas python3-matplotlib nodejs git podman conmon catatonit containernetworking-plugins iptables runc
            runsc curl openssl ca-certificates python3-pip dnsmasq-base"
    [slow]="crun python3-jsonschema golang-github-opencontainers-specs-dev
            qemu-system-x86 cpio kmod xz-utils zstd systemd dbus dbus-user-session libpam-systemd apparmor uidmap"
    [bench]="crun runc time"
    [lint]="clang-format=clang-format clang-tidy=clang-tidy shellcheck=shellcheck"
)

is_present() {
    [[ $1 == *=* ]] && command -v "${1#*=}" >/dev/null && return
    dpkg-query -W -f '${db:Status-Status}\n' "${1%=*}" 2>/dev/null | grep -qx installed
}

action=$1
shift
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
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
