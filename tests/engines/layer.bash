# What Docker and podman must find in a container's layer under the default profile. The caller defines `engine`
# and `run_under` as for volumes.bash.
# shellcheck disable=SC2016

# harness RUNTIME: does what a harness does, and prints all that it finds.
harness() {
    local version place image
    run_under "$1" --detach --name box --network none --workdir /workspace localhost/app sleep 50 >/dev/null
    for version in 1 2; do
        echo "echo v$version" >"$BATS_TEST_TMPDIR/script"
        for place in /eval.sh /bin/eval.sh; do
            engine cp "$BATS_TEST_TMPDIR/script" box:$place
            engine exec box sh $place
        done
    done
    engine exec box sh -c 'echo edited >file && echo new >~/new && rm old'
    engine cp box:/app/file - | tar -xO
    engine diff box | sort
    engine restart -t 0 box >/dev/null
    engine exec box cat file
    engine commit box localhost/committed >/dev/null 2>&1
    engine rm --force box >/dev/null
    for image in committed app; do
        run_under "$1" --rm --network none localhost/$image sh -c 'cat /workspace/file; ls -A /app /root; readlink /workspace'
    done
    engine rmi localhost/committed >/dev/null
}

# assert_layer_is_as_under_runc RUNTIME...
assert_layer_is_as_under_runc() {
    local image=$BATS_TEST_TMPDIR/image control runtime
    make_rootfs "$image"
    mkdir "$image/app"
    mkdir -m 1777 "$image/tmp"
    echo image | tee "$image/app/file" >"$image/app/old"
    ln -s app "$image/workspace"
    tar -C "$image" -c . | engine import --change 'STOPSIGNAL 9' - localhost/app >/dev/null 2>&1
    control=$(harness runc)
    assert_contains "$(xargs <<<"$control")" "v1 v1 v2 v2 edited"
    for runtime; do assert_equal "$(harness "$runtime")" "$control"; done
}
