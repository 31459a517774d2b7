/* The audit log's records of a lasting sandbox's commands and files, and their sums for its receipt. */
#include "libcontainer-c/session/server/internal.h"

#include <inttypes.h>

/* The execution's ID is random, and no two commands of a sandbox have the same number. */
static const char *choose_id(const struct server *server, struct command *command)
{
    return arena_format(&command->arena, "%.*s%08" PRIx32, EXECUTION_ID_DIGITS - 8,
                        server->init->provenance->execution, command->number);
}

static struct transfer transfer_of(const struct server *server, struct command *command)
{
    return (struct transfer){.id = choose_id(server, command),
                             .direction = command->kind == COMMAND_UPLOAD ? TRANSFER_IN : TRANSFER_OUT};
}

bool command_record_start(struct server *server, struct command *command, const char *code_sha256,
                          struct error *err)
{
    const granted_list secrets = server->warden->plan->secrets;
    struct provenance *provenance = &command->provenance;

    if (command->kind == COMMAND_PORT || command->kind == COMMAND_OTHER)
        return true;
    if (command->kind != COMMAND_PROGRAM) {
        struct transfer transfer = transfer_of(server, command);

        transfer.path = redact_text(&command->arena, secrets, command->request.args.items[1]);
        command->is_recorded = audit_file(provenance, &transfer, err);
        return command->is_recorded;
    }
    provenance->exec = choose_id(server, command);
    provenance_name_command(&command->arena, command->request.args, provenance);
    provenance->program = redact_text(&command->arena, secrets, provenance->program);
    provenance->code_sha256 = *code_sha256 ? arena_strdup(&command->arena, code_sha256) : NULL;
    command->is_recorded = audit_exec(provenance, server->init->provenance, err);
    server->totals.commands += command->is_recorded;
    return command->is_recorded;
}

static bool record_end(struct server *server, struct command *command, struct outcome *outcome,
                       struct error *err)
{
    const struct digest hash = hasher_end(&command->content);
    const struct hashed_input input = {command->content_bytes, hash.hex};
    struct outcome recorded = *outcome;

    if (command->kind == COMMAND_PROGRAM) {
        recorded.input = command->request.terminal ? NULL : &input;
        return audit_exec_end(&command->provenance, &recorded, err);
    }

    struct transfer transfer = transfer_of(server, command);
    transfer.bytes = command->content_bytes;
    transfer.sha256 = hash.hex;
    transfer.complete = command->end.status == SESSION_DONE;
    work_add_transfer(&server->totals, &transfer);
    return audit_file_end(&command->provenance, &transfer, err);
}

bool command_record_end(struct server *server, struct command *command, struct outcome *outcome,
                        struct error *err)
{
    const bool recorded = !command->is_recorded || record_end(server, command, outcome, err);

    command->is_recorded = false;
    server->owes_records |= !recorded;
    return recorded;
}
