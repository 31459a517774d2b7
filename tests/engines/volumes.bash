# What Docker's and podman's volumes must do alike. The caller defines `engine ARGUMENT...`, the engine's
# command, and `run_under RUNTIME ARGUMENT...`, its `run` with that runtime. IMAGE names the image.
# shellcheck disable=SC2016

# Prints which of the folders under /v can be written, and what is in each one's .env.
TRY_VOLUMES='cd /v; for name in *; do
    touch $name/new 2>/dev/null && how=rw || how=ro; echo "$name:$how:$(cat $name/.env)"; done 2>/dev/null | xargs'

assert_volumes_go_by_whose_they_are() {
    local host=$BATS_TEST_TMPDIR/host lookalike others options
    lookalike=$(printf 'a%.0s' {1..64})
    mkdir "$host"
    engine volume create --opt type=none --opt o=bind --opt "device=$host" backed
    run_under runc --network none --name lender -v /v/lent -v /other -v named:/named -v "$lookalike:/lookalike" -v backed:/backed "$IMAGE" \
        sh -c 'for folder in /v/lent /other /named /lookalike /backed; do echo A=1 >$folder/.env; done'
    others=$(engine inspect --format '{{range .Mounts}}{{if eq .Destination "/other"}}{{.Name}}{{end}}{{end}}' lender)

    options=(--rm --network none -v /v/anonymous -v "$others:/v/another" -v backed:/v/backed -v "$host:/v/host"
        --mount "type=volume,dst=/v/long" -v "$lookalike:/v/lookalike" -v named:/v/named "$IMAGE" sh -c "$TRY_VOLUMES")
    assert_equal "$(run_under runc "${options[@]}")" \
        "anonymous:rw: another:rw:A=1 backed:rw:A=1 host:rw:A=1 long:rw: lookalike:rw:A=1 named:rw:A=1"
    assert_equal "$(run_under runcage "${options[@]}")" \
        "anonymous:rw: another:ro: backed:ro: host:ro: long:rw: lookalike:ro: named:ro:"
    assert_equal "$(run_under runcage-agent "${options[@]}")" \
        "anonymous:rw: another:rw: backed:ro: host:ro: long:rw: lookalike:rw: named:rw:"

    options=(--rm --network none --volumes-from lender "$IMAGE" sh -c "$TRY_VOLUMES")
    assert_equal "$(run_under runcage "${options[@]}") $(run_under runcage-agent "${options[@]}")" "lent:ro: lent:rw:"

    assert_equal "$(run_under runcage-agent --rm --network none -v named:/named "$IMAGE" cat /named/.env 2>&1)" \
        "runcage: warning: masked path /named/.env: a masked name (mounts.mask; to allow it: mounts.allow)"

    # No way of writing a masked file may seem to work, and the real one stays as it was.
    run_under runcage-agent --rm --network none -v named:/named "$IMAGE" sh -c 'cd /named; echo B=2 >other
        ! (echo B=2 >.env) && ! (echo B=2 >>.env) && ! mv other .env && ! rm .env'
    assert_equal "$(run_under runc --rm --network none -v named:/named "$IMAGE" cat /named/.env /named/other | xargs)" "A=1 B=2"

    # What a container left in its own volume is neither masked nor a reason to refuse it when it starts again.
    run_under runcage --network none --name again -v /own "$IMAGE" \
        sh -c 'mkdir -p /own/.ssh && echo A=1 >>/own/.env && cat /own/.env'
    assert_equal "$(engine start --attach again | xargs)" "A=1 A=1"

    # A credential store that it left in a named volume is masked at its next start.
    run_under runcage-agent --network none --name homely -v home:/root "$IMAGE" \
        sh -c 'cat /root/.ssh/key 2>/dev/null; test -d /root/.ssh || { mkdir /root/.ssh && echo made-up >/root/.ssh/key; }'
    assert_equal "$(engine start --attach homely 2>&1)" \
        "runcage: warning: masked path /root/.ssh: a credential store (mounts.mask; to allow it: mounts.allow)"
}

assert_image_can_be_mounted() {
    local runtime
    for runtime in runc runcage runcage-agent; do
        assert_equal "$(run_under $runtime --rm --network none --mount "type=image,src=$IMAGE,dst=/image" "$IMAGE" \
            sh -c 'grep -c ^root /image/etc/passwd; touch /image/new 2>/dev/null || echo read-only' | xargs)" "1 read-only"
    done
}
