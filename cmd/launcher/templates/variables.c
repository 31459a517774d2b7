/* Replaces the variables in a step's arguments, as a Dockerfile has them. */
#include "cmd/launcher/templates/templates.h"

#include "base/path.h"
#include "base/text.h"

#include <string.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define ESCAPE_HINT "write \\$ for a dollar sign"

struct expansion {
    struct arena *scratch;
    string_list env;
    enum unset_variable unset;
    const char *rest;
    size_t depth;         /* how many ${NAME:-WORD} and ${NAME:+WORD} are open */
    size_t skipped_depth; /* that of the outermost one whose word is not used, or 0 */
    string_list pieces;
    size_t total;
};

static void add(struct expansion *expansion, const char *piece)
{
    if (!piece || expansion->skipped_depth > 0)
        return;
    expansion->total += strlen(piece);
    LIST_PUSH(expansion->scratch, expansion->pieces, piece);
}

static void open_word(struct expansion *expansion, const char *value, bool is_default)
{
    if (is_default)
        add(expansion, value);
    expansion->depth++;
    if (expansion->skipped_depth == 0 && text_is_empty(value) != is_default)
        expansion->skipped_depth = expansion->depth;
}

static bool take_reference(struct expansion *expansion, struct error *err)
{
    const bool has_braces = expansion->rest[1] == '{';
    const char *start = expansion->rest + 1 + has_braces, *end = start + strspn(start, NAME_CHARACTERS);
    const char *name = arena_strndup(expansion->scratch, start, (size_t)(end - start));
    const char *value = environment_find(expansion->env, name);
    const bool has_word = has_braces && (text_starts_with(end, ":-") || text_starts_with(end, ":+"));

    if (!*name || (has_braces && !has_word && *end != '}'))
        return fail(err, "\"${\" must start ${NAME}, ${NAME:-WORD} or ${NAME:+WORD} (" ESCAPE_HINT ")");
    if (!value && text_equal(name, "PATH"))
        value = DEFAULT_PATH;
    expansion->rest = end + has_braces + has_word;
    if (has_word)
        open_word(expansion, value, end[1] == '-');
    else if (!value && expansion->unset == UNSET_IS_ERROR && expansion->skipped_depth == 0)
        return fail(err, "no ENV has set $%.80s (" ESCAPE_HINT ")", name);
    else
        add(expansion, value);
    return true;
}

static bool take_piece(struct expansion *expansion, struct error *err)
{
    const char *text = expansion->rest;

    if (*text == '$' && text[1] && strchr("{" NAME_CHARACTERS, text[1]))
        return take_reference(expansion, err);
    if (*text == '}' && expansion->depth > 0) {
        if (expansion->skipped_depth == expansion->depth--)
            expansion->skipped_depth = 0;
        expansion->rest++;
        return true;
    }
    text += text_starts_with(text, "\\$");
    expansion->rest = text + 1 + strcspn(text + 1, "$\\}");
    add(expansion, arena_strndup(expansion->scratch, text, (size_t)(expansion->rest - text)));
    return true;
}

const char *variables_expand(struct arena *arena, string_list env, const char *text,
                             enum unset_variable unset, struct error *err)
{
    OWNED_ARENA scratch = {0};
    struct expansion expansion = {&scratch, env, unset, .rest = text};

    while (*expansion.rest && expansion.total <= MAX_EXPANDED_BYTES)
        if (!take_piece(&expansion, err))
            return NULL;
    if (expansion.total > MAX_EXPANDED_BYTES)
        fail(err, "a value may take 32KiB");
    else if (expansion.depth > 0)
        fail(err, "a \"${\" has no \"}\"");
    else
        return strings_join(arena, expansion.pieces, "");
    return NULL;
}
