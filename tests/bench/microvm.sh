#!/usr/bin/env bash
# The microVM back end beside a bare boot of the same kernel on the same emulated machine, and a claim from the pool.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    make --no-print-directory -s -C "$here/../.." microvm
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-17}" "$here/microvm.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"

make_bundle
mkdir /etc/runcage
echo '{"version": 1, "profiles": {"default": {"backend": "microvm", "microvm": {"accel": "tcg"}}}}' >/etc/runcage/policy.json

# The bare guest has no device, loads no module, and stops as soon as it has an init.
mkdir -p bare/bin
cp /bin/busybox bare/bin/reboot
(cd bare && find . | cpio --quiet -o -H newc) >bare.cpio
"$BUILD/runcage" create c </dev/null &>/dev/null
mapfile -d '' words <"/proc/$(pgrep qemu-system)/cmdline"
"$BUILD/runcage" delete --force c
bare=("${words[0]}" -nodefaults -no-user-config -no-reboot -display none -serial null -kernel "$BUILD/libexec/runcage/microvm-kernel" -initrd bare.cpio)
for i in "${!words[@]}"; do
    case ${words[i]} in
    -machine | -accel | -cpu | -smp | -object) bare+=("${words[@]:i:2}") ;;
    -append) bare+=(-append "${words[i + 1]} rdinit=/bin/reboot -- -f") ;;
    esac
done

printf '\n%s, emulated; %s alternating rounds; median in ms\n' "$("${words[0]}" --version | head -n 1)" "$ROUNDS"
medians=$("$BUILD/tools/rounds" "$ROUNDS" -- runcage "$BUILD/runcage" run c -- bare "${bare[@]}")

socket=/run/bench.sock
"$BUILD/runcage" serve --socket $socket --pool 1 --base "default=$PWD/rootfs" &
trap 'kill $!' EXIT
ask() { curl -sf --unix-socket $socket "http://localhost$1" "${@:2}"; }
claims=$(for ((round = 0; round < ROUNDS; round++)); do
    until [[ $(ask /metrics) == *'{base="default"} 1'* ]]; do sleep 0.1; done
    ask /v1/executions -d '{"command": ["/bin/true"]}' -o answer -w '%{time_total}\n'
    [[ $(jq .exitCode answer) == 0 ]] || exit
done)

awk -v claim="$(sort -n <<<"$claims" | sed -n "$((ROUNDS / 2 + 1))p")" '
    function row(title, ms, most) {
        printf "%s  %.0f  bare boot %.0f  ratio %.2f  (target %.2f: %s)\n", title, ms, median["bare"], ms / median["bare"],
            most, ms / median["bare"] <= most ? "met" : "MISSED"
    }
    {median[$1] = $2}
    END {row("run on a microVM", median["runcage"], 1.25); row("a warm claim    ", claim * 1000, 0.2)}' <<<"$medians"
