#!/usr/bin/env bats
# `runcage key`, and who may do what on `serve --listen`. E2B's routes are tested in tests/e2b.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load service/service

STORE=/var/lib/runcage/keys
ADDRESS=127.0.0.1:3000

teardown() {
    stop_server
    rm -rf $STORE
    teardown_bundle
}

listen() { serve --pool 0 --listen $ADDRESS "$@"; }

# remote KEY PATH [CURL-OPTION...]: prints the status.
remote() { curl -s -o "$WORK/body" -w '%{http_code}' -H "X-API-Key: $1" "http://$ADDRESS$2" "${@:3}"; }
remote_script() { remote "$1" /v1/executions -d "$(jq -nc --arg script "$2" '{command: ["sh", "-c", $script]}')"; }

@test "a key is printed once, stored hashed where only root and no bundle can read it, and logged" {
    local key id
    key=$(runcage key create --tenant acme)
    [[ $key =~ ^e2b_[0-9a-f]{40}$ ]]
    id=$(runcage key list --json | jq -r '.[0].id')
    assert_equal "$(runcage key list | awk '{print $1, $2, $3}' | xargs)" "ID TENANT PROFILE $id acme agent"
    assert_equal "$(stat -c '%a %u' $STORE $STORE/* | xargs) $(jq .version "$STORE/$id.json")" "700 0 600 0 600 0 1"
    run ! grep -r -e "${key#e2b_}" -e "$(printf %s "$key" | sha256sum | cut -d' ' -f1)" $STORE "$AUDIT"

    runcage key revoke "${id:0:6}"
    assert_equal "$(runcage key list --json)$(ls $STORE)" "[]"
    assert_equal "$(jq -r '[.event, .keyId, .tenant, .profile] | join(" ")' "$AUDIT" | xargs)" \
        "key-created $id acme agent key-revoked $id acme agent"
    runcage audit verify
    runcage audit list

    bind_mount $STORE /keys
    run ! runcage run keys
    assert_contains "$output" refused
}

@test "key refuses bad names, unknown and unenforced profiles, and a key that it cannot log" {
    run -1 runcage key create --tenant 'a b'
    assert_contains "$output" "a tenant's name"
    run -1 runcage key create --tenant acme --profile agnet
    assert_contains "$output" agnet
    run -1 runcage key create --tenant acme --profile trusted
    assert_contains "$output" "a profile that enforces"
    run -1 runcage key create
    assert_contains "$output" "--tenant NAME"
    run -1 runcage key revoke 0123
    assert_contains "$output" 'there is no key "0123"'
    mkdir -p "$AUDIT"
    run -1 runcage key create --tenant acme
    rmdir "$AUDIT"
    assert_equal "$(runcage key list --json)" "[]"
}

@test "serve refuses to listen with no key, or in the clear off loopback, and says what to do" {
    run -1 runcage serve --listen $ADDRESS
    assert_contains "$output" "runcage key create --tenant NAME"
    local key flags
    key=$(runcage key create --tenant acme)
    run -1 runcage serve --listen 0.0.0.0:3000
    assert_contains "$output" "give --tls-cert and --tls-key, or --behind-proxy"
    for flags in "--listen example.test:3000" "--listen 127.0.0.1" "--behind-proxy" "--listen $ADDRESS --tls-cert /none" \
        "--listen $ADDRESS --domain a/b" "--listen $ADDRESS --tls-cert /none --tls-key /none"; do
        # shellcheck disable=SC2086
        run -1 runcage serve --pool 0 $flags
        assert_contains "$output" "--"
    done
    serve --pool 0 --listen 0.0.0.0:3000 --behind-proxy
    assert_equal "$(remote "$key" /v2/sandboxes)" 200
}

