# The far side of the egress tests: real servers in a network namespace that only the test host reaches.
# Every name under .test is 10.77.0.2, unless start_dns says otherwise.
# shellcheck disable=SC2034,SC2154 # variables are shared with the tests and with helpers.bash

MOCKS=/var/tmp/mocks
SERVER=10.77.0.2
KEY=made-up-key-5f3a9c
CLIENTS_WORK=$'curl works\npip works\nfetch works\ngit works'

# The namespace has no name, since each test's teardown deletes all that have one.
at_servers() { nsenter --net="/proc/$(head -n 1 $MOCKS/pids)/ns/net" "$@"; }

start_at_servers() {
    nsenter --net="/proc/$(head -n 1 $MOCKS/pids)/ns/net" "$@" </dev/null >>$MOCKS/output 2>&1 3>&- &
    echo $! >>$MOCKS/pids
}

is_elsewhere() { [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/self/ns/net)" ]]; }

connect_servers() {
    mkdir $MOCKS
    unshare --net sleep 3600 </dev/null >/dev/null 2>&1 3>&- &
    echo $! >$MOCKS/pids
    until is_elsewhere $!; do sleep 0.01; done
    ip link add uplink type veth peer name servers netns $!
    printf '%s\n' "address add 10.77.0.1/24 dev uplink" "address add fd77::1/64 dev uplink nodad" "link set uplink up" |
        ip -batch -
    printf '%s\n' "address add $SERVER/24 dev servers" "address add 10.77.0.3/24 dev servers" \
        "address add fd77::2/64 dev servers nodad" "link set servers up" "link set lo up" | at_servers ip -batch -
}

# certify FILE NAMES [OPTION...]
certify() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj "/CN=$1" \
        -keyout "$MOCKS/$1.key" -out "$MOCKS/$1.pem" -addext "subjectAltName=$2" "${@:3}" 2>/dev/null
}

make_certificates() {
    local names=DNS:web.test,DNS:api.test,DNS:other.test,DNS:far.example
    local signed=(-CA "$MOCKS/authority.pem" -CAkey "$MOCKS/authority.key" -addext basicConstraints=CA:FALSE)
    certify authority DNS:authority.test
    certify server $names "${signed[@]}"
    certify misnamed DNS:other.test "${signed[@]}"
    certify stranger $names
}

make_repository() {
    git init --quiet --initial-branch main $MOCKS/project
    echo git works >$MOCKS/project/README
    git -C $MOCKS/project add README
    git -C $MOCKS/project -c user.name=test -c user.email=test@web.test commit --quiet -m first
    git clone --quiet --bare $MOCKS/project $MOCKS/git/project.git
}

# Nothing listens on the test host's 10.77.0.1, so the first address of fallback.test refuses.
start_dns() {
    start_at_servers dnsmasq --keep-in-foreground --conf-file=/dev/null --pid-file= --user=root --no-resolv \
        --no-hosts --log-queries --log-facility=$MOCKS/queries --local=/#/ --local-ttl=60 --address=/test/$SERVER \
        --host-record=third.test,10.77.0.3 --address=/six.test/fd77::2 --local=/six.test/ --local=/missing.test/ \
        --host-record=fallback.test,10.77.0.1,fd77::2 --host-record=both.test,10.77.0.3,fd77::2 \
        --cname=moving.test,both.test,1 --cname=staying.test,both.test,60
}

start_mocks() {
    connect_servers
    make_certificates
    make_repository
    start_dns
    start_at_servers /usr/bin/python3 "$PROJECT/tests/mocks/servers.py" $MOCKS
    start_at_servers "$(git --exec-path)/git-daemon" --export-all --base-path=$MOCKS/git
    printf %s $KEY >$MOCKS/key
    eventually test -e $MOCKS/ready
    eventually grep -qs started $MOCKS/queries
}

stop_mocks() {
    ip link delete uplink
    xargs kill <$MOCKS/pids
    rm -rf $MOCKS
}

forget_seen() { truncate -s 0 $MOCKS/seen $MOCKS/queries; }
seen() { paste -sd '|' $MOCKS/seen; }
requests_seen() { grep -v ^connection $MOCKS/seen | paste -sd '|'; }
names_asked() { grep -oP 'query\[\w+\] \K\S+' $MOCKS/queries | sort -u | xargs; }

# network_policy NETWORK [PROFILE]: each is an object for jq, laid over what it takes to reach the mocks.
network_policy() {
    policy "$(jq -n "{default: ({network: ({resolvers: [\"$SERVER\"], private: [\"10.77.0.0/24\", \"fd77::/64\"],
        caFile: \"$MOCKS/authority.pem\"} + $1 | del(.[] | nulls))} + ${2:-null})}")"
}

allow() { network_policy "{allow: $(jq -n '$ARGS.positional' --args "$@")}"; }

# grant_key HOSTS-AS-JSON: the part of a profile that binds the key to them.
grant_key() {
    echo "{secrets: {API_KEY: {file: \"$MOCKS/key\", as: \"header\", hosts: $1, header: \"Authorization\", format: \"Bearer {}\"}}}"
}

# What `once` itself says goes to a file, so that the output is the command's alone.
sandboxed() { runcage once --input "$PROJECT/tests/mocks" "$@" </dev/null 2>"$WORK/stderr"; }
in_shell() { sandboxed -- sh -c "$1"; }
talk() { sandboxed -- /usr/bin/python3 /input/mocks/talk.py "$@" | paste -sd '|'; }

# Where the latest execution went, in order, as "HOST:PORT VERDICT xCOUNT".
destinations() { receipt '[.network[] | "\(.host):\(.port) \(.verdict) x\(.count)"] | join(", ")'; }
reasons() { receipt '[.network[].reason // empty] | join(", ")'; }

gateways() { pgrep -r R,S,D -x runcage-gateway || true; }

# bats shows what a test printed only if it fails.
teardown() {
    [[ ! -e $WORK/stderr ]] || cat "$WORK/stderr"
    teardown_bundle
}
