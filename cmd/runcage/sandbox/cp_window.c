/* Runs the operations of `runcage sandbox cp`. */
#include "cmd/runcage/sandbox/cp.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

static struct session_request request_for(const struct copy *copy, string_list words)
{
    return (struct session_request){.ask = ASK_OPERATE,
                                    .args = words,
                                    .user = copy->user,
                                    .cwd = WORKSPACE,
                                    .has_stdin = text_equal(words.items[0], OPERATION_WRITE)};
}

void copy_report(struct copy *copy, const struct error *why)
{
    log_error("%s", why->message);
    copy->failures++;
}

static bool finish_oldest(struct copy *copy, struct error *err)
{
    const struct started_operation oldest = copy->window[copy->finished++ % COPY_WINDOW];
    OWNED_FD connection = oldest.connection;

    if (oldest.finish(copy, connection, oldest.subject, err))
        return true;
    if (copy->is_hopeless || err->code == ENOSPC || err->code == EDQUOT)
        return false;
    copy_report(copy, err);
    return true;
}

int copy_start(struct copy *copy, string_list words, copy_finisher *finish, const void *subject,
               struct error *err)
{
    const struct session_request request = request_for(copy, words);

    if (copy->started - copy->finished == COPY_WINDOW && !finish_oldest(copy, err))
        return -1;

    const int connection = client_begin(copy->call, copy->id, &request, err);
    if (connection >= 0)
        copy->window[copy->started++ % COPY_WINDOW] = (struct started_operation){connection, finish, subject};
    return connection;
}

void copy_abandon_last(struct copy *copy)
{
    fd_close(&copy->window[--copy->started % COPY_WINDOW].connection);
}

bool copy_finish_all(struct copy *copy, struct error *err)
{
    while (copy->finished < copy->started)
        if (!finish_oldest(copy, err))
            return false;
    return true;
}

void copy_close(struct copy *copy)
{
    while (copy->finished < copy->started)
        copy_abandon_last(copy);
}

bool copy_receive(struct copy *copy, int connection, struct bytes *piece, struct error *err)
{
    struct session_message *message = copy->message;
    const struct session_end *end = &message->end;

    do
        session_receive(connection, message);
    while (message->kind != SESSION_END && (message->kind != SESSION_STDOUT || message->payload.length == 0));

    *piece = message->kind == SESSION_STDOUT ? message->payload : (struct bytes){0};
    if (message->kind == SESSION_STDOUT || end->status == SESSION_DONE)
        return true;
    copy->is_hopeless = end->status != SESSION_OPERATION && end->status != SESSION_FORBIDDEN;
    return client_fail(copy->call, copy->id, end, err);
}

bool copy_call(struct copy *copy, string_list words, struct bytes *answer, struct error *err)
{
    const struct session_request request = request_for(copy, words);
    struct session_end end;

    if (client_call(copy->call, copy->id, &request, answer, &end, err))
        return true;
    err->code = end.status == SESSION_OPERATION ? err->code : 0;
    return false;
}

bool copy_stat(struct copy *copy, const char *path, struct file_entry *entry, struct error *err)
{
    const char *words[] = {OPERATION_STAT, path};
    struct bytes answer;

    if (!copy_call(copy, STRINGS_OF(words), &answer, err) ||
        !schema_parse(copy->call->arena, "the sandbox's answer", answer, &file_entry_schema, entry, err))
        return false;

    /* The target's own entry has its time and size. */
    words[1] = entry->target;
    return !entry->target ||
           (copy_call(copy, STRINGS_OF(words), &answer, err) &&
            schema_parse(copy->call->arena, "the sandbox's answer", answer, &file_entry_schema, entry, err));
}

const char *copy_source_name(const struct copy *copy)
{
    static const char *const nameless[] = {"", ".", "..", "~"};
    char *path = arena_strdup(copy->call->arena, copy->source);

    while (text_ends_with(path, "/"))
        path[strlen(path) - 1] = '\0';
    return strings_contain(STRINGS_OF(nameless), path_leaf(path)) ? NULL : path_leaf(path);
}
