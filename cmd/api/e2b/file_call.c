#include "cmd/api/e2b/file_call.h"

void file_call_close(struct file_call *call)
{
    rpc_close(&call->rpc);
    operation_lines_free(&call->lines);
}

void file_call_add_word(struct file_call *call, const char *word)
{
    LIST_PUSH(call->rpc.request->arena, call->words, word);
}

bool file_call_add_path(struct file_call *call, const char *path)
{
    struct error err;

    return words_add_path(call->rpc.request->arena, &call->words, path, &err) ||
           rpc_fail(&call->rpc, RPC_INVALID_ARGUMENT, "%s", err.message);
}

bool file_call_ask(struct file_call *call)
{
    const struct session_request question = operation_request(call->words, call->rpc.user);

    return rpc_ask(&call->rpc, &question);
}

bool file_call_next(struct file_call *call, struct arena *arena, const struct schema *schema, void *out,
                    bool *has_ended)
{
    struct rpc *rpc = &call->rpc;
    struct bytes line;
    struct error err;

    if (!call->message)
        call->message = arena_alloc(rpc->request->arena, 1, sizeof *call->message);
    *has_ended = false;
    for (struct session_message *message = call->message; !operation_lines_take(&call->lines, &line);) {
        if (!rpc_receive(rpc, message))
            return false;
        *has_ended = message->kind == SESSION_END;
        if (*has_ended)
            return message->end.status == SESSION_DONE || rpc_fail_with_end(rpc, &message->end);
        if (message->kind == SESSION_STDOUT && !operation_lines_add(&call->lines, message->payload, &err))
            return rpc_fail(rpc, RPC_INTERNAL, "%s", err.message);
    }
    return schema_parse(arena, "the sandbox's answer", line, schema, out, &err) ||
           rpc_fail(rpc, RPC_INTERNAL, "%s", err.message);
}
