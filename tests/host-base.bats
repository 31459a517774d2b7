#!/usr/bin/env bats
# What once shows of the host: /usr, the public part of /etc, and --mount.
# shellcheck disable=SC2016,SC2154

load helpers
load service/service

# A test puts files here, and into the test host's own /etc.
LOCAL=/usr/local/etc

setup() {
    setup_bundle
    mount -t tmpfs -o mode=755 local $LOCAL
    mkdir -p /etc/fonts
}

teardown() {
    stop_server
    teardown_bundle
    umount -R $LOCAL
    rm -rf /etc/fonts/made-up* /etc/made-up.conf /etc/java-made-up
}

once() { runcage once "$@" </dev/null; }
copies() { find /run/runcage-bases -mindepth 1 -maxdepth 1 -type d | wc -l; }

# readable PATHS: prints those that can be read inside.
readable() { once -- sh -c "for path in $1; do cat \$path >/dev/null 2>&1 && echo \$path; done; :" | xargs; }

# secret_at PATH [MORE-OF-THE-PROFILE]
secret_at() { policy "{\"default\": {${2:-}}, \"other\": {\"secrets\": {\"TOKEN\": {\"file\": \"$1\", \"as\": \"env\"}}}}"; }

@test "programs find the host's names, zone and release" {
    look='import mimetypes, os, socket, time
print(socket.getservbyname("https"), socket.getprotobyname("tcp"), mimetypes.guess_type("a.xlsx"), time.tzname,
      os.readlink("/etc/localtime"), open("/etc/os-release").read())'
    mv /etc/localtime "$WORK/localtime"
    ln -s /usr/share/zoneinfo/Asia/Tokyo /etc/localtime
    outside=$(/usr/bin/python3 -c "$look")
    run once -- /usr/bin/python3 -c "$look"
    mv "$WORK/localtime" /etc/localtime
    assert_contains "$outside" "spreadsheetml.sheet', None) ('JST', 'JST')"
    assert_equal "$output" "$outside"
}

@test "nothing of the host's identity is there, nor a file of /etc that is not known to be public" {
    echo password=made-up >/etc/made-up.conf
    printf '%s\n' public 'url = https://me:made-up@host.test/' DB_PASSWORD=made-up >/etc/fonts/made-up-public
    (umask 077 && echo private >/etc/fonts/made-up-private && mkdir /etc/java-made-up)
    echo shut >/etc/java-made-up/file
    openssl genpkey -algorithm ed25519 >/etc/fonts/made-up-key
    assert_equal "$(readable '/etc/made-up.conf /etc/fonts/made-up* /etc/java-made-up/file /etc/machine-id /etc/shadow /etc/fstab /etc/resolv.conf')" \
        /etc/fonts/made-up-public
    assert_equal "$(once -- cat /etc/fonts/made-up-public)" public
    assert_equal "$(once -- sh -c 'cat /etc/hostname; hostname; cut -d: -f1 /etc/passwd' | xargs)" "runcage runcage root daemon bin nobody"
}

@test "a package's file is there until it is edited" {
    file=/etc/debconf.conf
    grep -q " $file $(md5sum <$file | cut -c-32)" /var/lib/dpkg/status || skip "$file is not as its package has it"
    assert_equal "$(once -- cat $file)" "$(cat $file)"
    cp $file "$WORK/kept"
    echo '# made-up-password' >>$file
    touch /etc/made-up.conf
    run readable $file
    cp "$WORK/kept" $file
    assert_equal "$output" ""
}

@test "a change on the host shows in the next run, and not in one that is running" {
    echo one >/etc/fonts/made-up
    mkfifo go
    runcage once -- sh -c 'echo ready; read -r _; cat /etc/fonts/made-up' <>go >first 3>&- &
    eventually test -s first
    echo two >/etc/fonts/made-up
    assert_equal "$(once -- cat /etc/fonts/made-up) $(copies)" "two 2"
    echo >go
    wait $!
    assert_equal "$(tail -n 1 first)" one
    chmod 600 /etc/fonts/made-up
    assert_equal "$(readable /etc/fonts/made-up) $(copies)" " 1"
}

