/* What a worker reads and writes for more than one kind of request. */
#include "cmd/launcher/worker.h"

#include "base/text.h"

#include <errno.h>
#include <unistd.h>

bool worker_read(struct worker *worker, const struct schema *schema, void *document)
{
    struct api_answer *answer = &worker->message.answer;
    const int file = worker->request->task;
    struct bytes text;

    if ((lseek(file, 0, SEEK_SET) == 0 || fail_errno(&answer->error, "read the request")) &&
        file_read_fd(worker->arena, file, "the request", MAX_SANDBOX_REQUEST_BYTES, &text, &answer->error) &&
        schema_parse(worker->arena, "the request", text, schema, document, &answer->error))
        return true;
    answer->kind = ANSWER_MALFORMED;
    return false;
}

int worker_write(struct worker *worker, const struct schema *schema, const void *document)
{
    return file_in_memory("answer", schema_format(worker->arena, schema, document),
                          &worker->message.answer.error);
}

bool worker_give_tokens(struct worker *worker, const char *sandbox)
{
    struct api_answer *answer = &worker->message.answer;
    const struct api_key *key = &worker->message.caller.key;

    if (token_derive(key, CREDENTIAL_ACCESS_TOKEN, sandbox, &answer->access_token, &answer->error) &&
        token_derive(key, CREDENTIAL_TRAFFIC_TOKEN, sandbox, &answer->traffic_token, &answer->error))
        return true;
    if (answer->error.code == ENOENT)
        (void)worker_fail(worker, ANSWER_UNAUTHENTICATED, KEY_IS_REVOKED);
    return false;
}

bool worker_list_own(struct worker *worker, session_record_list *records)
{
    session_record_list all;

    *records = (session_record_list){0};
    if (!lasting_list(worker->arena, &worker->launcher->settings.runtime, &all,
                      &worker->message.answer.error))
        return false;
    FOR_EACH (record, all)
        if (text_equal(record->settings.tenant, worker->message.caller.key.tenant))
            LIST_PUSH(worker->arena, *records, *record);
    return true;
}
