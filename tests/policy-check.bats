#!/usr/bin/env bats
# `runcage policy`, and what goes on when the policy has a mistake.
# shellcheck disable=SC2016

load helpers

POLICY=/etc/runcage/policy.json

@test "policy check lists every error with its line, and the warnings" {
    run -0 runcage policy check
    assert_contains "$output" "built-in profiles apply"
    runcage policy check "$PROJECT/contrib/policy.example.json"
    cat >draft.json <<'END'
{"version": 1, "audit": {"snyc": true, "keep": 0},
 "profiles": {"a": {"limits": {"memroy": 1, "pids": -1}, "root": "overlay", "root": "overlay"},
  "b": {"extends": "nosuch", "capabilities": ["SYS_ADMIN", "CHOWN", "NOPE"], "network": {"listen": [0, 80, 70000]}},
  "c": {"env": {"allow": ["A,B", "C=D"]}, "secrets": {"X": {}, "Y": 1, "Z": {"file": "/no/such", "as": "env"}}},
  "d": {"extends": "c"}, "e": {"enforce": false, "backend": "gvisor"}, "Agent": {}, "f": [1], "g\u001b": {}}}
END
    chmod g+w draft.json
    run -1 runcage policy check draft.json --json
    assert_equal "$(jq -r '.errors[] | capture("^draft.json:(?<at>[0-9]+: [^:]*)").at' <<<"$output" | head -n -1 | xargs)" "$(xargs <<<'
        2: profiles.a.root 1: audit.snyc 1: audit.keep 2: profiles.a.limits.memroy 2: profiles.a.limits.pids 3: profiles.b.extends
        3: profiles.b.capabilities[0] 3: profiles.b.capabilities[2] 3: profiles.b.network.listen[0] 3: profiles.b.network.listen[2]
        4: profiles.c.env.allow[1] 4: profiles.c.secrets.X 4: profiles.c.secrets.Y 5: profiles.f')"
    assert_equal "$(jq -c '[.warnings[] | select(test("A,B|/no/such|writable by others"))] | length' <<<"$output")" 3
    run -1 runcage policy check --policy draft.json
    for text in "needs a profile that enforces" 'does not change the built-in "agent"' "profiles.g?: a profile's name" \
        "error: policy $PWD/draft.json is writable by others"; do assert_contains "$output" "$text"; done
    jq -n '{version: 1, profiles: {a: {env: {allow: [range(50000)]}}}}' >many.json
    run -1 runcage policy check many.json
    assert_equal "${#lines[@]}" 102
    run -1 runcage policy check nosuch.json
}

@test "the schema takes every key and value that runcage takes, and no policy with a typo" {
    runcage policy schema >schema.json
    for profile in default agent gvisor microvm trusted; do runcage explain --json --profile $profile; done | jq -s 'map(.settings)' >built-in.json
    /usr/bin/python3 - "$PROJECT/contrib/policy.example.json" <<'END'
import json, re, subprocess, sys, jsonschema

schema = json.load(open("schema.json"))
jsonschema.Draft7Validator.check_schema(schema)

def expect(valid, policy):
    checked = subprocess.run(["runcage", "policy", "check", "/dev/stdin"], input=json.dumps(policy).encode(), capture_output=True)
    verdicts = jsonschema.Draft7Validator(schema).is_valid(policy), checked.returncode == 0
    assert verdicts == (valid, valid), (verdicts, policy, checked.stdout)

def having(profile):
    return {"version": 1, "profiles": {"p": profile}}

expect(True, json.loads(re.sub(r"(?m)^\s*//.*", "", open(sys.argv[1]).read())))
expect(True, {"$schema": "./schema.json", "version": 1,
              "audit": {"path": "/a", "head": "/b", "sync": True, "journal": False, "maxBytes": "1MiB", "keep": "30d"}})
for profile in json.load(open("built-in.json")) + [
        {"limits": {"cpus": 0.01, "memory": "1.5 gb", "wallTime": 0.5, "cpuTime": "500ms", "pids": "64", "output": 0}},
        {"extends": "agent", "capabilities": ["CHOWN", "CAP_KILL"], "network": {"listen": [80]}, "mounts": {"allow": [" /a", "**/b"]}},
        {"secrets": {"K": {"file": "/k", "as": "header", "header": "X-Key", "hosts": ["a.test:443"]}}}]:
    expect(True, having(profile))
for profile in [{"limts": {}}, {"limits": {"memroy": 1}}, {"limits": {"memory": "lots"}}, {"limits": {"pids": 0}}, {"limits": {"pids": 1.5}},
                {"limits": {"cpus": 0.001}}, {"limits": {"wallTime": "5M"}}, {"root": "rw"}, {"enforce": "yes"}, {"onEnd": "relative"},
                {"capabilities": ["SYS_ADMIN"]}, {"env": {"allow": "CI"}}, {"env": {"allow": ["A=B"]}}, {"mounts": {"allow": ["srv"]}},
                {"network": {"listen": [70000]}}, {"secrets": {"K": {"file": "/k"}}}, {"limits.memory": "1GiB"}]:
    expect(False, having(profile))
for policy in [{}, {"version": 2}, {"version": 1, "$schema": 1}, {"version": 1, "audit": {"maxBytes": 1}}, {"version": 1, "profiles": {"a b": {}}}]:
    expect(False, policy)
END
}

@test "a mistake in a profile stops every start, but neither audit nor gc" {
    audit_settings "\"path\": \"$WORK/log\""
    runcage run c
    for profile in '{"limits": {"memroy": 1}}' '{"extends": "unused"}' '{"root": "overlay", "root": "overlay"}' '[]' '{"root": "overlay",}'; do
        echo "{\"version\": 1, \"audit\": {\"path\": \"$WORK/log\"}, \"profiles\": {\"unused\": $profile}}" >$POLICY
        run -1 runcage run c
        run -0 --separate-stderr runcage audit list --json
        assert_equal "$(jq length <<<"$output")" 1
        assert_contains "${stderr?}" "warning: $POLICY:1: profiles.unused"
        runcage audit verify
        runcage gc
    done
    for rest in '"audti": {}' '"audit": {"pth": "/a"}' '"audit": {}, "audit": {}' '"profiles": {,}, "audit": {}'; do
        echo "{\"version\": 1, $rest}" >$POLICY
        run -1 runcage audit list
        assert_contains "$output" --file
        assert_equal "$(runcage audit list --json --file "$WORK/log" | jq length)" 1
    done
}

@test "gc removes no artifacts that a broken profile may be meant to keep" {
    old=$WORK/artifacts/$(printf '%032d' 0)
    mkdir -p "$old"
    touch -d '10 days ago' "$old"
    with() { policy "{\"default\": {\"artifacts\": {\"dir\": \"$WORK/artifacts\"}}, \"other\": $1}"; }
    for profile in '{"artifacts": {"keeep": "30d"}}' '{"artifcats": {"keep": "30d"}}' '{"artifacts": {"keep": "30 days"}}' '{"extend": "x"}' \
        '{"extends": "x"}' '{"keep": "30d"}' '{"retention": "30d"}' '{"artifacts.keep": "30d"}' '{"limits": {"keep": "30d"}}'; do
        with "$profile"
        run -0 runcage gc
        assert_contains "$output" "no artifacts are removed"
    done
    with '{"limits": {"memroy": 1}, "artifacts": {"keep": "30d"}}'
    runcage gc
    [[ -d $old ]]
    with '{"limits": {"memroy": 1}, "root": "rw"}'
    runcage gc
    [[ ! -e $old ]]
}
