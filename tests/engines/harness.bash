# What a harness that grades or trains agents does with a container, on a Debian image. The same steps run under runc
# and under runcage, and must give the same files, output and statuses.
# shellcheck disable=SC2016,SC2154

HARNESS_IMAGE=localhost/debian:13

harness_image() {
    local folder
    folder=$(mktemp -d)
    tar -C "$PEERS/debian" --exclude='./usr/share/'{doc,info,locale,man} --exclude='./var/lib/apt/lists/*' -c . | tar -xC "$folder"
    mkdir -p "$folder"/{app,opt/app}
    ln -s app "$folder/workspace"
    echo 'add() { echo $(($1 - $2)); }' >"$folder/app/add.sh"
    echo from-the-image >"$folder/opt/app/.rc"
    ROOTFS=$folder IMAGE_ENV="PATH=/usr/sbin:/usr/bin HOME=/opt/app PORT=3000" image_archive $HARNESS_IMAGE bash
    rm -rf "$folder"
}

# The caller defines in_container COMMAND..., copy_in FILE PATH and copy_out PATH FILE.
# step COMMAND: prints its output and its status.
step() {
    local status=0
    in_container bash -c "$1" </dev/null 2>"$BATS_TEST_TMPDIR/stderr" || status=$?
    echo "status $status"
}

make_package() {
    mkdir -p package/{DEBIAN,usr/bin}
    printf '%s\n' 'Package: greet' 'Version: 1' 'Architecture: all' 'Maintainer: nobody <nobody@example.test>' 'Description: greets' \
        >package/DEBIAN/control
    printf '#!/bin/sh\necho hello\n' | install /dev/stdin package/usr/bin/greet
    dpkg-deb -Zgzip --build package greet.deb >/dev/null
}

grade_patches() {
    local operator
    echo '. /app/add.sh; [ "$(add 2 2)" = 4 ] && echo PASS || { echo FAIL; exit 3; }' >eval.sh
    copy_in eval.sh /eval.sh
    for operator in + /; do
        echo "add() { echo \$((\$1 $operator \$2)); }" >add.sh
        copy_in add.sh /app/add.sh
        step 'sh /eval.sh'
    done
}

# work_in_container RUNTIME
work_in_container() {
    grade_patches
    step 'cat ~/.rc; echo "$HOME $PORT"; readlink /workspace; echo a >/tmp/a && ln /tmp/a /workspace/b'
    # On a busy machine runc is no control for this: podman then cuts its output short.
    [[ $1 == runc ]] || assert_equal "$(in_container bash -c 'exec > >(tee /dev/null) 2>&1; seq 20000; echo PASSED' | tail -n 1)" PASSED
    step 'useradd --create-home worker && su worker -c "id -un; touch ~/own /etc/denied"'
    step 'cd /tmp && tar cf t.tar --owner=1234 --group=5678 a && tar xf t.tar -C /opt && find /opt/a -printf "%U:%G\n"'
    make_package
    copy_in greet.deb /tmp/greet.deb
    step 'apt-get install -y -qq /tmp/greet.deb >/dev/null && greet'
    step 'echo "# edited" >>/app/add.sh && rm /opt/app/.rc'
    copy_out /app/add.sh edited.sh
    cat edited.sh
}

# work_under ENGINE RUNTIME: for podman and Docker, which can also diff, restart and commit.
work_under() {
    local engine=$1 runtime=$2 look='cat /app/add.sh /app/b; greet; test -e /opt/app/.rc'
    in_container() { "$engine" exec harness "$@"; }
    copy_in() { "$engine" cp "$1" "harness:$2"; }
    copy_out() { "$engine" cp "harness:$1" "$2"; }

    "$engine" run --detach --runtime "$runtime" --network none --name harness $HARNESS_IMAGE sleep infinity >/dev/null
    work_in_container "$runtime"
    "$engine" diff harness | sort
    "$engine" restart -t 0 harness >/dev/null
    step "$look"
    "$engine" commit harness localhost/committed:1 >/dev/null 2>&1
    "$engine" kill harness >/dev/null
    "$engine" rm --force harness >/dev/null
    "$engine" run --rm --runtime runc --network none localhost/committed:1 sh -c "$look" || echo "status $?"
    "$engine" run --rm --runtime runc --network none $HARNESS_IMAGE cat /app/add.sh /opt/app/.rc
    "$engine" rmi localhost/committed:1 >/dev/null
}

# compare_with_runc COMMAND...: runs it with each runtime's name as its last argument.
compare_with_runc() {
    local runtime
    "$@" runc >runc.txt
    assert_equal "$(head -n 4 runc.txt | xargs) $(grep -cx -e worker -e 1234:5678 runc.txt)" "PASS status 0 FAIL status 3 2"
    assert_contains "$(cat runc.txt)" $'hello\nstatus 0'
    for runtime in runcage-agent runcage-agent-gvisor; do
        "$@" $runtime >$runtime.txt
        diff runc.txt $runtime.txt
    done
}
