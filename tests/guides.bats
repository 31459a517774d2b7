#!/usr/bin/env bats
# The README and the guides: their examples run and print what is shown, and all links in the docs resolve.
# The examples show the built-in default profile, so they are not run again on the other back ends.
# bats file_tags=native
# shellcheck disable=SC2016,SC2034,SC2154

load helpers
load service/service

setup() {
    setup_bundle
    mkdir "$WORK/reader" "$WORK/bin"
    cd "$WORK/reader" || return
    # The test host's user is root already.
    ln -s /usr/bin/env "$WORK/bin/sudo"
    PATH=$WORK/bin:$PATH
}

teardown() {
    stop_server
    teardown_bundle
}

# follow PAGE: runs the commands in the page's "console" blocks in order. Each must succeed and print what
# the page shows, where "..." stands for any text within a line and a run of blanks for any other.
# A command that ends in "&" is the server, and the next command waits until it answers.
follow() {
    local command shown count=0
    while IFS= read -rd '' -u 4 command && IFS= read -rd '' -u 4 shown; do
        echo "\$ $command"
        if [[ $command == *'&' ]]; then
            launch_server bash -c "exec ${command%&}" 4<&-
        else
            run -0 bash -o pipefail -c "$command" </dev/null 3>&- 4<&-
            "$PROJECT/tests/docs.py" matches "$shown" "$output"
        fi
        count=$((count + 1))
    done 4< <("$PROJECT/tests/docs.py" examples "$PROJECT/$1")
    assert_equal $count "$(grep -c '^\$ ' "$PROJECT/$1")"
    ((count > 0))
}

@test "the README's example prints what it shows" {
    ln -s "$BUILD" build
    follow README.md
}

@test "the guide to running a command prints what it shows" {
    follow docs/guides/run-a-command.md
}

@test "the guide to keeping a sandbox prints what it shows" {
    follow docs/guides/keep-a-sandbox.md
}

@test "the guide to working on a project prints what it shows" {
    follow docs/guides/work-on-a-project.md
}

@test "the guide to running under an engine prints what it shows" {
    local settings=$WORK/containers.conf
    # podman gets the shipped file, pointed at this build. The test host has no journal and no systemd,
    # and podman's default network would leave a bridge behind for the tests that follow.
    printf '%s\n' '[containers]' 'log_driver = "k8s-file"' 'netns = "none"' \
        '[engine]' 'cgroup_manager = "cgroupfs"' 'events_logger = "file"' >"$settings"
    sed "s|/usr/local/bin|$BUILD|" "$PROJECT/contrib/podman/runcage.conf" >>"$settings"
    export CONTAINERS_CONF=$settings
    tar -C /var/tmp/rootfs -c . | podman import --quiet - docker.io/library/busybox >/dev/null
    follow docs/guides/run-under-an-engine.md
    assert_equal "$(jq -rs 'map(select(.event == "end").profile) | unique | join(" ")' "$AUDIT")" "agent default"
    podman rmi busybox
}

@test "the guide to running as a service prints what it shows" {
    SOCKET=/run/runcage.sock
    follow docs/guides/run-as-a-service.md
}

@test "the guide to writing a policy prints what it shows" {
    follow docs/guides/write-a-policy.md
}

@test "the guide to reading the log prints what it shows" {
    follow docs/guides/read-the-log.md
}

@test "an example that prints something else than it shows is noticed" {
    "$PROJECT/tests/docs.py" matches $'took ... ms\nok' $'took  12 ms\nok'
    run -1 "$PROJECT/tests/docs.py" matches 42 43
    run -1 "$PROJECT/tests/docs.py" matches 'took ...' $'took 12 ms\nand a warning'
}

@test "every link in the docs leads to a file and a heading that exist" {
    "$PROJECT/tests/docs.py" links "$PROJECT"/*.md "$PROJECT"/docs/*.md "$PROJECT"/docs/guides/*.md
    printf '%s\n' '# The `--json` flag' '[a](#the---json-flag) [b](#nosuch) [c](nosuch.md)' >page.md
    run -1 "$PROJECT/tests/docs.py" links page.md
    assert_equal "$output" $'page.md: broken link: #nosuch\npage.md: broken link: nosuch.md'
}
