#!/usr/bin/env bash
# Packs what `make install` would put under /usr as a Debian package. The Makefile sets the variables.
set -euo pipefail
umask 022

here=contrib/packaging
work=$(realpath "$BUILD")/deb
root=$work/debian/runcage
architecture=$(dpkg --print-architecture)
package=$BUILD/runcage_${VERSION}_$architecture.deb

# dpkg-shlibdeps reads a source package's control file, though it needs nothing from it.
linked_libraries() {
    : >"$work/debian/control"
    (cd "$work" && dpkg-shlibdeps -O "$@") | sed 's/^shlibs:Depends=//'
}

rm -rf "$work"
PREFIX=/usr DESTDIR=$root $here/install.sh install
mapfile -t programs < <(find "$root/usr" -type f -perm -100 -name 'runcage*')
strip "${programs[@]}"
gzip -9n "$root"/usr/share/man/*/*
{
    echo "runcage is under the Apache License 2.0: see /usr/share/common-licenses/Apache-2.0."
    echo "Its programs hold code from the packages below."
    for library in libc6-dev libyajl-dev libseccomp-dev libcap-dev nettle-dev; do
        printf '\n=== %s ===\n\n' "$(dpkg-query -W -f '${source:Package} ${source:Version}' "$library:$architecture")"
        cat "/usr/share/doc/$library/copyright" 2>/dev/null || echo "Its notice was not installed where this was built."
    done
} >"$root/usr/share/doc/runcage/copyright"

mkdir "$root/DEBIAN"
for script in postinst prerm postrm; do install -m 755 $here/maintainer.sh "$root/DEBIAN/$script"; done
(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
linked=$(linked_libraries "${programs[@]}")
# libmnl, libmount and libsystemd are loaded when first needed, so no tool sees them.
cat >"$root/DEBIAN/control" <<END
Package: runcage
Version: $VERSION
Architecture: $architecture
Maintainer: ${MAINTAINER:-Local build <root@localhost>}
Installed-Size: $(du -sk --apparent-size "$root/usr" | cut -f1)
Depends: $linked, libmnl0, libmount1, libsystemd0
Recommends: ca-certificates
Suggests: runsc, uidmap, qemu-system-x86, virtiofsd, cpio, kmod, xz-utils
Section: admin
Priority: optional
Description: OCI runtime for code that nobody trusts
 Container engines call runcage as they call runc. It lays the operator's
 policy over each container, so that it gets no ambient secrets, no network,
 a read-only base and hard caps, and leaves a receipt.
END

dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
rm -rf "$work"
echo "$package"
