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

has_no_sandbox() { [[ $(runcage sandbox list --json) == '[]' ]]; }

# The client kills a server that takes seconds to exit, and the session's worker then finishes alone.
analyse() {
    cp "$PROJECT/tests/service/analysis.mjs" .
    ln -s "$BUILD/peers/mcp/node_modules" .
    node analysis.mjs "$RUNCAGE" "$1" >said 2>server.log 3>&- || { cat server.log && false; }
    assert_equal "$(cat said)" "cleaned, plotted and saved"
    eventually has_no_sandbox
    assert_contains "$(runcage sandbox diff --stat "$(grep -o -m1 'mcp-[0-9a-f]*' server.log | head -1)")" sales.csv
}

@test "the old official client cleans a workspace's CSV, gets a plot and a spreadsheet, and leaves the folder alone" {
    analyse old
}

@test "the new official client does the same in the stateless revision" {
    analyse new
}
