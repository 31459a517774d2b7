#!/usr/bin/env bats
# Installs runcage as users do: from a fresh clone, and as a package built from the tarball.
# shellcheck disable=SC2016,SC2154

load ../helpers

SOURCES=/var/tmp/sources
VERSION=$(sed -n 's/^#define RUNCAGE_VERSION "\(.*\)"/\1/p' "$PROJECT/base/version.h")
PATH=/usr/local/bin:/usr/bin:/usr/sbin
unset MAKEFLAGS MAKELEVEL

# The subject here is the packaging, and with this its two builds are quicker.
export CFLAGS=-Og

# A repository of the working tree as it is now, committed or not.
setup_file() {
    mkdir -p $SOURCES/origin /var/tmp/usr/{upper,work}
    cd $SOURCES || return
    tar -C "$PROJECT" --exclude ./build --exclude ./.git -c . | tar -C origin --no-same-owner -x
    git -C origin init --quiet
    git -C origin add --all
    git -C origin -c user.name=test -c user.email=test@localhost commit --quiet --message Test
    COMMIT=$(git -C origin rev-parse HEAD)
    export COMMIT
    git clone --quiet "file://$SOURCES/origin" clone
    make -C clone -s -j"$(nproc)" >/dev/null
    [[ -x clone/build/runcage ]]
    # An overlay does not show the runsc that the test host has mounted.
    install -D /usr/bin/runsc /var/tmp/usr/upper/bin/runsc
    mount -t overlay -o lowerdir=/usr,upperdir=/var/tmp/usr/upper,workdir=/var/tmp/usr/work usr /usr
    mount -t tmpfs -o mode=755 local /usr/local
}

teardown() { rm -rf /etc/runcage /var/{lib,log}/runcage; }

in_clone() { make --no-print-directory -s -C $SOURCES/clone "$@"; }
verbs() { runcage --help | awk '/^   [a-z]/ {print $1}'; }
flags_of() { runcage help "$@" | grep -o '^   --[a-z-]*'; }

# Nothing that was built can be seen from in here.
without_sources() {
    unshare --mount bash -ec 'mount -t tmpfs gone "$0"; mount -t tmpfs gone "$1"; shift; exec env -i PATH=/usr/local/bin:/usr/bin "$@"' \
        $SOURCES "$PROJECT" "$@"
}

# Only the gateway, which is a program of its own, gives an allowed name such an address.
assert_gateway_works() {
    assert_contains "$(without_sources "$1" once --allow mock.example:80 -- getent hosts mock.example)" 198.18.
}

assert_does_its_job() {
    local prefix=$1 name
    assert_equal "$(without_sources sh -c 'command -v runcage')" "$prefix/bin/runcage"
    assert_equal "$(without_sources runcage --version | head -n 2)" "runcage version $VERSION"$'\n'"commit: $COMMIT"
    config '.process.env += ["API_KEY=made-up"]'
    script 'echo "[$API_KEY]"; touch /new 2>/dev/null && echo written; exit 42'
    for name in runcage:'[]' runcage-default:'[]' runcage-agent:'[] written' runcage-trusted:'[made-up] written'; do
        run -42 --separate-stderr without_sources "${name%:*}" run c
        assert_equal "${lines[*]}" "${name#*:}"
    done
    without_sources runcage audit verify
    assert_equal "$(cd "$prefix/libexec/runcage" && echo *)" "make-microvm-image $(cd "$BUILD/libexec/runcage" && echo runcage-*)"
    assert_gateway_works runcage
    run --separate-stderr without_sources runcage check --json
    assert_equal "$(jq -r '.properties[] | select(.name == "audit").result' <<<"$output")" held
    assert_equal "$(without_sources runcage-gvisor once -- uname -r)" 4.4.0
}

@test "make install from a fresh clone gives a runcage that works without it, and uninstall removes it" {
    in_clone install
    assert_does_its_job /usr/local
    assert_equal "$(git -C $SOURCES/clone status --porcelain)" ""
    in_clone uninstall
    assert_equal "$(find /usr/local ! -type d -o -name 'runcage*')" ""
}

