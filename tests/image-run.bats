#!/usr/bin/env bats
# Running on an image, and the policy key `sudo`.
# shellcheck disable=SC2016,SC2154

load helpers
load sandbox
load images

# import NAME CONFIG-JSON TAR...
import() {
    make_layout "$WORK/layout-$1" "${@:2}" >/dev/null
    runcage image import "$WORK/layout-$1" "$1" >/dev/null
}

# The second layer has a user, the builder's resolver, a whiteout, and a setuid program.
setup_file() {
    can_unpack_images || skip "the test host's /var cannot be ID-mapped"
    setup_sandboxes
    export SHARED_WORK=$WORK
    mkdir -p top/{etc,home/app,srv/app,bin}
    printf 'root:x:0:0::/root:/bin/sh\napp:x:1234:4321::/home/app:/bin/sh\n' >top/etc/passwd
    printf 'root:x:0:\napp:x:4321:\nextra:x:77:app\n' >top/etc/group
    echo 'nameserver 192.0.2.1' >top/etc/resolv.conf
    echo mine >top/srv/app/secret
    chown -R 1234:4321 top/{home,srv}/app
    chmod 600 top/srv/app/secret
    touch top/bin/.wh.yes
    # The host's grep and its libraries, since busybox drops what the setuid bit gives it.
    ldd /usr/bin/grep | grep -o "/[^ ]*" | xargs cp --parents -L -t top
    install -m 4755 /usr/bin/grep top/setuid-grep
    tar -C top --numeric-owner -cf top.tar .
    import app '{"User": "app", "WorkingDir": "/srv/app", "Env": ["PATH=/bin", "API_KEY=of-the-image", "A=1", "RUNCAGE_EXECUTION=x"]}' \
        "$(busybox_tar)" top.tar
    import plain '{}' "$(busybox_tar)"
}

setup() { use_shared_sandbox; }
teardown() { destroy_sandboxes; }
teardown_file() {
    [[ -z ${SHARED_WORK:-} ]] || runcage image list --json | jq -r '.[].name' | xargs -rn1 runcage image remove >/dev/null
    WORK=${SHARED_WORK:-} teardown_sandboxes
}

@test "once runs with the image's files, owners, ENV, WORKDIR and USER, and the receipt has its digest" {
    run -0 --separate-stderr runcage once --image app --env A=2 -- sh -c '
        id; pwd; echo $HOME $USER $API_KEY $A; cat secret; stat -c %u:%g secret; touch ~/a /tmp/a /workspace/a
        [ $RUNCAGE_EXECUTION != x ] && [ ! -e /bin/yes ] && [ -e /bin/true ] && grep CapEff /proc/self/status'
    assert_equal "$(xargs <<<"$output")" \
        "uid=1234(app) gid=4321(app) groups=77(extra) /srv/app /home/app app of-the-image 2 mine 1234:4321 CapEff: 0000000000000000"
    assert_equal "$(receipt '[.image.name, .image.digest]')" \
        "$(runcage image list --json | jq -c '.[] | select(.name | test("app")) | [.name, .digest]')"
    runcage once -- true
    assert_equal "$(receipt '.image | keys')" '["name","rootfs"]'
}

@test "an image's USER can edit a project, and an image alone has no changes to apply" {
    mkdir -m 700 project
    new_sandbox --image app --workspace project
    assert_equal "$(inside_sh 'echo 1 >file; stat -c %u . file' | xargs)" "1234 1234"
    run -1 runcage once --image app --apply -- true
    assert_contains "$output" "--apply needs --workspace"
}

@test "an image's own resolver and host names are replaced" {
    run -0 --separate-stderr runcage once --image app --allow allowed.test:443 -- sh -c 'cat /etc/resolv.conf; hostname -i; grep ^::ffff /etc/hosts; ! nslookup example.test >/dev/null 2>&1'
    assert_equal "$(xargs <<<"$output")" "nameserver 127.0.0.1 127.0.1.1 ::ffff:127.0.1.1 runcage"
    assert_contains "$stderr" "denied example.test"
}

@test "installing needs a writable root, the error says so, and the image is never written" {
    run -1 --separate-stderr runcage once --image plain -- sh -c ': install tool; touch /bin/tool'
    assert_contains "$stderr" 'the image is read-only under profile "default" (to install into it: --profile agent'
    runcage --profile agent once --image plain -- sh -c 'touch /bin/tool; mv /bin /moved; /moved/ls /moved/tool'
    run -1 --separate-stderr runcage once --image plain -- test -e /bin/tool
    assert_equal "$stderr" ""
}

