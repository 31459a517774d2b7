/* Reads and writes the head file, which is one line of JSON. */
#include "libcontainer-c/audit/head.h"

#include "base/text.h"
#include "libcontainer-c/audit/line.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

enum { HEAD_VERSION = 1 };

#define HASH_KEY ",\"hash\":\""

struct head_text {
    char text[128];
};

static struct head_text format_head(const struct chain_head *head)
{
    struct head_text line;

    text_format(line.text, sizeof line.text, "{\"v\":%d,\"seq\":%" PRIu64 HASH_KEY "%s\"}\n", HEAD_VERSION,
                head->seq, head->hash.hex);
    return line;
}

bool head_read(int fd, const char *path, struct chain_head *head, struct error *err)
{
    static const struct head_text blank;
    struct head_text found = blank;

    *head = (struct chain_head){0};
    if (pread(fd, found.text, sizeof found.text - 1, 0) < 0)
        return fail_errno(err, "read the chain's head %s", path);

    /* A power loss just after the file was created leaves it empty or full of NUL bytes. That counts as
     * having no head yet. */
    if (memcmp(found.text, blank.text, sizeof blank.text) == 0)
        return true;

    const char *hash = strstr(found.text, HASH_KEY);
    head->seq = line_seq_of(found.text);
    text_format(head->hash.hex, sizeof head->hash.hex, "%s", hash ? hash + strlen(HASH_KEY) : "");
    return (head->seq > 0 && text_equal(format_head(head).text, found.text)) ||
           fail(err, "the chain's head %s is damaged, or of a later version than %d", path, HEAD_VERSION);
}

/* Overwrites the old text in place, which is safe because the new text is never shorter. The line fits in one
 * sector, so a crash leaves one version whole, and it needs no new block, so a full disk does not stop it. */
bool head_write(int fd, const char *path, const struct chain_head *head, struct error *err)
{
    const struct head_text line = format_head(head);
    const size_t length = strlen(line.text);

    errno = ENOSPC; /* A short write does not set errno. */
    return pwrite(fd, line.text, length, 0) == (ssize_t)length ||
           fail_errno(err, "write the chain's head %s", path);
}