@test "DESTDIR and PREFIX place everything, whatever the umask, and it can be installed over itself" {
    (umask 077 && in_clone install DESTDIR="$WORK/a stage" PREFIX=/opt/cage && in_clone install DESTDIR="$WORK/a stage" PREFIX=/opt/cage)
    assert_equal "$(find /usr/local -name 'runcage*')" ""
    cd "$WORK/a stage"
    assert_equal "$(find . ! -type d ! -path './opt/cage/*')" ""
    assert_equal "$(find . ! -type l \( ! -perm -004 -o -perm /6022 \))" ""
    assert_equal "$(find opt/cage/bin -type l -printf '%f>%l\n' | LC_ALL=C sort | xargs)" "$(echo runcage-{agent-gvisor,agent,default,gvisor,microvm,trusted}\>runcage)"
    assert_gateway_works opt/cage/bin/runcage
    grep -qx 'ExecStart="/opt/cage/bin/runcage" gc' opt/cage/lib/systemd/system/runcage-gc.service
    run -2 in_clone install DESTDIR="$WORK/" PREFIX=relative
    assert_contains "$output" "PREFIX must be an absolute path"
}

@test "the .deb, built from the tarball, installs a runcage that works, and purging it leaves the policy and the log" {
    # Inside another repository, whose commit is not runcage's.
    git init --quiet $SOURCES/other
    git -C $SOURCES/other -c user.name=test -c user.email=test@localhost commit --quiet --allow-empty --message Other
    tar -C $SOURCES/other -xf "$SOURCES/clone/$(in_clone dist)"
    make -C "$SOURCES/other/runcage-$VERSION" -s deb >/dev/null
    dpkg --install --no-triggers "$SOURCES/other/runcage-$VERSION/build/runcage_${VERSION}_$(dpkg --print-architecture).deb"
    assert_does_its_job /usr
    assert_equal "$(dpkg --verify runcage)" ""
    [[ -e /etc/systemd/system/timers.target.wants/runcage-gc.timer ]]

    install -D -m 644 /usr/share/runcage/policy.example.json /etc/runcage/policy.json
    runcage --profile build explain
    dpkg --purge --no-triggers runcage
    assert_equal "$(find /var/tmp/usr/upper /etc/systemd -name '*runcage*' ! -type c)" ""
    [[ -s /etc/runcage/policy.json && -s $AUDIT ]]
}

@test "the man pages format without a warning, and have every verb and flag" {
    in_clone install
    for page in /usr/local/share/man/*/*; do
        run -0 --separate-stderr env MANWIDTH=200 man --warnings --local-file "$page"
        assert_equal "$stderr" ""
    done
    page=$(MANWIDTH=200 man --local-file /usr/local/share/man/man1/runcage.1)
    for verb in $(verbs); do
        section=$(awk -v verb="$verb" '/^(   )?[^ ]/ {on = $1 == "runcage" && $2 == verb} on' <<<"$page")
        assert_contains "$section" "runcage $verb"
        for flag in $(flags_of "$verb"); do assert_contains "$section" " $flag"; done
    done
    assert_contains "$page" "runcage sandbox exec [OPTIONS] ID"
    assert_contains "$(man --local-file /usr/local/share/man/man5/runcage-policy.5)" limits.wallTime
    assert_contains "$(man --local-file /usr/local/share/man/man1/runcage-check.1)" socket-abstract
}

@test "bash completes verbs, flags, questions and containers" {
    offers() {
        bash -c 'source /usr/local/share/bash-completion/completions/runcage
            COMP_WORDS=(runcage "$@") COMP_CWORD=$#
            _runcage runcage "${COMP_WORDS[-1]}"
            echo "${COMPREPLY[*]}"' - "$@"
    }
    in_clone install
    assert_equal "$(offers '')" "$(verbs | xargs)"
    for verb in $(verbs); do assert_equal "$(offers "$verb" -)" "$(flags_of "$verb" | awk '{printf "%s ", $1}')--help"; done
    assert_equal "$(offers sandbox de) $(offers sandbox exec --det)" "destroy --detach"
    id=$(runcage sandbox create 3>&-)
    assert_equal "$(offers sandbox exec -i '') $(offers sandbox destroy other '')" "$id $id"
    runcage sandbox destroy "$id"
    assert_equal "$(offers --profile list pau) $(offers --debug audit ve) $(offers --pol)" "pause verify --policy"
    assert_equal "$(offers policy '')" "check schema"
    assert_equal "$(offers --profile '')" ""
    runcage --root "$WORK/state" create box </dev/null &>/dev/null 3>&-
    assert_equal "$(offers --root "$WORK/state" exec -u 0 '') $(offers --root = "$WORK/state" kill b) [$(offers kill '')]" "box box []"
    runcage --root "$WORK/state" delete --force box
}

@test "systemd accepts the timer and its service" {
    in_clone install
    run -0 systemd-analyze verify --man=no /usr/local/lib/systemd/system/runcage-gc.{timer,service}
    assert_lacks "$output" runcage
}