@test "a lasting sandbox's commands get the image's settings, and it outlives the image's removal and gc" {
    echo own >own && tar -cf own.tar own
    import gone '{"User": "app", "WorkingDir": "/srv/app", "Env": ["A=1"]}' "$(busybox_tar)" top.tar own.tar
    new_sandbox --image gone
    runcage image remove gone
    runcage gc
    assert_equal "$(inside_sh 'id -un; pwd; echo $A $HOME; cat secret /own' | xargs)" "app /srv/app 1 /home/app mine own"
    assert_equal "$(runcage sandbox exec --user user --cwd .. "$ID" -- sh -c 'id -un; pwd -P' | xargs)" "user /srv"
}

@test "a USER that the image lacks, and --image with --rootfs, are refused by name" {
    import lost '{"User": "nobody-at-all"}' "$(busybox_tar)"
    run -1 runcage once --image lost -- true
    assert_contains "$output" 'has no user "nobody-at-all"'
    run -1 runcage once --image plain --rootfs /var/tmp/rootfs -- true
    assert_contains "$output" "give either --image or --rootfs"
    run -1 runcage once --image '' -- true
    assert_contains "$output" "the name is empty"
}

# gained RUNCAGE-ARGUMENT...: the effective user and capabilities of a setuid program.
gained() { runcage "$@" -- /setuid-grep -E '^(Uid|CapEff):' /proc/self/status </dev/null | xargs | cut -d' ' -f3,7; }

@test "under sudo a setuid program gains root inside and no more, and otherwise nothing" {
    local nothing="1234 0000000000000000"
    local root
    root=$(by_backend "0 00000000000004fb" "$nothing")
    assert_equal "$(gained --profile agent once --image app)" "$root"
    assert_equal "$(gained --profile agent once --image app --no-sudo)" "$nothing"
    assert_equal "$(gained once --image app)" "$nothing"
    new_sandbox --image app
    assert_equal "$(gained sandbox exec "$ID")" "$root"
    new_sandbox --image app --no-sudo
    assert_equal "$(gained sandbox exec "$ID")" "$nothing"
}

# bats test_tags=native
@test "a bundle gets sudo only in a user namespace of its own, and can switch it off" {
    mkdir bundle && cd bundle && reset_config
    config '.root.path = "/var/tmp/rootfs" | .process.noNewPrivileges = false'
    args grep -E '^(NoNewPrivs|Seccomp|CapPrm):' /proc/self/status
    seen() { runcage --profile "$1" run "$1" </dev/null 2>/dev/null | cut -f2 | xargs; }
    policy '{"own": {"extends": "agent", "identity": "unique", "capabilities": []}, "shared": {"extends": "agent", "capabilities": []}}'
    assert_equal "$(seen own)" "0000000000000000 0 2"
    assert_equal "$(seen shared)" "0000000000000000 1 2"
    config '.process.noNewPrivileges = true'
    assert_equal "$(seen own)" "0000000000000000 1 2"
}

@test "mcp offers what the image has, and runs on it" {
    local hello='{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}'
    local call='{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"run_code","arguments":{"language":"sh","code":"echo $API_KEY; pwd"}}}'
    coproc SERVER { runcage mcp --image app 3>&-; }
    local server=$SERVER_PID input=${SERVER[1]} answer
    printf '%s\n' "$hello" "$call" >&"$input"
    read -r answer <&"${SERVER[0]}"
    read -r answer <&"${SERVER[0]}"
    exec {input}>&-
    wait "$server"
    assert_contains "$answer" 'of-the-image\n/srv/app'
}

@test "a snapshot's renames and deletions hold, also in the host's /usr and under a read-only root" {
    new_sandbox
    inside_sh 'mv /etc/ssl /etc/moved; rm /usr/bin/yes; echo new >/usr/new'
    runcage sandbox snapshot "$ID" changed
    local profile
    for profile in default agent; do
        run -0 runcage --profile $profile once --image changed -- sh -c '
            test -d /etc/moved/certs && ! test -e /etc/ssl && ! test -e /usr/bin/yes && cat /usr/new'
        assert_equal "$output" new
    done
}
