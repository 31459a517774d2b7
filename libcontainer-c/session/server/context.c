/* The contexts of the code interpreter. Each is a detached command, which is listed until it is removed. */
#include "libcontainer-c/session/server/internal.h"

#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/protocol/cell.h"

static struct command *find(struct server *server, const char *id)
{
    struct command *command = NULL;

    TAILQ_FOREACH (command, &server->commands, of_server)
        if (command_is_listed_context(command) && text_equal(command->context->id, id))
            break;
    return command;
}

static bool refuse_unknown(struct session_end *end)
{
    return refuse(end, SESSION_NO_PROCESS, "the sandbox has no context with that ID");
}

static void retire(struct server *server, struct command *command, const char *reason)
{
    command->context->id = NULL;
    command_stop(server, command, (struct stated_ending){ENDING_KILLED, reason, NULL});
}

static const char *copy(struct arena *arena, const char *text)
{
    return text ? arena_strdup(arena, text) : NULL;
}

/* Nothing but the language, the user and the directory comes from the caller, who may have only the traffic
 * token and so must not get to run code. */
static bool launch(struct server *server, struct client *client, const struct context *wanted,
                   struct session_end *end)
{
    struct session_request request = {ASK_CONTEXT_START, .has_stdin = true, .detached = true,
                                      .unattached = true};
    OWNED_ARENA arena = {0};

    request.user = copy(&arena, wanted->user);
    request.cwd = copy(&arena, wanted->cwd);
    LIST_PUSH(&arena, request.args, wanted->language->program);
    if (!command_start(server, client, &arena, &request, end))
        return false;

    struct arena *kept = &client->command->context_arena;
    client->command->context = arena_alloc(kept, 1, sizeof *wanted);
    *client->command->context = (struct context){copy(kept, wanted->id), wanted->language,
                                                 copy(kept, wanted->user), copy(kept, wanted->cwd), false};
    client->sends_input = false;
    return true;
}

/* The command is kept from being forgotten, and so freed, until its successor has copied from it. */
static bool relaunch(struct server *server, struct client *client, struct command *old,
                     struct session_end *end)
{
    if (!launch(server, client, old->context, end))
        return false;
    retire(server, old, "it was restarted");
    return true;
}

static size_t count_contexts(const struct server *server)
{
    const struct command *command = NULL;
    size_t count = 0;

    TAILQ_FOREACH (command, &server->commands, of_server)
        count += command_is_listed_context(command);
    return count;
}

bool context_start(struct server *server, struct client *client, const struct session_request *request,
                   struct session_end *end)
{
    struct command *old = find(server, request->tag);

    if (old)
        return (request->ask == ASK_CONTEXT_START && old->phase < COMMAND_EXITED) ||
               relaunch(server, client, old, end);
    if (request->ask == ASK_CONTEXT_RESTART || request->args.count == 0)
        return refuse_unknown(end);

    const char *default_cwd = server->record.workdir ? server->record.workdir : USER_HOME;
    const struct context wanted = {.id = request->tag,
                                   .language = language_named(request->args.items[0]),
                                   .user = request->user,
                                   .cwd = request->cwd ? request->cwd : default_cwd};
    if (!wanted.language)
        return refuse(end, SESSION_INVALID, "a context's language is one of " LANGUAGE_NAMES);
    if (count_contexts(server) >= MAX_CONTEXTS)
        return refuse(end, SESSION_OVER_LIMIT, "the sandbox has %d contexts already", MAX_CONTEXTS);
    return launch(server, client, &wanted, end);
}

bool context_retire(struct server *server, const char *id, struct session_end *end)
{
    struct command *command = find(server, id);

    if (!command)
        return refuse_unknown(end);
    retire(server, command, "it was removed");
    return true;
}

struct bytes contexts_describe(struct arena *arena, const struct server *server)
{
    const struct command *command = NULL;
    string_list words = {0};

    TAILQ_FOREACH_REVERSE (command, &server->commands, command_queue, of_server) {
        const struct context *context = command->context;

        if (!command_is_listed_context(command))
            continue;
        LIST_PUSH(arena, words, context->id);
        LIST_PUSH(arena, words, context->language->name);
        LIST_PUSH(arena, words, context->cwd);
    }
    return strings_pack(arena, words);
}

bool context_take_cell(struct server *server, struct client *client, const struct session_request *request,
                       struct session_end *end)
{
    struct command *command = find(server, request->tag);

    if (!command)
        return refuse_unknown(end);
    if (command->phase != COMMAND_ENDED)
        return cell_queue(server, command, client, request, end);
    *end = command->end;
    return true;
}
