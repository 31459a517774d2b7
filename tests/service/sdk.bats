#!/usr/bin/env bats
# `runcage mcp` with the official SDK, which `tests/peers.sh mcp` fetches.

load ../helpers

@test "the official SDK lists the tool, runs an analysis, gets a plot back and cancels a run" {
    cp "$PROJECT/tests/service/client.mjs" .
    ln -s "$BUILD/peers/mcp/node_modules" .
    run -0 node client.mjs "$RUNCAGE" "$AUDIT"
    assert_equal "$output" "listed, plotted and cancelled"
    assert_nothing_left
}
