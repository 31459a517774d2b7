/* The flags that `once` and `sandbox create` share. */
#pragma once

#include "cmd/runcage/verb.h"

/* A verb with more flags has this as the first member of its own struct. */
struct once_flags {
    struct once_options once;
    string_list artifacts, rootfs, image; /* as lists, because a plain flag that is empty counts as absent */
    string_list workspace;
    string_list publish;
    bool json;
};

#define ONCE_FLAG(name, placeholder, help, member) \
    REPEATED_FLAG(struct once_flags, name, NULL, placeholder, help, member)

#define SHARED_ONCE_FLAGS                                                                                   \
    ONCE_FLAG("input", "PATH", "a file or directory to show, read-only, under /input", once.inputs),        \
        ONCE_FLAG("mount", "PATH", "a file or directory to show, read-only, at its own path, with no copy", \
                  once.mounts),                                                                             \
        ONCE_FLAG("workspace", "DIR", "a directory to show at /workspace; writes do not reach it",          \
                  workspace),                                                                               \
        ONCE_FLAG("artifacts", "DIR", "where to put the files that are left in /output", artifacts),        \
        ONCE_FLAG("env", "NAME=VALUE", "set a variable", once.env),                                         \
        ONCE_FLAG("limit", "KEY=VALUE", "raise or lower one of the profile's limits: memory=1GiB",          \
                  once.limits),                                                                             \
        ONCE_FLAG("allow", "HOST:PORT", "let the sandbox connect there: pypi.org:443", once.allow),         \
        ONCE_FLAG("publish", "[HOSTPORT:]PORT", "forward a port of the host's loopback to this one",        \
                  publish),                                                                                 \
        ONCE_FLAG("rootfs", "DIR", "the base (default: the host's /usr and the public part of its /etc)",   \
                  rootfs),                                                                                  \
        ONCE_FLAG("image", "REF", "the base: a stored image or snapshot, or an image to pull", image),      \
        FLAG(struct once_flags, "no-sudo", NULL, NULL, "switch the profile's sudo off", once.no_sudo),      \
        FLAG(struct once_flags, "principal", NULL, "NAME", "who asked, for the receipt", once.principal)

/* This also pulls the image, if the store lacks it. */
MUST_CHECK bool once_flags_read(const struct once_flags *flags, struct once_options *once, struct error *err);
