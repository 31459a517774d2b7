/* Refuses a request that makes no sense, before anything is done for it. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"

#include <limits.h>
#include <signal.h>
#include <string.h>

enum { MAX_WORD_BYTES = 255 };

static bool check_length(const char *what, const char *text, size_t most, struct error *err)
{
    return !text || strlen(text) <= most || fail(err, "%s is longer than %zu bytes", what, most);
}

static bool check_size(const struct session_request *request, struct error *err)
{
    return (request->rows <= UINT16_MAX && request->columns <= UINT16_MAX) ||
           fail(err, "a terminal has at most %d rows and columns", UINT16_MAX);
}

static bool check_names(const struct session_request *request, struct error *err)
{
    return once_check_variables(request->env, err) &&
           check_length("the tag", request->tag, MAX_WORD_BYTES, err) &&
           check_length("the user's name", request->user, MAX_WORD_BYTES, err) &&
           check_length("the working directory", request->cwd, PATH_MAX - 1, err);
}

static bool check_process(const struct session_request *request, struct error *err)
{
    const enum command_kind kind = command_kind_of(request);

    if (request->args.count == 0 || !*request->args.items[0])
        return fail(err, "the command's name is empty");
    if (kind != COMMAND_PROGRAM && request->terminal)
        return fail(err, "an operation cannot have a terminal");
    if (kind != COMMAND_PROGRAM && request->args.count < 2)
        return fail(err, "an operation needs a path or a port");
    if (kind != COMMAND_PROGRAM && kind != COMMAND_OTHER && request->detached)
        return fail(err, "a transfer cannot be detached");
    if (request->unattached && !request->detached)
        return fail(err, "only a detached process can start unattached");
    return check_size(request, err) && check_names(request, err);
}

bool request_check(const struct session_request *request, struct error *err)
{
    switch (request->ask) {
    case ASK_RUN:
    case ASK_OPERATE:
        return check_process(request, err);
    case ASK_CONTEXT_START:
        return (request->tag || fail(err, "the context has no ID")) && check_names(request, err);
    case ASK_CELL:
        return (request->args.count == 1 || fail(err, "a cell is one piece of code")) &&
               check_names(request, err);
    case ASK_SIGNAL:
        return (request->number > 0 && request->number < NSIG) ||
               fail(err, "%u is not a signal", request->number);
    case ASK_RESIZE:
        return check_size(request, err);
    case ASK_FORWARD:
        return (request->number > 0 && request->number <= UINT16_MAX && request->host_port <= UINT16_MAX) ||
               fail(err, "a port is a number from 1 to %d", UINT16_MAX);
    case ASK_REVOKE:
        return (request->tag || fail(err, "the request names no key")) &&
               check_length("the key's ID", request->tag, KEY_ID_BYTES - 1, err);
    default:
        return true;
    }
}
