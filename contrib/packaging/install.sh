#!/usr/bin/env bash
# install.sh install | uninstall, for the Makefile, which sets the variables. One list serves both.
set -euo pipefail
umask 022

action=$1
top=$DESTDIR${PREFIX%/}
here=contrib/packaging

# entry PATH COMMAND...: the command gets a temporary name to make. Renaming that into place means
# that an engine which calls the runtime during an upgrade finds the old file or the new one.
entry() {
    local path=$top/$1
    if [[ $action == uninstall ]]; then
        rm -f "$path"
        return
    fi
    mkdir -p "${path%/*}"
    rm -f "$path.new"
    "${@:2}" "$path.new"
    mv -T "$path.new" "$path"
}

program() { install -m 755 "$1" "$2"; }
data() { install -m 644 "$1" "$2"; }
unit() { sed "s|^ExecStart=runcage|ExecStart=\"${PREFIX%/}/bin/runcage\"|" "$1" >"$2"; }
manual() { $here/manual.sh "$1" >"$2"; }

# Only folders that are runcage's alone, and only if nothing else was put there.
remove_own_folders() {
    local folder
    for folder in "$top"/{libexec,share,share/doc}/runcage; do
        [[ ! -d $folder ]] || find "$folder" -depth -type d -empty -delete
    done
}

[[ $PREFIX == /* ]] || { echo "PREFIX must be an absolute path." >&2 && exit 1; }

for name in $HELPERS; do entry "libexec/runcage/$name" program "$BUILD/libexec/runcage/$name"; done
entry libexec/runcage/make-microvm-image program contrib/make-microvm-image.sh
if [[ $action == uninstall ]]; then rm -f "$top"/libexec/runcage/microvm-{kernel,initrd}; fi
entry bin/runcage program "$BUILD/runcage"
for name in $PROFILES; do entry "bin/runcage-$name" ln -s runcage; done

for name in runcage-gc.{service,timer} runcage-serve.{service,socket}; do entry "lib/systemd/system/$name" unit "$here/$name"; done
entry share/bash-completion/completions/runcage data $here/completion.bash
for name in runcage.1 runcage-check.1 runcage-policy.5 runcage-audit.5; do entry "share/man/man${name##*.}/$name" manual "$name"; done
for name in README.md docs/openapi.json docs/*.md docs/guides/*.md docs/*.svg; do entry "share/doc/runcage/$name" data "$name"; done
for name in contrib/policy.example.json contrib/{podman,containerd,docker,crio,kubernetes}/*; do
    entry "share/runcage/${name#contrib/}" data "$name"
done

if [[ $action == uninstall ]]; then remove_own_folders; fi
