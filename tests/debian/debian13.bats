#!/usr/bin/env bats
# Builds, installs and runs runcage in a Debian 13 root, on this machine's kernel. `tests/peers.sh debian-tools` makes the root.
# The tests build on one another.
# shellcheck disable=SC2016,SC2154

load ../helpers

ROOT=/var/tmp/debian/root

setup_file() {
    mkdir -p /var/tmp/debian/{root,upper,work}
    mount -t overlay -o "lowerdir=$BUILD/peers/debian-tools,upperdir=/var/tmp/debian/upper,workdir=/var/tmp/debian/work" debian $ROOT
    mkdir $ROOT/src $ROOT/etc/runcage
    tar -C "$PROJECT" --exclude ./build --exclude ./.git -c . | tar -C $ROOT/src --no-same-owner -x
    for folder in proc sys dev; do mount --rbind /$folder $ROOT/$folder; done
    mkdir -p $ROOT/var/lib/runcage
    for folder in run tmp var/tmp var/lib/runcage; do mount -t tmpfs scratch $ROOT/$folder; done
}

setup() { :; }
teardown() { :; }

# With pivot_root, since a process under chroot can make no user namespace.
in_debian() {
    env -i PATH=/usr/local/bin:/usr/bin:/usr/sbin HOME=/root unshare --mount bash -ec \
        'cd "$0"; pivot_root . mnt; umount -l /mnt; cd /src; exec "$@"' $ROOT "$@" </dev/null 3>&-
}

@test "on Debian 13, make demo builds everything and runs" {
    assert_contains "$(in_debian cat /etc/os-release)" 'VERSION_ID="13"'
    run -0 in_debian make demo
    assert_contains "$output" "(exit status 137)"
}

@test "on Debian 13, the package installs, and runs a program natively and on gVisor" {
    in_debian make -s deb
    in_debian sh -c 'dpkg -i build/runcage_*.deb'
    assert_equal "$(in_debian /usr/bin/runcage once -- python3 -c 'print(6 * 7)')" 42
    assert_equal "$(in_debian /usr/bin/runcage --profile gvisor once -- sh -c 'uname -r; ls -d /usr' | xargs)" "4.4.0 /usr"
    in_debian dpkg -r runcage
}

@test "on Debian 13, make install works, and the microVM boots and serves files" {
    in_debian make -s install
    assert_equal "$(in_debian /usr/local/bin/runcage once -- echo installed)" installed
    [[ $(uname -m) == x86_64 ]] || skip "QEMU has a microvm machine for x86-64 alone"
    in_debian /usr/local/libexec/runcage/make-microvm-image
    echo '{"version": 1, "profiles": {"microvm": {"microvm": {"accel": "tcg"}, "limits": {"wallTime": "4m"}}}}' >$ROOT/etc/runcage/policy.json
    run -7 --separate-stderr in_debian runcage --profile microvm once --artifacts /tmp/out -- sh -c 'uname -r; echo made >/output/file; exit 7'
    assert_equal "$output $(cat $ROOT/tmp/out/file)" "$(ls $ROOT/usr/lib/modules) made"
}

@test "without archives of yajl and Nettle, as on Fedora, all but the agent builds, installs and runs" {
    linked() { in_debian ldd build/runcage | grep -o '^\s*lib[a-z]*' | sort | xargs; }
    assert_equal "$(linked)" libc
    in_debian sh -ec 'make -s uninstall; rm /usr/lib/*/libyajl_s.a /usr/lib/*/libnettle.a build/runcage build/libexec/runcage/runcage-*'
    run -0 in_debian make -s -j2 install
    assert_contains "$output" "Built without lasting sandboxes and the gVisor and microVM back ends: their static agent needs libyajl_s.a libnettle.a."
    assert_equal "$(linked)" "libc libnettle libyajl"
    assert_equal "$(in_debian /usr/local/bin/runcage once -- echo loaded)" loaded
    run -1 in_debian runcage --profile gvisor once -- true
    assert_contains "$output" "runcage-agent is missing"
}
