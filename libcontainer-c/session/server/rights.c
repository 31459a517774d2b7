/* What each kind of caller may ask for. */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"
#include "libcontainer-c/protocol/cell.h"
#include "libcontainer-c/protocol/operation.h"

enum command_kind command_kind_of(const struct session_request *request)
{
    const char *name = request->args.count > 0 ? request->args.items[0] : NULL;

    return request->ask != ASK_OPERATE           ? COMMAND_PROGRAM
           : text_equal(name, OPERATION_WRITE)   ? COMMAND_UPLOAD
           : text_equal(name, OPERATION_READ)    ? COMMAND_DOWNLOAD
           : text_equal(name, OPERATION_CONNECT) ? COMMAND_PORT
                                                 : COMMAND_OTHER;
}

static bool names_port(const struct session_request *request, uint32_t port)
{
    uint64_t named = 0;

    return request->args.count > 1 && number_parse_u64(request->args.items[1], &named) && named == port;
}

static enum session_rights least_rights_for(enum session_ask ask)
{
    switch (ask) {
    case ASK_RUN:
    case ASK_OPERATE:
    case ASK_ATTACH:
    case ASK_TAKE_OUTPUT:
    case ASK_WRITE:
    case ASK_SIGNAL:
    case ASK_RESIZE:
    case ASK_COMMANDS:
    case ASK_CONTEXT_START:
    case ASK_CONTEXT_RESTART:
    case ASK_CONTEXT_REMOVE:
    case ASK_CONTEXTS:
    case ASK_CELL:
    case ASK_DIFF:
    case ASK_HEALTH:
        return RIGHTS_WORK;
    case ASK_METRICS:
    case ASK_SHOW:
    case ASK_PAUSE:
    case ASK_RESUME:
    case ASK_SET_TIMEOUT:
    case ASK_SNAPSHOT:
    case ASK_PARK:
    case ASK_DESTROY:
        return RIGHTS_OWNER;
    default:
        return RIGHTS_OPERATOR;
    }
}

/* A link or a port's token is good for one plain operation. It cannot leave a process behind, or one with a
 * tag that another client would find. The interpreter's port also manages contexts, but runs no cell. */
bool rights_allow(const struct session_caller *caller, const struct session_request *request)
{
    const enum command_kind kind = command_kind_of(request);
    const bool is_plain = !request->detached && !request->tag && request->env.count == 0;

    switch (caller->rights) {
    case RIGHTS_PORT:
        if (request->ask >= ASK_CONTEXT_START && request->ask <= ASK_CONTEXTS)
            return caller->port == INTERPRETER_PORT;
        return is_plain && kind == COMMAND_PORT && names_port(request, caller->port);
    case RIGHTS_DOWNLOAD:
        return is_plain && kind == COMMAND_DOWNLOAD;
    case RIGHTS_UPLOAD:
        return is_plain && kind == COMMAND_UPLOAD;
    case RIGHTS_WORK:
    case RIGHTS_OWNER:
    case RIGHTS_OPERATOR:
        return caller->rights >= least_rights_for(request->ask);
    default:
        return false;
    }
}
