#!/usr/bin/env bats
# The README's way from a fresh machine to a first SDK call, and the example of docs/e2b.md.
# shellcheck disable=SC2016,SC2154

load ../helpers

# block PAGE LANGUAGE TEXT: prints the page's block of code that holds the text.
block() { awk -v RS='```' -v language="$2" -v text="$3" '$1 == language && index($0, text) {sub(/^[^\n]*\n/, ""); printf "%s", $0}' "$PROJECT/$1"; }

@test "the README's three commands lead to a first SDK call" {
    # The test host's user is root already.
    mkdir "$WORK/bin"
    ln -s /usr/bin/env "$WORK/bin/sudo"
    PATH=$WORK/bin:$BUILD/peers/node/bin:$PATH
    ln -s "$BUILD/peers/e2b/node_modules" "$WORK"
    block README.md sh E2B_API_KEY >"$WORK/commands.sh"
    block README.md js Sandbox >"$WORK/readme.mjs"
    block docs/e2b.md js Sandbox >"$WORK/page.mjs"
    assert_equal "$(wc -l <"$WORK/commands.sh")" 3

    cd "$PROJECT"
    # shellcheck disable=SC1091
    source "$WORK/commands.sh" </dev/null 3>&-
    local server=$!
    eventually curl -s -o /dev/null "$E2B_API_URL"
    run -0 node "$WORK/readme.mjs"
    assert_equal "$output" 42
    run -0 node "$WORK/page.mjs"
    assert_equal "$output" 42
    kill $server
    wait $server
}
