/* Turns a build's steps into commands. A client's words reach the scripts only as arguments. */
#include "cmd/launcher/templates/templates.h"

#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/protocol/operation.h"

#include <string.h>

#define BUILD_USER "user"

/* It is no login shell, since /etc/profile would replace the PATH that ENV has set. */
static const char run_script[] = "[ -x /bin/bash ] && exec /bin/bash -c \"$1\"; exec /bin/sh -c \"$1\"";

/* The archive has the files under their paths in the client's directory. Of a directory, its entries are
 * copied, so that the destination keeps its own owner and mode. */
static const char copy_script[] =
    "set -e; source=$1 destination=$2 owner=$3 mode=$4\n"
    "unpacked=$(mktemp -d); trap 'rm -rf \"$unpacked\"' EXIT\n"
    "mkdir \"$unpacked/files\"; cat >\"$unpacked/archive\"\n"
    "zipped=; if gzip -t <\"$unpacked/archive\" 2>/dev/null; then zipped=z; fi\n"
    "tar -xop${zipped}f \"$unpacked/archive\" -C \"$unpacked/files\"\n"
    "source=$unpacked/files/$source\n"
    "case $owner in *:*) ;; *) owner=$owner:$(id -g \"$owner\" 2>/dev/null || echo \"$owner\") ;; esac\n"
    "chown -Rh -- \"$owner\" \"$source\"\n"
    "[ -z \"$mode\" ] || [ -L \"$source\" ] || chmod -R -- \"$mode\" \"$source\"\n"
    "make_directory() { [ -d \"$1\" ] || { mkdir -p \"$1\"; chown -- \"$owner\" \"$1\"; }; }\n"
    "if [ -d \"$source\" ] && [ ! -L \"$source\" ]; then\n"
    "  make_directory \"$destination\"\n"
    "  for entry in \"$source\"/* \"$source\"/.[!.]* \"$source\"/..?*; do\n"
    "    if [ -e \"$entry\" ] || [ -L \"$entry\" ]; then cp -af \"$entry\" \"$destination/\"; fi\n"
    "  done\n"
    "else\n"
    "  make_directory \"${destination%/*}/\"; cp -af \"$source\" \"$destination\"\n"
    "fi\n";

/* E2B makes a user that the image lacks. */
static const char user_script[] =
    "name=${1%%:*}; case $name in *[!0-9]*) ;; *) exit 0 ;; esac\n"
    "id -u -- \"$name\" >/dev/null 2>&1 && exit 0\n"
    "if command -v useradd >/dev/null; then useradd -m -- \"$name\"; else adduser -D -- \"$name\"; fi\n";

static bool check_step(const struct build_step *step, struct error *err)
{
    static const size_t least[] = {
        [STEP_RUN] = 1, [STEP_COPY] = 2, [STEP_ENV] = 2, [STEP_WORKDIR] = 1, [STEP_USER] = 1};
    static const size_t most[] = {
        [STEP_RUN] = 2, [STEP_COPY] = 4, [STEP_ENV] = 512, [STEP_WORKDIR] = 1, [STEP_USER] = 1};
    const string_list args = step->args;

    if (args.count < least[step->kind] || args.count > most[step->kind] || !*args.items[0] ||
        (step->kind == STEP_ENV && args.count % 2 != 0))
        return fail(err, "these are not the arguments of %s", name_of(step_names, (int)step->kind));
    for (size_t i = 0; step->kind == STEP_ENV && i < args.count; i += 2)
        if (!*args.items[i] || strchr(args.items[i], '=') || text_starts_with(args.items[i], "RUNCAGE_"))
            return fail(err, "a variable's name has no \"=\", and does not start with RUNCAGE_");
    return step->kind != STEP_COPY || upload_check_name(step->files_hash, err);
}

bool recipe_check(const struct recipe *recipe, struct error *err)
{
    if (recipe->from_image && recipe->from_template)
        return fail(err, "give either fromImage or fromTemplate");
    if (recipe->steps.count > MAX_BUILD_STEPS)
        return fail(err, "steps: a build may have %d", MAX_BUILD_STEPS);
    FOR_EACH (step, recipe->steps)
        if (!check_step(step, err))
            return fail_within(err, "step %td", step - recipe->steps.items + 1);
    return true;
}

