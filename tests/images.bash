# A real registry in the test host, and images to put in it. Load it after helpers.bash, or after rootfs.bash.
# shellcheck disable=SC2034 # variables are shared with the tests

REGISTRY=127.0.0.1:5000
IMAGES=/var/lib/runcage/images/v1

# The test host's /var is a tmpfs, which can be ID-mapped from Linux 6.3 on.
can_unpack_images() { printf '6.3\n%s\n' "$(uname -r)" | sort -CV; }

# start_registry [ADDRESS:PORT [VARIABLE=VALUE...]]: all of them serve the same images, and one that runs already
# is left alone. The variables are docker-registry's own. It lives until the test host ends.
start_registry() {
    local address=${1:-$REGISTRY} program=$PROJECT/build/peers/registry/usr/bin/docker-registry
    ! registry_listens "$address" || return 0
    [[ -x $program ]] || { echo "Run tests/peers.sh registry first." >&2 && return 1; }
    echo "{version: 0.1, storage: {filesystem: {rootdirectory: /var/tmp/registry}}, http: {addr: '$address'}}" \
        >"/var/tmp/registry-$address.yml"
    (
        # bats waits for whoever holds its descriptors.
        for fd in /proc/"$BASHPID"/fd/*; do ((${fd##*/} < 3 || ${fd##*/} == 255)) || eval "exec ${fd##*/}>&-"; done
        exec env "${@:2}" setsid -f "$program" serve "/var/tmp/registry-$address.yml"
    ) </dev/null &>"/var/tmp/registry-$address.log"
    for _ in {1..3000}; do
        registry_listens "$address" && return
        sleep 0.02
    done
    cat "/var/tmp/registry-$address.log" >&2
    return 1
}

registry_listens() { (: <>"/dev/tcp/${1%:*}/${1##*:}") 2>/dev/null; }

# push_image REPOSITORY:TAG CONFIG-JSON TAR...: prints the digest. CONFIG-JSON is like {"Env": ["A=b"], "User": "user"}.
push_image() { /usr/bin/python3 -BIS "$PROJECT/tests/images/oci.py" push "$REGISTRY/$1" "${@:2}"; }

# make_layout DIRECTORY CONFIG-JSON TAR...: for `runcage image import`, which needs no registry.
make_layout() { /usr/bin/python3 -BIS "$PROJECT/tests/images/oci.py" layout "$@"; }

# These two print the path of a tar. The second needs `tests/peers.sh debian`.
busybox_tar() {
    [[ -d /var/tmp/rootfs ]] || make_rootfs /var/tmp/rootfs
    [[ -e /var/tmp/busybox.tar ]] || tar -C /var/tmp/rootfs -cf /var/tmp/busybox.tar .
    echo /var/tmp/busybox.tar
}

debian_tar() {
    [[ -e /var/tmp/debian.tar ]] || tar -C "$PROJECT/build/peers/debian" --numeric-owner \
        --exclude=./usr/share/{doc,locale,man}/* -cf /var/tmp/debian.tar .
    echo /var/tmp/debian.tar
}

# python_tests MODULE.CLASS: from tests/images.
python_tests() {
    can_unpack_images || skip "this kernel cannot ID-map a tmpfs"
    RUNCAGE=$BUILD/runcage TENANT_PULL=$BUILD/tools/tenant_pull PYTHONPATH=$PROJECT/tests/images \
        /usr/bin/python3 -BS -W ignore -m unittest "$@"
}
