#!/usr/bin/env bats
# The whole way: pull Debian from a registry, install into it from a mirror, snapshot it, and fork it many times.
# shellcheck disable=SC2016

load ../helpers
load ../sandbox
load ../images

MIRROR=10.77.0.1:8000
FORKS=${FORKS:-50}
INSTALL="echo 'deb [trusted=yes] http://$MIRROR ./' >/etc/apt/sources.list && apt-get -qq update &&
    apt-get -qq install mock-python >/dev/null &&
    python3 -m pip -q install --no-compile --no-index --trusted-host ${MIRROR%:*} -f http://$MIRROR greeting"

# Each fork adds its own line, so it would see any other's.
WRITE='echo "$0" >>/etc/forks'
CHECK='dpkg-query -W mock-python && python3 -m greeting && cat /etc/forks'

# The package is the host's own Python and pip, so that the mirror needs nothing from outside.
make_package() {
    local python
    python=$(basename "$(realpath /usr/bin/python3)")
    mkdir -p package/DEBIAN
    printf 'Package: mock-python\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: none\n' >package/DEBIAN/control
    tar -C / -c --exclude={test,'config-*',EXTERNALLY-MANAGED,sitecustomize.py} usr/bin/{python3,"$python"} \
        "usr/lib/$python" usr/lib/python3/dist-packages/pip | tar -C package -x
    ldd /usr/bin/python3 | awk '/libexpat/ {print $3}' | xargs -r cp -t package/usr/lib
    dpkg-deb -Znone --build package mirror/python.deb
    cat package/DEBIAN/control - >mirror/Packages <<END
Filename: ./python.deb
Size: $(stat -c %s mirror/python.deb)
SHA256: $(sha256sum <mirror/python.deb | cut -d' ' -f1)
END
}

make_wheel() {
    mkdir greeting-1.dist-info
    echo "print('hello')" >greeting.py
    printf 'Metadata-Version: 2.1\nName: greeting\nVersion: 1\n' >greeting-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' >greeting-1.dist-info/WHEEL
    touch greeting-1.dist-info/RECORD
    /usr/bin/python3 -m zipfile -c mirror/greeting-1-py3-none-any.whl greeting.py greeting-1.dist-info
}

setup_file() {
    setup_sandboxes
    export SHARED_WORK=$WORK
    mkdir mirror
    make_package
    make_wheel
    ip address add "${MIRROR%:*}/32" dev lo
    /usr/bin/python3 -m http.server --bind "${MIRROR%:*}" --directory mirror "${MIRROR#*:}" &>mirror.log 3>&- &
    export MIRROR_PID=$!
    start_registry
    push_image debian:13 '{}' "$(debian_tar)"
    runcage image pull "$REGISTRY/debian:13"
    eventually curl -fso /dev/null "http://$MIRROR"
    policy '{"agent": {"network": {"allow": ["'$MIRROR'"], "private": ["10.77.0.0/24"]}, "limits": {"sandboxes": 1000}},
        "agent-gvisor": {"extends": "agent", "backend": "gvisor"}}'
}

setup() { cd "$SHARED_WORK" || return; }
teardown() { destroy_sandboxes; }
teardown_file() { kill "$MIRROR_PID"; }

# install_and_fork PROFILE
install_and_fork() {
    new_sandbox --profile "$1" --image "$REGISTRY/debian:13"
    inside_sh "$INSTALL"
    runcage sandbox snapshot "$ID" "$1"
    seq -f 'fork-%g' "$FORKS" >names
    xargs -a names -P 2 -I NAME runcage sandbox fork --name NAME --from "$1" "$ID" >/dev/null 3>&-
    xargs -a names -P 2 -I NAME runcage sandbox exec NAME -- sh -c "$WRITE" NAME
    xargs -a names -P 2 -I NAME sh -c 'runcage sandbox exec NAME -- sh -c "$0" >NAME.out' "$CHECK"
    for name in $(<names); do assert_equal "$(xargs <"$name.out")" "mock-python 1 hello $name"; done
    run ! inside test -e /etc/forks
}

@test "each fork of a pulled image has what apt-get and pip installed, and none of another's writes" {
    install_and_fork agent
}

@test "so it is on gVisor" {
    install_and_fork agent-gvisor
}

@test "so it is through the e2b package" {
    E2B_API_KEY=$(runcage key create --tenant forker --profile agent)
    export E2B_API_KEY
    "$PROJECT/tests/e2b/server.sh" start 3>&-
    run "$PROJECT/tests/e2b/node.sh" forks.mjs "$REGISTRY/debian:13" "$FORKS" "$INSTALL" "$CHECK"
    "$PROJECT/tests/e2b/server.sh" stop
    assert_equal "$output" "$(seq -f 'mock-python 1 hello fork-%g' "$FORKS")"
}