static bool set_variables(struct arena *arena, string_list args, string_list *env, struct error *err)
{
    const string_list before = *env;
    size_t total = 0;

    LIST_DETACH(arena, *env);
    for (size_t i = 0; i < args.count; i += 2) {
        const char *value = variables_expand(arena, before, args.items[i + 1], UNSET_IS_EMPTY, err);

        if (!value)
            return fail_within(err, "ENV %.80s", args.items[i]);
        total += strlen(value);
        if (total > MAX_EXPANDED_BYTES)
            return fail(err, "the values of one ENV may take 32KiB together");
        LIST_PUSH(arena, *env, arena_format(arena, "%s=%s", args.items[i], value));
    }
    *env = environment_without_repeats(arena, *env);
    return true;
}

static const char *argument(const struct build_step *step, size_t index, const char *otherwise)
{
    return index < step->args.count && *step->args.items[index] ? step->args.items[index] : otherwise;
}

static struct session_request script_request(struct arena *arena, const char *script, const char *user,
                                             string_list words)
{
    struct session_request request = {ASK_RUN, .user = user, .cwd = "/", .leaves_background = true};
    const char *shell[] = {"/bin/sh", "-c", script, "sh"};

    LIST_PUSH_ALL(arena, request.args, STRINGS_OF(shell));
    LIST_PUSH_ALL(arena, request.args, words);
    LIST_PUSH(arena, request.env, "PATH=" DEFAULT_PATH);
    return request;
}

/* The SDK has expanded a pattern, so what matched it is all that the directory above the pattern holds. */
static const char *without_pattern(struct arena *arena, const char *source)
{
    const char *wildcard = strpbrk(source, "*?[{");
    const char *slash = wildcard ? memrchr(source, '/', (size_t)(wildcard - source)) : NULL;

    return path_clean(arena,
                      wildcard ? arena_strndup(arena, source, slash ? (size_t)(slash - source) : 0) : source);
}

/* RUN's shell replaces its own variables, and the SDK has taken the source of a COPY as it stands. A file
 * may well have a "$" in its name, so it would be lost unnoticed if a variable that is not set were empty. */
static bool expand_arguments(struct arena *arena, string_list env, struct build_step *step, struct error *err)
{
    LIST_DETACH(arena, step->args);
    for (size_t i = step->kind == STEP_COPY; step->kind != STEP_RUN && i < step->args.count; i++) {
        step->args.items[i] = variables_expand(arena, env, step->args.items[i], UNSET_IS_ERROR, err);
        if (!step->args.items[i])
            return fail_within(err, "%s", name_of(step_names, (int)step->kind));
    }
    return check_step(step, err);
}

static void compose_request(struct arena *arena, const struct build_step *step, struct step_context *context,
                            struct session_request *request)
{
    const char *first = step->args.items[0];
    const char *user = context->user ? context->user : BUILD_USER;
    const char *directory = context->workdir ? context->workdir : USER_HOME;

    if (step->kind == STEP_RUN) {
        *request = script_request(arena, run_script, argument(step, 1, user), (string_list){&first, 1, 0});
        request->env = context->env;
        request->cwd = directory;
    } else if (step->kind == STEP_COPY) {
        const char *words[] = {without_pattern(arena, first),
                               path_resolve(arena, directory, argument(step, 1, ".")),
                               argument(step, 2, user), argument(step, 3, "")};

        *request = script_request(arena, copy_script, "root", STRINGS_OF(words));
        request->has_stdin = true;
    } else if (step->kind == STEP_USER) {
        context->user = first;
        *request = script_request(arena, user_script, "root", step->args);
    } else {
        context->workdir = path_clean(arena, path_resolve(arena, directory, first));
        *request = (struct session_request){ASK_OPERATE, .user = user, .cwd = "/"};
        LIST_PUSH(arena, request->args, OPERATION_MKDIR);
        LIST_PUSH(arena, request->args, context->workdir);
        LIST_PUSH(arena, request->args, OPTION_EXISTING);
    }
}

bool step_translate(struct arena *arena, const struct build_step *step, struct step_context *context,
                    struct session_request *request, struct error *err)
{
    struct build_step expanded = *step;

    *request = (struct session_request){0};
    if (step->kind == STEP_ENV)
        return set_variables(arena, step->args, &context->env, err);
    if (!expand_arguments(arena, context->env, &expanded, err))
        return false;
    compose_request(arena, &expanded, context, request);
    return true;
}
