#!/bin/sh
# What agents run, with no flag or setting for the sandbox: `clients.sh HOST`. Each prints that it works.
set -eu

cd /tmp
curl -fsS "https://$1/" | sed 's/hello/curl works/'

/usr/bin/python3 -m pip install --quiet --disable-pip-version-check --root-user-action ignore --no-compile \
    --index-url "https://$1/simple" --target packages greeting
/usr/bin/python3 packages/greeting.py

node -e "fetch('https://$1/mirror', {method: 'POST', body: 'fetch works'}).then(r => r.text()).then(console.log)"

git clone --quiet "https://$1/git/project.git"
cat project/README
