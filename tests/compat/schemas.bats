#!/usr/bin/env bats
# What runcage prints, against the OCI schemas that Debian ships. It ships none for `features`.

load ../helpers

validate() {
    /usr/bin/python3 - "$@" <<'END'
import json, sys, jsonschema
folder = "/usr/share/gocode/src/github.com/opencontainers/runtime-spec/schema/"
schema = json.load(open(folder + sys.argv[1]))
jsonschema.Draft4Validator(schema, resolver=jsonschema.RefResolver("file://" + folder, schema)).validate(json.load(open(sys.argv[2])))
END
}

@test "state validates in each status" {
    args sleep 30
    annotate a b
    create c
    for step in "state c" "start c" "kill c KILL"; do
        # shellcheck disable=SC2086 # a verb and its arguments
        runcage $step
        runcage state c >"$WORK/state"
        validate state-schema.json "$WORK/state"
    done
    jq '.status = "nonsense"' "$WORK/state" >"$WORK/wrong"
    run ! validate state-schema.json "$WORK/wrong"
}

@test "spec validates, rootless too" {
    for option in --rootless=false --rootless; do
        rm config.json
        runcage spec $option
        validate config-schema.json config.json
    done
}

@test "features is JSON alone, with what CRI-O and containerd need" {
    run -0 runcage features
    assert_equal "$(jq -c '[.ociVersionMin, .ociVersionMax, .linux.intelRdt.enabled, .linux.mountExtensions.idmap.enabled]' <<<"$output")" \
        '["1.0.0","1.3.0",false,true]'
}
