#!/usr/bin/env bats
# The policy file, choosing a profile, and `explain`.
# shellcheck disable=SC2016

load helpers

setting() { runcage "${@:2}" explain --json | jq -rc ".settings.$1"; }

# assert_one_line TEXT: the last run failed with this, and said nothing else.
assert_one_line() {
    assert_equal "$status ${#lines[@]}" "1 1"
    assert_contains "$output" "$1"
}

@test "a profile is chosen by flag or by the name that the runtime is called by" {
    policy '{"small": {"limits": {"pids": 7}}}'
    ln -s "$RUNCAGE" "$WORK/runcage-small"
    args probe forks 20
    assert_equal "$(runcage --profile small run c) $("$WORK/runcage-small" run c)" "6 6"
    assert_equal "$(RUNCAGE_PROFILE=small runcage run c)" 20
    run "$WORK/runcage-small" --profile trusted run c
    assert_one_line "called as runcage-small"
    run runcage --profile smal run c
    assert_one_line 'did you mean "small"'
}

@test "later verbs need neither the policy nor the bundle" {
    policy '{"brief": {"limits": {"wallTime": "200ms"}}}'
    args sleep 30
    runcage --profile brief create c </dev/null &>/dev/null 3>&-
    echo broken >/etc/runcage/policy.json
    rm config.json
    runcage start c
    eventually has_status c stopped
    env -i "$RUNCAGE" delete --force c
    assert_equal "$(receipt '[.profile, .ending]')" '["brief","wall-time"]'
}

@test "a policy that others can write, or that is a dangling link, is refused" {
    policy '{}'
    chmod 664 /etc/runcage/policy.json
    run runcage run c
    assert_one_line "writable by others"
    chmod 644 /etc/runcage/policy.json
    chown 4242 /etc/runcage/policy.json
    run runcage run c
    assert_one_line "belongs to user 4242"
    ln -sf nosuch /etc/runcage/policy.json
    run runcage run c
    assert_one_line "open policy /etc/runcage/policy.json"
}

# bats test_tags=native
@test "a broken config or policy gets one line with its place" {
    cp config.json "$WORK/good"
    head -c 200 "$WORK/good" >config.json
    run runcage run c
    assert_one_line "config.json:10: process.capabilities.bounding[0]: not valid JSON: the text ends too soon"
    jq '.mounts[2].options = "ro"' "$WORK/good" >config.json
    run runcage run c
    assert_one_line "mounts[2].options: expected an array, found a string"
    printf '[%.0s' {1..5000} >config.json
    run runcage run c
    assert_one_line "nested too deeply"
    { cat "$WORK/good" && head -c 16M /dev/zero | tr '\0' ' '; } >config.json
    run runcage run c
    assert_one_line "config.json is larger than 16MiB"
    run runcage --policy config.json run c
    assert_one_line "config.json is larger than 16MiB"
    policy $'{\n"default": {"limits": {\n"memroy": 1}}}'
    run runcage run c
    assert_one_line 'policy.json:3: profiles.default.limits.memroy: unknown key (did you mean "limits.memory"?)'
}

# bats test_tags=native
@test "CRLF and a byte order mark are read" {
    policy $'{ // why\n"default": {"limits": {"pids": 9}}}'
    sed -i -e 's/$/\r/' -e '1s/^/\xef\xbb\xbf/' config.json /etc/runcage/policy.json
    assert_equal "$(setting limits.pids)" 9
    runcage run c
}

@test "explain needs no root, runs nothing, and agrees with the receipt" {
    config '.process.env += ["SECRET=made-up"]'
    hook prestart "touch $WORK/ran"
    cp "$RUNCAGE" "$WORK/runcage"
    run -0 setpriv --reuid 4242 --regid 4242 --clear-groups env -i "$WORK/runcage" explain
    [[ $output =~ limits.memory\ +512MiB && $output =~ dropped\ +env\ SECRET\ +env.allow ]]
    assert_lacks "$output" made-up
    [[ ! -e $WORK/ran && ! -e $AUDIT ]]
    runcage run c
    assert_equal "$(runcage explain --json | jq -c .decisions)" "$(receipt .decisions)"
}

@test "explain shows a refusal and exits 1" {
    join_namespace network /var/run/docker/netns/default
    run -1 runcage explain
    assert_contains "${lines[-1]}" "refused by profile \"default\": the network namespace /var/run/docker/netns/default is the host's"
    run -1 runcage explain --json
    assert_equal "$(jq -c '[.refused, .refusal.key]' <<<"$output")" '[true,"enforce"]'
}

@test "explain reads a config from another host, and says what it could not check" {
    config '.root.path = "/elsewhere/rootfs"'
    bind_mount /var/lib/kubelet/pods/1/volumes/kubernetes.io~secret/s /s
    bind_mount /elsewhere/data /data
    join_namespace network /proc/4194999/ns/net
    run -0 runcage explain -b config.json --json
    assert_contains "$(jq -r '.decisions[] | "\(.action) \(.subject)"' <<<"$output")" $'removed mount /s\nread-only mount /data'
    assert_equal "$(jq '.unchecked | length' <<<"$output")" 4
    assert_contains "$(runcage explain)" "who uses the network namespace"

    # The kubelet gives a hostNetwork pod the node's name.
    annotate io.kubernetes.cri.sandbox-name pod
    config '.process.env += ["HOSTNAME=node"]'
    run -1 runcage explain
    assert_contains "$output" "seems to be the host's"
}

@test "explain lets no control character through" {
    config '.process.env += ["A\u001b[2J\u009b=text"]'
    assert_contains "$(runcage explain)" 'env A?[2J??'
}

@test "the settings that explain prints are a policy that means the same" {
    runcage-agent explain --json | jq '{version: 1, profiles: {copy: .settings}}' >"$WORK/policy"
    assert_equal "$(setting limits --policy "$WORK/policy" --profile copy)" "$(setting limits --profile agent)"
}

@test "the example policy is valid, and docs/policy.md has every key" {
    install -m 644 "$PROJECT/contrib/policy.example.json" "$WORK/policy"
    assert_equal "$(setting limits.memory --policy "$WORK/policy")" 1GiB
    for key in $(runcage explain | awk '/^$/ {exit} /^  [a-z]/ {print $1}'); do
        grep -qF "| \`$key\` |" "$PROJECT/docs/policy.md"
    done
}
