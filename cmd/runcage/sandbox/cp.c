/* `runcage sandbox cp`: reads the two operands, and chooses the direction. */
#include "cmd/runcage/sandbox/cp.h"

#include <string.h>

struct cp_flags {
    string_list user;
};

/* Returns the ID of an operand ID:PATH, and leaves its path in `*operand`. As with scp, a colon after a slash
 * is part of a path on the host. */
static const char *take_id(struct arena *arena, const char **operand)
{
    const char *text = *operand;
    const size_t length = strcspn(text, ":/");

    if (text[length] != ':')
        return NULL;
    *operand = text[length + 1] ? text + length + 1 : ".";
    return arena_strndup(arena, text, length);
}

static bool cp(struct call *call, struct error *err)
{
    const struct cp_flags *flags = call->flags;
    CLEANUP(copy_close)
    struct copy copy = {.call = call,
                        .user = last_value(flags->user),
                        .source = call->operands.items[0],
                        .destination = call->operands.items[1],
                        .message = arena_alloc(call->arena, 1, sizeof *copy.message)};
    const char *from = take_id(call->arena, &copy.source);
    const char *to = take_id(call->arena, &copy.destination);

    if (!from == !to)
        return fail(
            err, "exactly one of SOURCE and DESTINATION must be ID:PATH (for a host's file with a colon in "
                 "its name, write ./NAME)");
    if (!*copy.source || !*copy.destination)
        return fail(err, "the path on the host is empty");
    if (copy.user && !*copy.user)
        return fail(err, "--user: the name is empty");
    copy.id = client_find(call, from ? from : to, err);
    if (!copy.id || !(from ? copy_out : copy_in)(&copy, err))
        return false;
    call->exit_status = copy.failures > 0;
    return true;
}

#define THIS struct cp_flags
static const struct flag flags[] = {
    REPEATED_FLAG(THIS, "user", "u", "USER[:GROUP]",
                  "who owns what is copied in, and whose home ~ is (default: root)", user),
    {0},
};

const struct verb verb_sandbox_cp = {
    .name = "sandbox cp",
    .operands = "SOURCE DESTINATION",
    .summary = "copy files into or out of a sandbox: one side is ID:PATH, and - is stdin or stdout",
    .least_operands = 2,
    .max_operands = 2,
    .flags = flags,
    .flags_size = sizeof(THIS),
    .takes_global_flags = true,
    .run = cp,
};
