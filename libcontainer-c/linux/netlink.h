/* libmnl, which builds and reads netlink messages. Most verbs need none, so it is loaded on first use. */
#pragma once

#include "libcontainer-c/linux/lazy_library.h"

#include <libmnl/libmnl.h>

/* clang-format off */
#define FUNCTIONS(X)                                                                                      \
    X(mnl_attr_get_payload) X(mnl_attr_get_payload_len) X(mnl_attr_get_type) X(mnl_attr_nest_end)         \
    X(mnl_attr_nest_start) X(mnl_attr_next) X(mnl_attr_ok) X(mnl_attr_put) X(mnl_attr_put_strz)           \
    X(mnl_attr_put_u32) X(mnl_cb_run) X(mnl_nlmsg_get_payload) X(mnl_nlmsg_get_payload_offset)            \
    X(mnl_nlmsg_put_extra_header) X(mnl_nlmsg_put_header)
/* clang-format on */

LAZY_LIBRARY(libmnl, "libmnl.so.0")
