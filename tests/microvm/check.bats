#!/usr/bin/env bats
# `runcage check` on the microVM back end. tests/check.bats has the rest.

load ../helpers

@test "every row of check holds in a microVM, and the host's report warns of emulation" {
    policy '{"default": {"limits": {"wallTime": "10m"}}}'
    run -0 --separate-stderr runcage check --json
    assert_equal "$(jq -r '[.backend, (.properties[] | select(.result != "held").name)] | join(" ")' <<<"$output")" "microvm cpu-time"
    assert_contains "$(jq -r '.host[] | select(.name == "microvm").found' <<<"$output")" "no security boundary"
    assert_nothing_left
}

@test "without the guest's image, check says what is lacking and tests nothing" {
    policy '{"default": {"microvm": {"initrd": "/nowhere/initrd"}}}'
    run -2 --separate-stderr runcage check --json
    assert_equal "$(jq -r '[(.host[] | select(.blocking).name), (.properties[] | select(.result == "held").name)] | join(" ")' <<<"$output")" \
        "microvm metadata"
}
