/* Parses and formats numbers, quantities with units, and lists of CPUs. */
#include "base/number.h"

#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

struct suffix {
    const char *name;
    uint64_t factor;
};

/* clang-format off */
#define BINARY_SUFFIXES(letter, factor) \
    {letter "iB", factor}, {letter "i", factor}, {letter "B", factor}, {letter, factor}
/* clang-format on */

/* quantity_format takes the first suffix that fits, so larger factors come first, and the preferred spelling
 * precedes its synonyms. */
static const struct suffix count_suffixes[] = {{"", 1}, {0}};
static const struct suffix byte_suffixes[] = {
    BINARY_SUFFIXES("T", 1ULL << 40),
    BINARY_SUFFIXES("G", 1ULL << 30),
    BINARY_SUFFIXES("M", 1ULL << 20),
    BINARY_SUFFIXES("K", 1ULL << 10),
    {"B", 1},
    {"", 1},
    {0},
};
static const struct suffix duration_suffixes[] = {
    {"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"", 1000}, {"ms", 1}, {0},
};
static const struct suffix cpu_suffixes[] = {{"", 1000}, {"m", 1}, {0}};

static const struct {
    const struct suffix *suffixes;
    const char *example;
} units[] = {
    [UNIT_COUNT] = {count_suffixes, "a whole number such as 128"},
    [UNIT_BYTES] = {byte_suffixes, "a size such as \"512MiB\""},
    [UNIT_DURATION] = {duration_suffixes, "a duration such as \"500ms\", \"60s\", \"5m\" or \"8h\""},
    [UNIT_CPUS] = {cpu_suffixes, "a number of CPUs such as 2 or 0.5"},
};

/* Appends the leading digits of `*text` to `value`, and returns how many there were. Returns 0 on overflow
 * too. */
static size_t take_digits(const char **text, uint64_t *value)
{
    size_t count = 0;

    for (; **text >= '0' && **text <= '9'; (*text)++, count++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, **text - '0', value))
            return 0;
    return count;
}

bool number_parse_u64(const char *text, uint64_t *value)
{
    uint64_t parsed = 0;

    if (take_digits(&text, &parsed) == 0 || *text)
        return false;
    *value = parsed;
    return true;
}

bool number_parse_i64(const char *text, int64_t *value)
{
    const bool negative = *text == '-';
    uint64_t magnitude = 0;

    if (!number_parse_u64(text + negative, &magnitude) || magnitude > (uint64_t)INT64_MAX + negative)
        return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

static const struct suffix *find_suffix(const char *name, enum unit unit)
{
    /* Only sizes ignore case: 5M could be minutes or months. */
    for (const struct suffix *suffix = units[unit].suffixes; suffix->name; suffix++)
        if ((unit == UNIT_BYTES ? strcasecmp(name, suffix->name) : strcmp(name, suffix->name)) == 0)
            return suffix;
    return NULL;
}

bool quantity_parse(const char *text, enum unit unit, uint64_t *value)
{
    uint64_t digits = 0;
    size_t decimals = 0;

    if (take_digits(&text, &digits) == 0)
        return false;
    if (*text == '.') {
        text++;
        decimals = take_digits(&text, &digits);
        if (decimals == 0 || unit == UNIT_COUNT)
            return false;
    }
    if (text[0] == ' ' && text[1])
        text++;

    const struct suffix *suffix = find_suffix(text, unit);
    if (!suffix || __builtin_mul_overflow(digits, suffix->factor, &digits))
        return false;
    for (; decimals > 0; decimals--, digits /= 10)
        if (digits % 10 != 0)
            return false;
    *value = digits;
    return true;
}

struct quantity_text quantity_format(uint64_t value, enum unit unit)
{
    struct quantity_text out;
    const struct suffix *suffix = units[unit].suffixes;

    /* Times under two minutes are printed in seconds ("60s"), and zero is printed in the smallest unit. */
    const bool short_time = unit == UNIT_DURATION && value < 120000;
    while (suffix->factor > 1 &&
           (value == 0 || value % suffix->factor != 0 || (short_time && suffix->factor > 1000)))
        suffix++;
    text_format(out.text, sizeof out.text, "%" PRIu64 "%s", value / suffix->factor, suffix->name);
    return out;
}

bool number_spell_plainly(const char *text, struct quantity_text *plain)
{
    enum { MAX_PLACES = 19 };
    uint64_t digits = 0;
    uint64_t scale = 1;
    int64_t exponent = 0;
    size_t decimals = 0;

    if (take_digits(&text, &digits) == 0 ||
        (*text == '.' && (text++, decimals = take_digits(&text, &digits)) == 0))
        return false;

    const bool has_exponent = *text == 'e' || *text == 'E';
    if (has_exponent && (!number_parse_i64(text + 1 + (text[1] == '+'), &exponent) || exponent < -MAX_PLACES))
        return false;
    for (exponent -= (int64_t)decimals; exponent < 0 && digits % 10 == 0; exponent++)
        digits /= 10;
    if (exponent < -MAX_PLACES || exponent > MAX_PLACES || (!has_exponent && (decimals == 0 || exponent < 0)))
        return false;
    for (int64_t place = 0; place < imaxabs(exponent); place++)
        scale *= 10;
    if (exponent < 0)
        text_format(plain->text, sizeof plain->text, "%" PRIu64 ".%0*" PRIu64, digits / scale, (int)-exponent,
                    digits % scale);
    else if (!__builtin_mul_overflow(digits, scale, &digits))
        text_format(plain->text, sizeof plain->text, "%" PRIu64, digits);
    else
        return false;
    return true;
}

const char *quantity_example(enum unit unit)
{
    return units[unit].example;
}

enum { WORD_BITS = 8 * sizeof(unsigned long) };

bool bit_set_parse(const char *text, struct bit_set *set)
{
    *set = (struct bit_set){0};
    for (text += strspn(text, ", "); *text; text += strspn(text, ", ")) {
        uint64_t first = 0;
        uint64_t last = 0;

        if (take_digits(&text, &first) == 0)
            return false;
        if (*text != '-')
            last = first;
        else if (text++, take_digits(&text, &last) == 0)
            return false;
        if (last < first || last >= 8 * sizeof *set)
            return false;
        for (; first <= last; first++)
            bit_set_add(set, first);
    }
    return true;
}

bool bit_set_has(const struct bit_set *set, size_t bit)
{
    return set->words[bit / WORD_BITS] >> bit % WORD_BITS & 1;
}

void bit_set_add(struct bit_set *set, size_t bit)
{
    set->words[bit / WORD_BITS] |= 1UL << bit % WORD_BITS;
}
