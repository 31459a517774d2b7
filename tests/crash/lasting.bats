#!/usr/bin/env bats
# Seeded kills of the service and of lasting sandboxes' own processes. CRASH_SEED chooses others, and CRASH_KILLS how many.

load ../helpers

@test "random kills of the api program, launcher, warden and agent leave nothing after gc, and one receipt for each sandbox" {
    /usr/bin/python3 -B "$BATS_TEST_DIRNAME/lasting.py" "${CRASH_SEED:-1}" "${CRASH_KILLS:-$(by_backend 30 5 2)}" >"$WORK/summary" 3>&-
    sed 's/^/# /' "$WORK/summary" >&3
}
