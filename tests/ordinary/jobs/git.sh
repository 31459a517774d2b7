#!/bin/sh
# Clones a repository that is an input, then branches, merges, stashes, packs and checks it.
set -eu

export GIT_AUTHOR_NAME=a GIT_AUTHOR_EMAIL=a@example.test GIT_AUTHOR_DATE='2020-01-01 00:00 +0000'
export GIT_COMMITTER_NAME=a GIT_COMMITTER_EMAIL=a@example.test GIT_COMMITTER_DATE='2020-01-01 00:00 +0000'
git -C "$INPUTS/project" --no-optional-locks status --short
git clone --quiet "$INPUTS/project" clone
cd clone
git switch --quiet --create topic
echo more >>text
git mv run renamed
git commit --quiet --all --message 'Change two files'
git switch --quiet -
git merge --quiet --no-ff --no-edit topic
echo pending >>text
git stash --quiet
git gc --quiet
git fsck --strict
git stash pop --quiet
git log --format='%H %s'
git ls-files --stage
git diff
