# For tests of lasting sandboxes. Load it after helpers. Under BACKEND=gvisor or microvm, the profile "agent" gets that back end.
#
# A test that has the host to itself needs nothing more: `new_sandbox` makes one, and the teardown destroys it.
# A file whose tests share a sandbox has instead:
#
#     setup_file() { share_sandbox --name box; }
#     setup() { use_shared_sandbox; }
#     teardown() { :; }
#     teardown_file() { teardown_sandboxes; }
# shellcheck disable=SC2034,SC2154 # variables are shared with the tests

# sandbox_policy PROFILES-AS-JSON: like `policy`, and "agent" runs on the back end under test too.
sandbox_policy() {
    local profiles=$1
    on_native || profiles=$(jq -c --arg backend "$BACKEND" '.agent.backend //= $backend' <<<"$profiles")
    if on_microvm; then profiles=$(jq -c '.agent |= (.microvm.accel //= "tcg" | .limits.memory //= "512MiB")' <<<"$profiles"); fi
    policy "$profiles"
}

setup_sandboxes() {
    WORK=$(mktemp -d /var/tmp/test.XXXXXX)
    chmod 755 "$WORK"
    cd "$WORK" || return
    on_native || sandbox_policy '{}'
}

destroy_sandboxes() { runcage sandbox list -q | xargs -r runcage sandbox destroy; }

teardown_sandboxes() {
    [[ -n ${WORK:-} ]] || return 0
    destroy_sandboxes || true
    teardown_bundle
}

setup() { setup_sandboxes; }
teardown() { teardown_sandboxes; }

# new_sandbox [CREATE-OPTION...]: sets ID. Its warden must not hold bats' own descriptor, or bats would wait for it.
new_sandbox() { ID=$(runcage sandbox create "$@" 3>&-); }

# share_sandbox [CREATE-OPTION...]
share_sandbox() {
    setup_sandboxes
    new_sandbox "$@"
    export SHARED_WORK=$WORK SHARED_ID=$ID
}

use_shared_sandbox() {
    WORK=$SHARED_WORK ID=$SHARED_ID
    cd "$WORK" || return
}

# inside COMMAND...: in the sandbox ID, with no input.
inside() { runcage sandbox exec "$ID" -- "$@" </dev/null; }

# inside_sh SCRIPT
inside_sh() { inside sh -c "$1"; }

# shown FILTER: of `sandbox show --json` for the sandbox ID.
shown() { runcage sandbox show --json "$ID" | jq -rc "$1"; }

has_ended() { ! runcage sandbox list -q | grep -qx "${1:-$ID}"; }
