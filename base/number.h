/* The one parser of numbers and units: the whole string, in range, or nothing. */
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

/* The shortest exact spelling, which quantity_parse reads back. */
struct quantity_text quantity_format(uint64_t value, enum unit unit);

/* For a JSON number with an exponent or with only zeros after its point: the same without. False for any
 * other, and for one that is negative or too long. */
MUST_CHECK bool number_spell_plainly(const char *text, struct quantity_text *plain);

/* What to tell someone whose quantity did not parse. */
const char *quantity_example(enum unit unit);

/* A set of CPUs or memory nodes, as the kernel's calls take it. */
struct bit_set {
    unsigned long words[8192 / (8 * sizeof(unsigned long))];
};

/* "0-3,7"; an empty text is the empty set. */
MUST_CHECK bool bit_set_parse(const char *text, struct bit_set *set);
bool bit_set_has(const struct bit_set *set, size_t bit);
void bit_set_add(struct bit_set *set, size_t bit);
