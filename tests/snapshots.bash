# For tests of snapshots. Load it after sandbox.bash.

snapshot_records() { find /var/lib/runcage/images/v1/records -name '*.json' -exec cat {} + 2>/dev/null | jq -c 'select(.kind == "snapshot")'; }
snapshot_names() { snapshot_records | jq -r .name | sort | xargs; }

# snapshot_tree NAME: the directory of its highest layer.
snapshot_tree() {
    snapshot_records | jq -r --arg name "$1" 'select(.name == $name) | "/var/lib/runcage/images/v1/layers/\(.layers[-1])/tree"'
}

teardown() {
    teardown_sandboxes
    snapshot_names | xargs -rn 1 runcage image remove
}
