/* Says why a lasting sandbox has ended, from its receipt. */
#include "libcontainer-c/session/lasting.h"

#include "base/fd.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"

#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* Whoever knows an ID can ask, so an answer must not cost a reading of the whole log. */
enum { RECENT_BYTES = 8 << 20 };

struct inquiry {
    struct arena *arena;
    const char *id;
    const char *principal; /* NULL for anyone */
    const char *answer;
};

static void read_receipt(void *context, struct bytes line, const struct json *record)
{
    struct inquiry *inquiry = context;
    const struct json *verified = json_member(record, "principalVerified");
    const char *reason = record_text(record, "reason");
    const char *key = record_text(record, "key");

    (void)line;
    if (!text_equal(record_text(record, "event"), "end") ||
        !text_equal(record_text(record, "container"), inquiry->id) || !reason ||
        (inquiry->principal && !verified))
        return;
    inquiry->answer =
        key ? arena_format(inquiry->arena, "%s (%s)", reason, key) : arena_strdup(inquiry->arena, reason);
}

static bool look_at_line(void *context, const struct log_line *line, struct error *err)
{
    struct inquiry *inquiry = context;
    const struct record_filter filter = {.principal = inquiry->principal};

    return !strstr(line->text.data, inquiry->id) || !strstr(line->text.data, "\"end\"") ||
           record_query_line(&(struct record_query){&filter, read_receipt, inquiry}, line, err);
}

const char *lasting_explain_end(struct arena *arena, const struct runtime *runtime, const char *id,
                                const char *tenant)
{
    OWNED_ARENA scratch = {0};
    struct inquiry inquiry = {arena, id, tenant ? lasting_principal(&scratch, tenant) : NULL, NULL};
    struct policy policy;
    struct error unread;

    if (!lasting_is_id(id) || !runtime_load_policy(&scratch, runtime, &policy, &unread))
        return NULL;

    const char *path = runtime_audit_log(&scratch, &policy);
    OWNED_FD log = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    const off_t size = log < 0 ? -1 : lseek(log, 0, SEEK_END);
    return size > 0 && log_read_part(log, path, (uint64_t)MAX(size - RECENT_BYTES, 0), (uint64_t)size,
                                     look_at_line, &inquiry, &unread)
               ? inquiry.answer
               : NULL;
}