@test "on /v1 each key has its own profile and a verified receipt, and needs no restart to start or stop working" {
    echo made-up-secret >"$WORK/token"
    policy "{\"small\": {\"limits\": {\"pids\": 9}, \"secrets\": {\"TOKEN\": {\"file\": \"$WORK/token\", \"as\": \"env\"}}}}"
    local first second
    first=$(runcage key create --tenant first --profile default)
    listen
    second=$(runcage key create --tenant second --profile small)
    assert_equal "$(remote_script "$second" 'echo $TOKEN') $(body '[.stdout, .profile, .principal, .principalVerified]')" \
        '200 ["[secret TOKEN]\n","small","tenant:second",true]'
    assert_equal "$(remote_script "$first" 'echo $TOKEN') $(body '[.stdout, .profile, .principal]')" '200 ["\n","default","tenant:first"]'
    assert_equal "$(remote "$second" /v1/executions -d '{"command": ["true"], "limits": {"pids": 10}}')" 403
    assert_equal "$(remote_script "" true) $(remote_script "${first}0" true) $(remote "" /healthz)" "401 401 200"
    assert_equal "$(remote "" /metrics) $(remote "$first" /metrics) $(call /metrics)" "401 403 200"

    remote_script "$second" 'sleep 50' >"$WORK/status" 3>&- &
    eventually metric_is running 1
    has_started() { [[ $(events) == *start ]]; }
    eventually has_started
    runcage key revoke "$second"
    wait $!
    assert_equal "$(<"$WORK/status") $(body .error)" "401 the API key has been revoked"
    eventually metric_is running 0
    assert_equal "$(receipt '.ending + " " + .principal')" "killed tenant:second"
    assert_equal "$(remote_script "$second" true) $(remote_script "$first" true)" "401 200"
}

@test "a template names one of the server's bases" {
    local key id
    key=$(runcage key create --tenant acme)
    touch rootfs/marker
    serve --pool 0 --listen localhost:3000 --base small=rootfs
    assert_equal "$(remote "$key" /v2/sandboxes -d '{"templateID": "small"}') $(body '[.templateID, .domain]')" '201 ["small","localhost:3000"]'
    id=$(body .sandboxID)
    runcage sandbox exec "$id" -- ls /marker
    assert_equal "$(remote "$key" "/sandboxes/$id" -X DELETE) $(receipt .image.name)" "204 small"
}

@test "connections that show no key cannot crowd out one that has, or keep a new one out" {
    local key
    key=$(runcage key create --tenant acme)
    listen --timeout 10m
    assert_equal "$(/usr/bin/python3 "$SERVICE_TESTS/strangers.py" 3000 "$key")" "200 200 b''"
}

# It reads every writable mapping, and AddressSanitizer's are terabytes.
# bats test_tags=no-asan
@test "no key, token or metadata stays in the launcher, or reaches the warden of a later sandbox" {
    local key other first second token secret
    key=$(runcage key create --tenant acme)
    other=$(runcage key create --tenant other)
    listen
    assert_equal "$(remote "$key" /v2/sandboxes -d '{"templateID": "base", "metadata": {"a": "made-up-marker"}}')" 201
    first=$(body .sandboxID) token=$(body .envdAccessToken)
    assert_equal "$(remote "$key" /v2/sandboxes) $(remote "$key" "/sandboxes/$first")" "200 200"
    assert_equal "$(remote "" /health -H "E2b-Sandbox-Id: $first" -H "E2b-Sandbox-Port: 49983" -H "X-Access-Token: $token")" 204
    holds() { /usr/bin/python3 "$SERVICE_TESTS/holds.py" "$@"; }
    assert_equal "$(holds "${token:16}" "$SERVER_PID")" no
    assert_equal "$(remote "$other" /v2/sandboxes -d '{"templateID": "base"}')" 201
    second=$(body .sandboxID)

    assert_equal "$(holds made-up-marker "$(warden_of "$first")" "$SERVER_PID" "$(warden_of "$second")")" "yes no no"
    for secret in "${token:16}" "$(printf %s "$other" | sha256sum | cut -d' ' -f1)"; do
        assert_equal "$(holds "$secret" "$SERVER_PID" "$(warden_of "$second")")" "no no"
    done
    assert_equal "$(remote "$key" "/sandboxes/$first" -X DELETE) $(remote "$other" "/sandboxes/$second" -X DELETE)" "204 204"
}
