#!/usr/bin/env bash
# Links the runtimes that runcage is compared with into build/peers: crun 1.27 and runc 1.4.1 from
# conda-forge where micromamba is installed, and the system's own otherwise.
set -euo pipefail

peers=$(dirname "$(realpath "$0")")/../build/peers
mkdir -p "$peers"
if command -v micromamba >/dev/null && [[ ! -e $peers/conda/bin/runc ]]; then
    echo "Installing crun 1.27 and runc 1.4.1 into build/peers with micromamba."
    micromamba create --yes --quiet --prefix "$(realpath "$peers")/conda" --channel conda-forge crun=1.27 runc=1.4.1 >/dev/null
fi
for name in crun runc; do
    ln -sf "$(PATH=$(realpath "$peers")/conda/bin:$PATH:/usr/sbin command -v $name)" "$peers/$name"
done
