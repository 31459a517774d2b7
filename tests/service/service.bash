# Starts `runcage serve` for a test, and talks to it.
# shellcheck disable=SC2016,SC2034,SC2154 # variables are shared with the tests and with helpers.bash

SOCKET=/run/serve.sock
SERVICE_TESTS=$PROJECT/tests/service

# metric NAME, without its prefix
metric() { curl -s --unix-socket $SOCKET http://localhost/metrics | awk -v name="runcage_$1" '$1 == name {print $2}'; }
metric_is() { [[ $(metric "$1") == "$2" ]]; }
pool_has() { metric_is "pool_ready{base=\"${2:-default}\"}" "$1"; }
is_serving() { curl -sf -o /dev/null --unix-socket $SOCKET http://localhost/healthz; }

launch_server() {
    "$@" </dev/null >>"$WORK/server.log" 2>&1 3>&- &
    SERVER_PID=$!
    eventually is_serving
}

serve() { launch_server runcage serve --socket $SOCKET --pool 1 "$@"; }

stop_server() {
    [[ -n ${SERVER_PID:-} ]] || return 0
    kill "$SERVER_PID"
    wait "$SERVER_PID"
    SERVER_PID=
}

# call PATH [CURL-OPTION...]: prints the status. The exchange is kept, to be held against docs/openapi.json.
call() {
    local said
    said=$(curl -s -o "$WORK/body" -D "$WORK/headers" -w '%{method} %{http_code}' --unix-socket $SOCKET "http://localhost$1" "${@:2}")
    { echo "$said $1" && cat "$WORK/headers" "$WORK/body"; } >"$(mktemp -p "$BATS_FILE_TMPDIR" exchange.XXXXXX)"
    echo "${said#* }"
}

post() { call /v1/executions --data-binary "$1"; }
body() { jq -rc "$1" "$WORK/body"; }
header() { sed -n "s/^$1: \(.*\)\r$/\1/p" "$WORK/headers"; }

# execute SCRIPT [MORE-OF-THE-REQUEST]
execute() { assert_equal "$(post "$(jq -nc --arg script "$1" "{command: [\"sh\", \"-c\", \$script]} + ${2:-null}")")" 200; }
execute_warm() { eventually pool_has 1 && execute "$@" && assert_equal "$(header Runcage-Start)" warm; }

# post_as UID NAME BODY: in the background, with curl's pid in $!. The status comes to be in $WORK/NAME.
post_as() {
    setpriv --reuid "$1" curl -s -o /dev/null -w '%{http_code}' --unix-socket $SOCKET http://localhost/v1/executions \
        -d "$3" >"$WORK/$2" 3>&- &
}

has_events() { [[ $(events 2>/dev/null) == "$1" ]]; }
is_store_empty() { [[ -z $(runcage list -q) ]]; }

# api_of LAUNCHER-PID
api_of() { pgrep -P "$1" -x runcage-api; }

assert_api_confined() {
    assert_equal "$(grep -E '^(Uid|Gid|Groups|Cap...|NoNewPrivs|Seccomp):' "/proc/$1/status" | sed 's/0\{16\}/0/' | xargs)" \
        "Uid: 65534 65534 65534 65534 Gid: 65534 65534 65534 65534 Groups: CapInh: 0 CapPrm: 0 CapEff: 0 CapBnd: 0 CapAmb: 0 NoNewPrivs: 1 Seccomp: 2"
    assert_equal "$(ls -A "/proc/$1/root/")$(cut -d' ' -f5,6 "/proc/$1/mountinfo" | cut -d, -f1)" "/ ro"
    assert_equal "$(grep -oP '^ *\K\w+(?=:)' "/proc/$1/net/dev") $(wc -c <"/proc/$1/environ")" "lo 0"
    # The files of a process that no other may trace belong to root.
    assert_equal "$(stat -c %u "/proc/$1/mem")" 0
}
