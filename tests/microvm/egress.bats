#!/usr/bin/env bats
# A microVM's traffic goes through the same gateway.
# shellcheck disable=SC2016,SC2154

load ../helpers
load ../egress

setup_file() { start_mocks; }
teardown_file() { stop_mocks; }

@test "an allowed name is reached with its credential, and no other name or address is" {
    network_policy '{allow: ["api.test:443"]}' "$(grant_key '["api.test:443"]')"
    run -0 in_shell "echo \$API_KEY; curl -so /dev/null https://api.test/; echo \$?; curl -s other.test; echo \$?; curl -s $SERVER || echo shut"
    assert_equal "$(xargs <<<"$output")" "runcage-placeholder 0 6 shut"
    assert_contains "$(requests_seen)" "Bearer $KEY"
    assert_equal "$(names_asked)" api.test
    assert_contains "$(destinations)" "api.test:443 allowed x1"
    assert_contains "$(destinations)" "$SERVER:80 denied x1"
}
