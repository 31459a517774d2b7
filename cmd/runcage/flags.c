#include "cmd/runcage/flags.h"

#include "base/text.h"
#include "spec/schema.h"

#include <stdio.h>
#include <string.h>

static const struct name truth_names[] = {
    {"true", 1},  {"True", 1},  {"TRUE", 1}, {"t", 1}, {"T", 1}, {"1", 1}, {"false", 0},
    {"False", 0}, {"FALSE", 0}, {"f", 0},    {"F", 0}, {"0", 0}, {0},
};

const struct flag *flag_find(const struct flag *flags, const char *name)
{
    for (; flags->name; flags++)
        if (text_equal(flags->name, name) || text_equal(flags->alias, name))
            return flags;
    return NULL;
}

static bool set_switch(const struct flag *flag, const char *value, void *values, struct error *err)
{
    const struct name *truth = name_find(truth_names, value ? value : "true");

    if (!truth)
        return fail(err, "invalid boolean value \"%s\" for -%s", value, flag->name);
    if (flag->kind == FLAG_MAYBE)
        memcpy((char *)values + flag->offset, &SOME(truth->value), sizeof(struct maybe));
    else
        *((bool *)values + flag->offset) = truth->value;
    return true;
}

/* Takes one flag, and its value if it has one, from the front of `words`. */
static bool take_flag(struct arena *arena, const struct flag *flags, string_list *words, void *values,
                      bool *wants_help, struct error *err)
{
    const char *word = words->items[0] + (words->items[0][1] == '-' ? 2 : 1);
    const char *name = arena_strndup(arena, word, strcspn(word, "="));
    const char *value = word[strlen(name)] ? word + strlen(name) + 1 : NULL;
    const struct flag *flag = flag_find(flags, name);

    words->items++;
    words->count--;
    if (!flag) {
        *wants_help |= text_equal(name, "help") || text_equal(name, "h");
        return *wants_help || fail(err, "flag provided but not defined: -%s", name);
    }
    if (!flag->placeholder)
        return set_switch(flag, value, values, err);
    if (!value && words->count == 0)
        return fail(err, "flag needs an argument: -%s", name);
    if (!value) {
        value = *words->items++;
        words->count--;
    }
    if (flag->kind == FLAG_REPEATS) {
        LIST_PUSH(arena, *(string_list *)(void *)((char *)values + flag->offset), value);
        return true;
    }
    /* Engines pass an empty value for one that they have no use for. */
    value = *value ? value : NULL;
    memcpy((char *)values + flag->offset, &value, sizeof value);
    return true;
}

bool flags_parse(struct arena *arena, const struct flag *flags, enum flag_order order, string_list words,
                 void *values, string_list *operands, bool *wants_help, struct error *err)
{
    bool flags_ended = false;

    *operands = (string_list){0};
    while (words.count > 0) {
        const char *word = words.items[0];

        if (!flags_ended && word[0] == '-' && word[1] && !text_equal(word, "--")) {
            if (!take_flag(arena, flags, &words, values, wants_help, err))
                return false;
            continue;
        }
        if (flags_ended || !text_equal(word, "--"))
            LIST_PUSH(arena, *operands, word);
        flags_ended |= order == FLAGS_FIRST || (order == FLAGS_AROUND_FIRST && operands->count > 1) ||
                       text_equal(word, "--");
        words.items++;
        words.count--;
    }
    return true;
}

void flags_print(const struct flag *flags)
{
    for (; flags->name; flags++) {
        char spelling[64];

        text_format(spelling, sizeof spelling, "--%s%s%s %s", flags->name, flags->alias ? ", -" : "",
                    flags->alias ? flags->alias : "", flags->placeholder ? flags->placeholder : "");
        if (flags->help)
            printf("   %-25s %s\n", spelling, flags->help);
    }
}
