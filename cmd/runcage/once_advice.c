#include "cmd/runcage/once_advice.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "spec/plan.h"

#include <string.h>

/* Where the copy of a host's file is; NULL if it is in no input. */
static const char *find_in_inputs(struct arena *arena, string_list inputs, const char *file)
{
    FOR_EACH (input, inputs) {
        const char *source = fd_real_path(arena, *input, 0);
        const char *name = path_leaf(path_clean(arena, *input));
        const char *rest = source ? path_within(file, source) : NULL;

        if (rest)
            return arena_format(arena, INPUT_PLACE "/%s%s", *name ? name : path_leaf(source), rest);
    }
    return NULL;
}

/* A program in a `bin` needs the libraries beside that. */
static const char *installation_of(struct arena *arena, const char *file)
{
    const char *directory = path_parent(arena, file);
    const char *prefix = path_parent(arena, directory);

    return text_equal(path_leaf(directory), "bin") && *path_leaf(prefix) ? prefix : file;
}

static bool is_shown(struct arena *arena, const struct once_options *once, const char *path)
{
    FOR_EACH (mount, once->mounts)
        if (path_within(path, path_clean(arena, runtime_absolute(arena, *mount))))
            return true;
    return !once->rootfs && path_within(path, "/usr");
}

static const char *advice_for(struct arena *arena, const struct once_options *once, const char *program)
{
    const char *file = fd_real_path(arena, program, 0);
    const char *given = path_clean(arena, runtime_absolute(arena, program));
    const char *copy = file ? find_in_inputs(arena, once->inputs, file) : NULL;

    if (copy)
        return arena_format(arena, "inputs are under " INPUT_PLACE ", so run %s", copy);
    if (!file || !strchr(program, '/'))
        return NULL;
    if (!is_shown(arena, once, given) || !is_shown(arena, once, file))
        return arena_format(arena, "to show it: --mount %s%s",
                            installation_of(arena, is_shown(arena, once, given) ? file : given),
                            *program == '/' ? "" : ", and run it by its full path");
    return *program == '/' ? NULL : arena_format(arena, "the command starts in /workspace, so run %s", given);
}

void once_add_advice(struct arena *arena, const struct once_options *once, struct error *err)
{
    const bool not_found = err->code == ERROR_PROGRAM_NOT_FOUND;
    const char *advice = not_found ? advice_for(arena, once, once->args.items[0]) : NULL;

    if (advice)
        fail(err, "%s (%s)", err->message, advice);
}
