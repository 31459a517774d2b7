/* Walks the whole log, and checks every link of its hash chain. */
#include "libcontainer-c/audit/verify.h"

#include "base/text.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/audit/line.h"
#include "libcontainer-c/audit/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct walk {
    struct verification *result;
    const char *known_head;
    struct chain_head kept;
    bool passed_known_head, passed_kept_head;
    struct digest previous;  /* the hash of the line before; empty at the first line */
    uint64_t seq;            /* the last `seq` that any line has had */
    uint64_t pruned_through; /* the last record that a `pruned` record accounts for */
};

#define broken(walk, line, err, format, ...) \
    ((walk)->result->broken = true,          \
     fail(err, "%s:%" PRIu64 ": " format, (line)->file, (line)->number, ##__VA_ARGS__))

/* Every record begins with the same members, so the link is checked without parsing the rest. */
static bool check_link(struct walk *walk, const struct log_line *line, uint64_t seq, bool whole,
                       struct error *err)
{
    const char *prev = strstr(line->text.data, ",\"prev\":\"");

    if (walk->seq == 0 && seq != 1)
        return true;
    if (seq != walk->seq + 1)
        return broken(walk, line, err,
                      "record %" PRIu64 " follows record %" PRIu64 ": records were removed or reordered", seq,
                      walk->seq);

    /* A torn line may end in the middle of the hash, so only the part that is there is compared. */
    const char *expected = walk->previous.hex[0] ? walk->previous.hex : CHAIN_START;
    const char *found = prev ? prev + strlen(",\"prev\":\"") : "";
    if (strncmp(found, expected, whole ? strlen(expected) : MIN(strlen(found), strlen(expected))) != 0)
        return broken(walk, line, err,
                      "record %" PRIu64 " does not chain to the line before it: one of the two was changed",
                      seq);
    return true;
}

static bool visit(void *context, const struct log_line *line, struct error *err)
{
    struct walk *walk = context;
    struct verification *result = walk->result;
    const uint64_t seq = line_seq_of(line->text.data);
    const bool whole = seq != 0 && line_is_whole(line->text);

    /* A line without a `seq` must be the beginning of a record that a crash cut short. Such a fragment may be
     * empty, or end in NUL bytes. */
    if (seq == 0 && strncmp(line->text.data, "{\"v\":", strnlen(line->text.data, strlen("{\"v\":"))) != 0)
        return broken(walk, line, err, "this line is not a record");
    if (seq != 0 && !check_link(walk, line, seq, whole, err))
        return false;
    walk->seq = seq != 0 ? seq : walk->seq;
    walk->previous = digest_of(line->text.data, line->text.length);
    result->first_seq = result->first_seq != 0 ? result->first_seq : seq;
    if (!whole) {
        result->torn_lines++;
        return true;
    }
    result->records++;
    result->last_seq = seq;
    result->head = walk->previous;
    walk->passed_known_head |= text_equal(walk->known_head, result->head.hex);
    walk->passed_kept_head |= text_equal(walk->kept.hash.hex, result->head.hex);
    walk->pruned_through = MAX(walk->pruned_through, line_pruned_through(line->text));
    return true;
}

static bool fail_for_kept_head(const struct walk *walk, const struct audit_settings *log, struct error *err)
{
    const uint64_t last_seq = walk->result->last_seq;

    if (last_seq == 0)
        return fail(err, "%s was emptied or deleted: by its head %s, it had reached record %" PRIu64,
                    log->path, log->head, walk->kept.seq);
    if (last_seq < walk->kept.seq)
        return fail(err,
                    "%s ends at record %" PRIu64 ", but its head %s is record %" PRIu64
                    ": the log's tail was cut, or lost in a power failure",
                    log->path, last_seq, log->head, walk->kept.seq);
    return fail(err,
                "%s: record %" PRIu64 " is not the one that its head %s names: it was changed or replaced",
                log->path, walk->kept.seq, log->head);
}

bool log_verify(const struct audit_settings *log, const char *known_head, struct verification *result,
                struct error *err)
{
    struct walk walk = {.result = result, .known_head = known_head};

    *result = (struct verification){0};
    if (log->head && !chain_read_head(log, &walk.kept, err)) {
        result->broken = err->code == 0;
        return false;
    }
    result->kept_seq = walk.kept.seq;
    if (!log_read(log->path, visit, &walk, err) &&
        (err->code != ENOENT || walk.kept.seq == 0 || walk.seq > 0))
        return false;
    result->broken = true;
    if (result->first_seq > walk.pruned_through + 1)
        return fail(err,
                    "%s: the records before %" PRIu64
                    " are missing, and the log does not say that it removed them",
                    log->path, result->first_seq);

    /* A head that lagged behind may name a record that has been pruned since. That is no sign of
     * tampering. */
    if (walk.kept.seq > 0 && walk.kept.seq >= result->first_seq && !walk.passed_kept_head)
        return fail_for_kept_head(&walk, log, err);
    if (known_head && !walk.passed_known_head)
        return fail(err, "%s: no record has the hash %.64s: the log's tail was cut or rewritten%s", log->path,
                    known_head, result->first_seq > 1 ? ", or that record is older than audit.keep" : "");
    result->broken = false;
    return true;
}
