#!/usr/bin/env bash
# `once --image` beside `podman run --rm` on the same Debian image, and beside `once` on a tiny one. It must be at
# least 10 times as fast as podman.
set -euo pipefail

here=$(dirname "$(realpath "$0")")
if ! "$here/../guard.sh" 2>/dev/null; then
    "$here/../peers.sh" debian runtimes
    exec "$here/../host.sh" env "ROUNDS=${ROUNDS:-20}" "$here/image.sh"
fi
# shellcheck source=tests/bench/bundle.bash
source "$here/bundle.bash"
# shellcheck source=tests/images.bash
source "$here/../images.bash"

runcage=$BUILD/runcage
podman=(/usr/bin/podman --cgroup-manager cgroupfs --events-backend file --runtime "$BUILD/peers/crun")

make_bundle
"$runcage" image import "$(debian_tar)" debian >/dev/null
"$runcage" image import "$(busybox_tar)" tiny >/dev/null
"${podman[@]}" import --quiet "$(debian_tar)" localhost/debian >/dev/null
echo "Linux $(uname -r), $(nproc) CPUs; $ROUNDS alternating rounds"
"$BUILD/tools/rounds" "$ROUNDS" -- once-debian "$runcage" once --image debian /bin/true \
    -- once-busybox "$runcage" once --image tiny /bin/true \
    -- podman-debian "${podman[@]}" run --rm --log-driver k8s-file --network none localhost/debian /bin/true |
    awk '{median[$1] = $2; printf "%s: %.2f ms (99th percentile %.2f)\n", $1, $2, $3}
        END {printf "once --image is %.1f times as fast (target: at least 10)\n", median["podman-debian"] / median["once-debian"]}'
