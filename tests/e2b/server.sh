#!/usr/bin/env bash
# The one server that the tests of E2B's API share. It listens on 127.0.0.1:3000 in the private test host.
#   server.sh prepare       writes tests/e2b/policy.json as the policy, with BACKEND as the back end of `agent`
#   server.sh start [FLAG]  starts `runcage serve`, and returns once it answers
#   server.sh stop [SIGNAL] returns once the launcher and its api program are gone
#   server.sh pid           prints the launcher's
set -euo pipefail

here=$(dirname "$(realpath "$0")")
"$here/../guard.sh"
PATH=$here/../../build:$PATH
port=3000
log=/var/log/e2b-server.log
pid_file=/run/e2b-server.pid

is_alive() { [[ -e /proc/$1 && $(cut -d' ' -f3 "/proc/$1/stat" 2>/dev/null) != Z ]]; }

case $1 in
prepare)
    mkdir -p /etc/runcage
    (umask 077 && echo made-up-granted-secret >/etc/runcage/token)
    jq --arg backend "${BACKEND:-native}" '.profiles.agent.backend = $backend' "$here/policy.json" >/etc/runcage/policy.json
    ;;
start)
    runcage serve --listen 127.0.0.1:$port --domain sandbox.test --socket /run/serve.sock --pool 0 "${@:2}" </dev/null >>$log 2>&1 &
    echo $! >$pid_file
    until curl -s -o /dev/null http://127.0.0.1:$port/healthz; do
        is_alive $! || { cat $log >&2 && exit 1; }
        sleep 0.02
    done
    ;;
stop)
    launcher=$(<$pid_file)
    api=$(pgrep -P "$launcher" -x runcage-api)
    kill "-${2:-TERM}" "$launcher"
    while is_alive "$launcher" || is_alive "$api"; do sleep 0.02; done
    ;;
pid) cat $pid_file ;;
*) echo "There is no verb $1." >&2 && exit 2 ;;
esac