@test "a secret's file is hidden under each of its names, and the rest of its folder is not" {
    echo made-up-token | tee $LOCAL/token >/etc/fonts/made-up-token
    echo public >$LOCAL/public
    touch $LOCAL/bound && mount --bind $LOCAL/token $LOCAL/bound
    ln -s $LOCAL/token "$WORK/link"
    assert_equal "$(readable "$LOCAL/* /etc/fonts/made-up*")" "$LOCAL/bound $LOCAL/public $LOCAL/token /etc/fonts/made-up-token"
    secret_at "$WORK/link"
    assert_equal "$(readable "$LOCAL/* $LOCAL/token")" "$LOCAL/public"
    secret_at /etc/fonts/made-up-token
    assert_equal "$(readable "/etc/fonts/made-up*")" ""
}

@test "hiding a secret does not open its folder, whatever groups the caller has" {
    mkdir -m 750 $LOCAL/group
    echo made-up | tee $LOCAL/group/{token,other}
    secret_at $LOCAL/group/token
    for group in 0 4; do
        chgrp $group $LOCAL/group
        run -1 setpriv --groups $group runcage once -- cat $LOCAL/group/other </dev/null
        assert_contains "$output" "Permission denied"
    done
}

# bats test_tags=native,bulk
@test "so is a hard link to it" {
    echo made-up-token >$LOCAL/token
    ln $LOCAL/token $LOCAL/link
    secret_at $LOCAL/token
    assert_equal "$(readable "$LOCAL/link $LOCAL/token")" ""
}

@test "a secret that is replaced, or first written, while a sandbox waits stays hidden" {
    secret_at $LOCAL/token
    serve
    for _ in first replaced; do
        eventually pool_has 1
        echo made-up-token >$LOCAL/new && mv $LOCAL/new $LOCAL/token
        execute_warm "cat $LOCAL/token"
        assert_contains "$(body .stderr)" "No such file"
    done
}

@test "under an overlay root /usr can be written, the host's is not, and what others cannot read stays shut" {
    echo made-up-token >$LOCAL/token
    echo old >$LOCAL/public
    (umask 077 && echo private >$LOCAL/private && mkdir $LOCAL/shut) && echo private >$LOCAL/shut/file
    secret_at $LOCAL/token '"root": "overlay"'
    run -0 once -- sh -ec "touch /usr/local/new /usr/bin/new /etc/new; cd $LOCAL; echo new >>public; touch made; cat public
        exec 2>/dev/null; set +e; chmod 777 private shut; chown 7 private; mv private moved; ln private linked; cat token private moved linked shut/file; :"
    assert_equal "${lines[*]}" "old new"
    assert_equal "$(cat $LOCAL/public) $(find $LOCAL/made /usr/local/new 2>/dev/null)" "old "
}

@test "an overlay root starts where the host's /usr is itself an overlay, as in a container" {
    mkdir $LOCAL/{lower,empty,merged}
    echo old >$LOCAL/lower/public
    mount -t overlay -o "lowerdir=$LOCAL/lower:$LOCAL/empty" overlay $LOCAL/merged
    echo made-up-token >$LOCAL/token
    secret_at $LOCAL/token '"root": "overlay"'
    run -1 once -- sh -c "cat $LOCAL/merged/public; touch /usr/local/new && touch $LOCAL/merged/new"
    assert_equal "${lines[0]}" old
    assert_contains "${lines[1]}" "merged/new': Read-only file system"
}

@test "--mount shows a virtual environment at its own path, read-only and with no copy" {
    /usr/bin/python3 -m venv --without-pip "$WORK/venv"
    echo 'answer = 42' >"$(echo "$WORK"/venv/lib/*/site-packages)/made_up.py"
    (umask 077 && echo private >"$WORK/venv/private")
    echo TOKEN=made-up >"$WORK/venv/.env"
    cd "$WORK"
    run -0 --separate-stderr once --mount venv --limit scratch=1MiB -- "$WORK/venv/bin/python" -c 'import made_up, sys; print(made_up.answer, sys.prefix)'
    assert_equal "$output" "42 $WORK/venv"
    run ! once --mount venv -- sh -c "cat $WORK/venv/.env $WORK/venv/private; chmod 644 $WORK/venv/private; touch $WORK/venv/new"
    assert_contains "$output" "private: Permission denied"
    assert_lacks "$output" TOKEN=
    [[ ! -e venv/new && $(stat -c %a venv/private) == 600 ]]
}

@test "a --mount that could not work, or holds a secret, is refused with the cause" {
    mkdir -p shut keys/.ssh granted && chmod 700 shut && echo made-up-token >granted/token
    secret_at "$PWD/granted/token"
    for case in "nosuch|nosuch: no such file" "|the path is empty" "shut|other users may not read it" "/tmp|would cover the sandbox's own /tmp" \
        "/|would cover" "keys|credential store" "granted|runcage's own" "/proc|the host's"; do
        run -1 once --mount "${case%|*}" -- echo ran
        assert_contains "$output" "${case#*|}"
    done
}
