# A bundle as containerd lays it out, whose root is an overlay with its upper directory on a real disk.
# shellcheck disable=SC2034 # variables are shared with the tests

# make_layered_bundle DIRECTORY ROOTFS [OVERLAY-OPTION]: ends in the bundle. LAYER is the upper directory.
make_layered_bundle() {
    local bundle=$1/io.containerd.runtime.v2.task/default/disk
    LAYER=$1/snapshot/fs
    mkdir -p "$bundle/rootfs" "$LAYER" "$1/snapshot/work"
    cp "$BUILD/tools/writer" "$2/bin/writer"
    mount -t overlay overlay -o "lowerdir=$2,upperdir=$LAYER,workdir=$1/snapshot/work,volatile${3:+,$3}" "$bundle/rootfs"
    cp "$PROJECT/tests/fixtures/config.json" "$bundle"
    cd "$bundle" || return
}
