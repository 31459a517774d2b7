#include "libcontainer-c/audit/verify.h"

#include "base/text.h"
#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/audit/line.h"
#include "libcontainer-c/audit/reader.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

struct walk {
    struct verification *result;
    const char *known_head;
    bool passed_known_head;
    struct digest previous;  /* of the line before; empty at the first */
    uint64_t seq;            /* the latest that any line has taken */
    uint64_t pruned_through; /* by the log's own account */
};

#define broken(walk, line, err, format, ...) \
    ((walk)->result->broken = true,          \
     fail(err, "%s:%" PRIu64 ": " format, (line)->file, (line)->number, ##__VA_ARGS__))

/* A record's opening is fixed text, so the chain is checked without parsing the rest. */
static bool check_link(struct walk *walk, const struct log_line *line, uint64_t seq, bool whole,
                       struct error *err)
{
    const char *prev = strstr(line->text.data, ",\"prev\":\"");

    if (!walk->previous.hex[0] && seq != 1)
        return true;
    if (seq != walk->seq + 1)
        return broken(walk, line, err,
                      "record %" PRIu64 " follows record %" PRIu64 ": records were removed or reordered", seq,
                      walk->seq);

    /* A torn line may end anywhere, even within this. */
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

    if (seq == 0 && strncmp(line->text.data, "{\"v\":", MIN(line->text.length, strlen("{\"v\":"))) != 0)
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
    walk->pruned_through = MAX(walk->pruned_through, line_pruned_through(line->text));
    return true;
}

bool log_verify(const char *log, const char *known_head, struct verification *result, struct error *err)
{
    struct walk walk = {.result = result, .known_head = known_head};

    *result = (struct verification){0};
    if (!log_read(log, visit, &walk, err))
        return false;
    result->broken = true;
    if (result->first_seq > walk.pruned_through + 1)
        return fail(err,
                    "%s: the records before %" PRIu64
                    " are missing, and the log does not say that it removed them",
                    log, result->first_seq);
    if (known_head && !walk.passed_known_head)
        return fail(err, "%s: no record has the hash %.64s: the log's tail was cut or rewritten%s", log,
                    known_head, result->first_seq > 1 ? ", or that record is older than audit.keep" : "");
    result->broken = false;
    return true;
}
