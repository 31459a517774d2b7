/* A seccomp filter as the specification describes one. runcage's own filters take the same form. */
#pragma once

#include "spec/schema.h"

enum filter_action {
    ACTION_KILL_THREAD,
    ACTION_KILL_PROCESS,
    ACTION_TRAP,
    ACTION_ERRNO,
    ACTION_TRACE,
    ACTION_ALLOW,
    ACTION_LOG,
    ACTION_NOTIFY,
};

enum comparison { COMPARE_NE, COMPARE_LT, COMPARE_LE, COMPARE_EQ, COMPARE_GE, COMPARE_GT, COMPARE_MASKED_EQ };

struct seccomp_argument {
    uint32_t index;
    uint64_t value, value_two; /* for COMPARE_MASKED_EQ: the mask, then the value */
    enum comparison op;
};

struct seccomp_rule {
    string_list names;
    enum filter_action action;
    struct maybe errno_ret;
    LIST(struct seccomp_argument) args;
};

struct seccomp_profile {
    enum filter_action default_action;
    struct maybe default_errno_ret;
    string_list architectures; /* the architectures to filter besides the native one */
    LIST(int) flags;           /* SECCOMP_FILTER_FLAG_ constants */
    LIST(struct seccomp_rule) rules;
    const char *listener_path, *listener_metadata;
};

/* Defined here because older kernel headers lack it. */
enum { FILTER_FLAG_WAIT_KILLABLE = 1 << 5 };

extern const struct schema seccomp_profile_schema;
extern const struct name action_names[], comparison_names[], filter_flag_names[];

bool seccomp_profile_notifies(const struct seccomp_profile *profile);
