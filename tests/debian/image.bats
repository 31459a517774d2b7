#!/usr/bin/env bats
# Images that are slow to make: Debian with its own sudo, and one of many layers.
# shellcheck disable=SC2016,SC2154

load ../helpers
load ../sandbox
load ../images

# pack_sudo PATH...
pack_sudo() {
    cp -a "$BUILD/peers/sudo" sudo
    chmod u+s sudo/usr/bin/sudo
    tar -C sudo --owner 0 --group 0 -cf - "$@"
}

as_user() { runcage sandbox exec --user user "$ID" -- "$@" </dev/null; }

assert_sudo_works() {
    run -0 as_user sudo sh -c 'id -u; grep CapEff /proc/self/status; touch /etc/made'
    assert_equal "$(xargs <<<"$output")" "0 CapEff: 00000000000004fb"
    run ! as_user touch /etc/made
}

@test "an image's sudo needs no password of user, unless it is switched off" {
    pack_sudo ./usr ./etc >sudo.tar
    make_layout layout '{}' "$(debian_tar)" sudo.tar
    runcage image import layout debian
    new_sandbox --image debian
    assert_sudo_works
    new_sandbox --image debian --no-sudo
    run -1 as_user sudo true
    assert_contains "$output" "no new privileges"
}

@test "so does a sudo in the host base's /usr, which comes without the host's sudoers" {
    new_sandbox
    pack_sudo ./usr/{bin,libexec} | runcage sandbox exec -i "$ID" -- tar -xpC /
    runcage sandbox snapshot "$ID" with-sudo
    new_sandbox --image with-sudo
    assert_sudo_works
}

@test "an image of 127 layers has the files of each, the highest winning" {
    /usr/bin/python3 - <<'END'
import io, tarfile
for number in range(126):
    with tarfile.open(f"many-{number:03}.tar", "w") as tar:
        for name in (f"many/{number}", "last"):
            entry = tarfile.TarInfo(name)
            entry.size = 3
            tar.addfile(entry, io.BytesIO(b"%3d" % number))
END
    make_layout layout '{}' "$(busybox_tar)" many-*.tar
    runcage image import layout many
    run -0 runcage once --image many -- sh -c 'ls /many | wc -l; cat /last'
    assert_equal "$(xargs <<<"$output")" "126 125"
}
