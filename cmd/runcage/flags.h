/* Flags, parsed from a table as runc parses them: -x, --x, --x=value, --x value and --switch=false. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

struct flag {
    const char *name;
    const char *alias;       /* may be NULL */
    const char *placeholder; /* NULL for a switch */
    const char *help;        /* NULL hides the flag from --help */

    /* Where the value goes in the caller's struct: a bool for a switch, a string_list for a flag that
     * repeats, and otherwise a const char *. */
    size_t offset;

    enum flag_kind { FLAG_PLAIN, FLAG_REPEATS, FLAG_MAYBE } kind;
};

/* Where flags end, if no "--" ends them before: nowhere, at the first operand, or at the second. */
enum flag_order { FLAGS_ANYWHERE, FLAGS_FIRST, FLAGS_AROUND_FIRST };

/* `flags` ends with an empty row. Sets `*wants_help` on --help or -h. */
MUST_CHECK bool flags_parse(struct arena *arena, const struct flag *flags, enum flag_order order,
                            string_list words, void *values, string_list *operands, bool *wants_help,
                            struct error *err);

const struct flag *flag_find(const struct flag *flags, const char *name);
void flags_print(const struct flag *flags);

#define FLAG(type, name, alias, placeholder, help, member)                 \
    {                                                                      \
        name, alias, placeholder, help, offsetof(type, member), FLAG_PLAIN \
    }
#define REPEATED_FLAG(type, name, alias, placeholder, help, member)          \
    {                                                                        \
        name, alias, placeholder, help, offsetof(type, member), FLAG_REPEATS \
    }

/* A switch that fills a struct maybe, so that "=false" differs from silence. */
#define MAYBE_SWITCH(type, name, help, member)                     \
    {                                                              \
        name, NULL, NULL, help, offsetof(type, member), FLAG_MAYBE \
    }
