#!/usr/bin/env bash
# Fetches the programs that tests run beside runcage into build/peers, once. Nothing is installed on the machine.
#   runtimes     crun 1.27 and runc 1.4.1 from conda-forge, or without micromamba the system's own (the default)
#   engines      containerd 2 and Docker 28 or later from Debian sid, etcd from the distribution, and podman 5.8 from
#                conda-forge; without micromamba, the system's podman stands in
#   kubernetes   1.34 from conda-forge; without micromamba, nothing
#   runsc        the newest that the distribution has, which for Debian 12 is in its backports
#   registry     the distribution's docker-registry
#   sudo         the distribution's sudo, unpacked
#   debian       a minimal Debian 13 root, made with debootstrap
#   debian-tools a copy of that root, with what it takes to build runcage and run each back end
#   jq           1.8 from conda-forge, which starts in a fifth of the time of Debian 12's; without micromamba, nothing
#   eslint       from npm, as tests/eslint/package-lock.json pins it
#   mcp          the official MCP SDK from npm, as tests/service/package-lock.json pins it
#   e2b          E2B's SDKs and a framework from npm, as tests/e2b/package-lock.json pins them, and Node 22 from
#                conda-forge; without micromamba, the system's Node stands in
#   earlier      runcage itself, built from the last release's commit, or from the one in AGAINST
#   arm64        the libraries that a cross build links with
set -euo pipefail

project=$(realpath "$(dirname "$0")/..")
peers=$project/build/peers
mkdir -p "$peers"

# from_conda FOLDER PROGRAM PACKAGE...
from_conda() {
    command -v micromamba >/dev/null && [[ ! -e $peers/$1/bin/$2 ]] || return 0
    echo "# fetching ${*:3} into build/peers with micromamba"
    micromamba create --yes --quiet --prefix "$peers/$1" --channel conda-forge "${@:3}" >/dev/null
}

codename() { sed -n 's/^VERSION_CODENAME=//p' /etc/os-release; }

