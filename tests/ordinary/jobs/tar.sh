#!/bin/sh
# Packs an input, and unpacks it with other owners. Links, modes and times survive both.
set -eu

tar --create --file project.tar.gz --gzip --sort=name --format=posix --owner=1234 --group=5678 --exclude=.git \
    --directory "$INPUTS" project
tar --extract --file project.tar.gz
tar --compare --file project.tar.gz
find project -printf '%p %y %m %U:%G %T@ %l\n' | sort
echo changed >project/read-only
cat project/link project/read-only
