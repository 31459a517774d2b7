/* Converts between capability names and numbers through libcap. */
#include "spec/capabilities.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>
#include <sys/capability.h>

int capability_from_name(const char *name)
{
    cap_value_t number = -1;

    /* libcap would also accept numbers, any letter case and trailing text, so the spelling is checked
     * first. */
    if (!text_starts_with(name, "CAP_") || name[strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")])
        return -1;
    return cap_from_name(name, &number) == 0 && number < 64 ? number : -1;
}

string_list capability_names(struct arena *arena, uint64_t set)
{
    string_list names = {0};

    for (cap_value_t number = 0; number < 64; number++) {
        char *lower = set & CAPABILITY(number) ? cap_to_name(number) : NULL;

        if (!lower)
            continue;

        char *name = arena_strdup(arena, lower);
        cap_free(lower);
        for (char *letter = name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        LIST_PUSH(arena, names, name);
    }
    return names;
}

static bool schema_decode_set(const struct schema *schema, const struct json *value, void *out,
                              struct decoding *decoding)
{
    string_list names = {0};
    uint64_t *set = out;

    (void)schema;
    if (!schema_decode(&schema_strings, value, &names, decoding))
        return false;
    FOR_EACH (name, names) {
        const int number = capability_from_name(*name);

        if (number >= 0)
            *set |= CAPABILITY(number);
    }
    return true;
}

static void schema_encode_set(const struct schema *schema, const void *in, const char *key,
                              struct json_writer *writer)
{
    OWNED_ARENA arena = {0};

    (void)schema;
    json_put_strings(writer, key, capability_names(&arena, *(const uint64_t *)in));
}

const struct schema capability_set_schema = {CODEC(set, uint64_t)};