# shellcheck disable=SC2016 # apt fills it in
mirror() { apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $(codename)" | sed -n 1p; }

# from_apt FOLDER ARCHITECTURE APT-ARGUMENT...: with package lists of its own, so it needs no root and
# the machine learns of no other architecture. SUITE names another suite of the same mirror.
from_apt() {
    local folder=$peers/$1 work=$peers/$1.partial package apt
    [[ $(cat "$folder/.request" 2>/dev/null) != "$*" ]] || return 0
    echo "# fetching $1 into build/peers with apt"
    rm -rf "$folder" "$work"
    mkdir -p "$work"/{lists,archives}/partial
    : >"$work/status"
    apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o "Dir::State=$work" -o "Dir::Cache=$work"
        -o "Dir::State::status=$work/status" -o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3)
    if [[ -n ${SUITE:-} ]]; then
        echo "deb $(mirror) $SUITE main" >"$work/sources.list"
        apt+=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null)
    fi
    # An unrelated source may fail; if one that matters does, so does the download.
    "${apt[@]}" update 2>"$work/update.log" || true
    (cd "$work/archives" && "${apt[@]}" "${@:3}" >/dev/null) || { cat "$work/update.log" >&2 && return 1; }
    for package in "$work"/archives/*.deb; do dpkg -x "$package" "$work/root"; done
    echo "$*" >"$work/root/.request"
    mv "$work/root" "$folder"
    rm -rf "$work"
}

fetch_runtimes() {
    local name
    from_conda conda runc crun=1.27 runc=1.4.1
    for name in crun runc; do
        ln -sf "$(PATH=$peers/conda/bin:$PATH:/usr/sbin command -v $name)" "$peers/$name"
    done
}

fetch_engines() {
    SUITE=sid from_apt engines "$(dpkg --print-architecture)" download containerd docker.io docker-cli tini-static
    from_apt etcd "$(dpkg --print-architecture)" download etcd-server
    from_conda podman podman podman=5.8.2
}

fetch_registry() { from_apt registry "$(dpkg --print-architecture)" download docker-registry; }

# The setuid bit is not to be left on a program of the host's. The tests give it back in their images.
fetch_sudo() {
    from_apt sudo "$(dpkg --print-architecture)" download sudo
    chmod u-s "$peers/sudo/usr/bin/sudo"
}

fetch_runsc() {
    local suite=
    [[ $(codename) != bookworm ]] || suite=bookworm-backports
    SUITE=$suite from_apt runsc "$(dpkg --print-architecture)" download runsc
}

# as_root COMMAND...: what it mounts goes with it.
as_root() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" unshare --mount --pid --fork --mount-proc "$@"
}

fetch_debian() {
    local work=$peers/debian.partial
    [[ ! -d $peers/debian ]] || return 0
    echo "# fetching Debian 13 into build/peers with debootstrap"
    as_root rm -rf "$work"
    as_root debootstrap --variant=minbase --include=passwd trixie "$work" "$(mirror)" >"$work.log" || { tail "$work.log" >&2 && return 1; }
    as_root chroot "$work" apt-get clean
    mv "$work" "$peers/debian"
    rm "$work.log"
}

# The root's own copy of packages.sh installs them, which shows that its lists are right for that release.
fetch_debian-tools() {
    local folder=$peers/debian-tools work=$peers/debian-tools.partial groups=(build deb demo microvm) request
    request=$("$project/contrib/packages.sh" list "${groups[@]}")
    [[ $(cat "$folder/.request" 2>/dev/null) != "$request" ]] || return 0
    "$project/tests/peers.sh" debian
    echo "# installing build tools in a copy of Debian 13, in build/peers"
    as_root rm -rf "$folder" "$work"
    as_root cp -a "$peers/debian" "$work"
    as_root cp "$project/contrib/packages.sh" "$work"
    # shellcheck disable=SC2016 # the shell inside expands them
    as_root chroot "$work" env -u TMPDIR LC_ALL=C DEBIAN_FRONTEND=noninteractive INITRD=No bash -ec '
        echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/no-sync
        /packages.sh install "$@"
        apt-get install -y -qq --no-install-recommends make runsc "linux-image-cloud-$(dpkg --print-architecture)"
        apt-get clean
        echo "$0" >/.request' "$request" "${groups[@]}" &>"$work.log" || { tail "$work.log" >&2 && return 1; }
    mv "$work" "$folder"
    rm "$work.log"
}

fetch_kubernetes() { from_conda kubernetes kubelet kubernetes-{server,node,client}=1.34.3; }

fetch_jq() { from_conda jq jq jq=1.8; }

# from_npm FOLDER TEST-DIRECTORY
from_npm() {
    ! cmp -s "$project/tests/$2/package-lock.json" "$peers/$1/node_modules/.request" || return 0
    echo "# fetching the packages of tests/$2 into build/peers with npm"
    mkdir -p "$peers/$1"
    cp "$project/tests/$2"/package{,-lock}.json "$peers/$1"
    (cd "$peers/$1" && npm ci --silent --ignore-scripts --no-audit --no-fund && cp package-lock.json node_modules/.request)
}

fetch_eslint() { from_npm eslint eslint; }

fetch_mcp() { from_npm mcp service; }

fetch_e2b() {
    from_conda node node nodejs=22.22.3
    PATH=$peers/node/bin:$PATH from_npm e2b e2b
}

fetch_earlier() {
    local commit=${AGAINST:-$(cat "$project/tests/upgrade/last-release")} folder
    folder=$peers/runcage-$commit
    [[ ! -e $folder/.built ]] || return 0
    echo "# building $commit in build/peers"
    # A shallow clone may lack the commit.
    git -C "$project" cat-file -e "$commit^{commit}" 2>/dev/null || git -C "$project" fetch --quiet --unshallow
    mkdir -p "$folder"
    git -C "$project" archive "$commit" | tar -xC "$folder"
    "$folder/contrib/packages.sh" install build
    make -s -C "$folder" -j"$(nproc)" >/dev/null
    # A name such as HEAD may mean another commit next time.
    [[ $(git -C "$project" rev-parse "$commit") != "$commit"* ]] || touch "$folder/.built"
}

fetch_arm64() {
    local libraries link
    mapfile -t libraries < <("$project/contrib/packages.sh" list build test | grep -- '-dev$')
    from_apt arm64 arm64 install --yes --download-only --no-install-recommends "${libraries[@]}"
    # An absolute link would lead out of the folder.
    while read -r link; do
        ln -sfnr "$peers/arm64$(readlink "$link")" "$link"
    done < <(find "$peers/arm64" -lname '/*')
}

# Two suites that run side by side may want the same.
for kind in "${@:-runtimes}"; do
    {
        flock 9
        "fetch_$kind"
    } 9>"$peers/.$kind.lock"
done
