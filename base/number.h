/* The project's one parser of numbers and units. It accepts only a whole string whose value is in range. */
#pragma once

#include "base/compiler.h"

MUST_CHECK bool number_parse_u64(const char *text, uint64_t *value);
MUST_CHECK bool number_parse_i64(const char *text, int64_t *value);

enum unit {
    UNIT_COUNT,    /* 128 */
    UNIT_BYTES,    /* 4096, 512MiB, 512Mi, 512M, 512m, 1.5GiB: every suffix is a power of 1024 */
    UNIT_DURATION, /* 500ms, 60s, 5m, 8h, 7d, or bare seconds; the value is in milliseconds */
    UNIT_CPUS,     /* 2, 0.5, 500m; the value is in thousandths of a CPU */
};

/* A fraction is accepted only where it comes to a whole number of the smallest unit. */
MUST_CHECK bool quantity_parse(const char *text, enum unit unit, uint64_t *value);

struct quantity_text {
    char text[32];
};

/* Formats the value in the largest unit that is exact, so that quantity_parse reads back the same value. */
struct quantity_text quantity_format(uint64_t value, enum unit unit);

/* Rewrites a JSON number without its exponent or its zero fraction: 15e-1 becomes 1.5, and 2.0 becomes 2.
 * Returns false if the number has neither, is negative, or is too long. */
MUST_CHECK bool number_spell_plainly(const char *text, struct quantity_text *plain);

/* Describes the expected form, for the error message about a quantity that did not parse. */
const char *quantity_example(enum unit unit);

/* A set of CPUs or memory nodes, as the kernel's calls take it. */
struct bit_set {
    unsigned long words[8192 / (8 * sizeof(unsigned long))];
};

/* Parses a list such as "0-3,7". An empty string is the empty set. */
MUST_CHECK bool bit_set_parse(const char *text, struct bit_set *set);
bool bit_set_has(const struct bit_set *set, size_t bit);
void bit_set_add(struct bit_set *set, size_t bit);
