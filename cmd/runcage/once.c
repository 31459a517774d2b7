#include "cmd/runcage/once_flags.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/runcage/sandbox/changes.h"
#include "cmd/runcage/sandbox/ports.h"
#include "libcontainer-c/session/capture.h"
#include "libcontainer-c/session/publish.h"
#include "spec/plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

struct own_flags {
    struct once_flags shared;
    string_list patch;
    bool apply;
};

/* The file is opened before the command runs, so that no work is spent on a patch that has nowhere to go.
 * It keeps its content until the command has run. */
static bool open_patch(const struct own_flags *flags, const struct once_options *once, int *patch,
                       struct error *err)
{
    if ((flags->apply || flags->patch.count > 0) && !once->workspace)
        return fail(err, "--%s needs --workspace", flags->apply ? "apply" : "patch");
    if (flags->patch.count + flags->apply > 1)
        return fail(err, "give either --apply or one --patch");
    if (flags->patch.count == 0)
        return true;

    /* The file is often in the project, where an earlier sandbox may have left a symlink of that name. Those
     * in /dev are the shell's names for descriptors. */
    const char *path = flags->patch.items[0];
    const int follow = text_starts_with(path, "/dev/") || text_starts_with(path, "/proc/") ? 0 : O_NOFOLLOW;
    *patch = open(path, O_WRONLY | O_CREAT | O_NOCTTY | O_CLOEXEC | follow, 0666);
    if (*patch < 0 && errno == ELOOP)
        return fail(err, "--patch: \"%s\" is a symlink, so remove it or name another file", path);
    if (*patch >= 0 && isatty(*patch))
        return fail(err, "--patch: a terminal would act on the sandbox's bytes, so name a file");
    return *patch >= 0 || fail_errno(err, "--patch: open \"%s\"", path);
}

static bool read_options(const struct call *call, struct once_options *once, struct error *err)
{
    const struct once_flags *flags = call->flags;

    if (!once_flags_read(flags, once, err))
        return false;
    once->args = call->operands;
    once->remarks = !flags->json;

    /* A terminal has one stream for both kinds of output, so it cannot serve if either is redirected. */
    once->terminal = !flags->json && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && isatty(STDERR_FILENO);
    return *once->args.items[0] || fail(err, "the command's name is empty");
}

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
    return !once->rootfs && !once->image && path_within(path, "/usr");
}

static const char *advice_for(struct arena *arena, const struct once_options *once, const char *program)
{
    const char *file = fd_real_path(arena, program, 0);
    const char *given = path_clean(arena, runtime_absolute(arena, program));
    const char *copy = file ? find_in_inputs(arena, once->inputs, file) : NULL;

    if (copy)
        return arena_format(arena, "inputs are under " INPUT_PLACE ", so run %s", copy);
    if (!file || !strchr(program, '/') || (once->image && path_within(file, "/usr")))
        return NULL;
    if (!is_shown(arena, once, given) || !is_shown(arena, once, file))
        return arena_format(arena, "to show it: --mount %s%s",
                            installation_of(arena, is_shown(arena, once, given) ? file : given),
                            *program == '/' ? "" : ", and run it by its full path");
    return *program == '/' ? NULL : arena_format(arena, "the command starts in /workspace, so run %s", given);
}

/* A command that the sandbox could not find is often there on the host. Adds the remedy to `err`, if that
 * says that the program was not found and a remedy is known. */
static void add_advice(struct arena *arena, const struct once_options *once, struct error *err)
{
    const bool not_found = err->code == ERROR_PROGRAM_NOT_FOUND;
    const char *advice = not_found ? advice_for(arena, once, once->args.items[0]) : NULL;

    if (advice)
        fail(err, "%s (%s)", err->message, advice);
}

static bool run_once(struct call *call, struct error *err)
{
    const struct once_flags *flags = call->flags;
    struct once_options once;
    struct create_options options = {.id = once_container_id(call->arena), .once = &once};
    struct run_result result = {.arena = call->arena};
    const struct own_flags *own = call->flags;
    OWNED_FD patch = -1;
    forward_list ports;

    if (!read_options(call, &once, err) || !forwards_parse(call->arena, flags->publish, &ports, err) ||
        !open_patch(own, &once, &patch, err))
        return false;
    options.changes = &(struct changes_wish){patch, own->apply};
    if (ports.count > 0)
        options.companion = publish_ports(call->arena, ports.items, ports.count, forward_announce);

    const bool ran =
        flags->json ? container_run_captured(&call->runtime, &options, STDIN_FILENO, stdout, &result, err)
                    : sandbox_run(&call->runtime, &options, &result, err);

    FOR_EACH (line, result.change_lines)
        tell(*line);
    if (!ran)
        add_advice(call->arena, &once, err);

    /* Not 0 after a failure, even if the workload's status was. */
    call->exit_status = result.exit_status;
    call->failure_status = result.exit_status != 0 ? result.exit_status : 1;
    call->interrupt = result.interrupt;
    return ran;
}

#define THIS struct once_flags
static const struct flag flags[] = {
    SHARED_ONCE_FLAGS,
    REPEATED_FLAG(struct own_flags, "patch", NULL, "FILE",
                  "write the changes in /workspace there, as a patch", patch),
    FLAG(struct own_flags, "apply", NULL, NULL, "apply them to the directory, if the command succeeds",
         apply),
    FLAG(THIS, "json", NULL, NULL, "print one object: the receipt, with stdout and stderr", json),
    {0},
};

const struct verb verb_once = {
    .name = "once",
    .operands = "-- COMMAND...",
    .summary = "run one command in a fresh sandbox, with no bundle",
    .least_operands = 1,
    .max_operands = ANY_NUMBER,
    .flag_order = FLAGS_FIRST,
    .flags = flags,
    .flags_size = sizeof(struct own_flags),
    .enters_container = true,
    .takes_global_flags = true,
    .run = run_once,
};
