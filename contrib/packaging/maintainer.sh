#!/bin/sh
# The package's postinst, prerm and postrm. They look after the timer and the microVM's image, and leave the policy and the log alone.
set -e

timer=runcage-gc.timer

with_systemd() {
    if [ -z "$DPKG_ROOT" ] && [ -d /run/systemd/system ]; then "$@" >/dev/null || true; fi
}

case "$DPKG_MAINTSCRIPT_NAME $1" in
"postinst configure")
    # This is true on a first install, and false once the operator has disabled it.
    if deb-systemd-helper --quiet was-enabled $timer; then deb-systemd-helper enable $timer; fi
    with_systemd systemctl daemon-reload
    with_systemd deb-systemd-invoke start $timer
    ;;
"prerm remove")
    with_systemd deb-systemd-invoke stop $timer
    rm -f "$DPKG_ROOT/usr/libexec/runcage/microvm-kernel" "$DPKG_ROOT/usr/libexec/runcage/microvm-initrd"
    ;;
"postrm remove") with_systemd systemctl daemon-reload ;;
"postrm purge") deb-systemd-helper purge $timer ;;
esac
