/* Finds and hashes the last lines of a log file, a block at a time. */
#include "libcontainer-c/audit/tail.h"

#include "libcontainer-c/audit/chain.h"
#include "libcontainer-c/audit/line.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { BLOCK_BYTES = 8192 };

static bool find_line_start(int fd, off_t end, off_t *start)
{
    char block[BLOCK_BYTES];

    for (*start = end; *start > 0;) {
        const size_t length = (size_t)MIN(*start, BLOCK_BYTES);

        *start -= (off_t)length;
        if (pread(fd, block, length, *start) != (ssize_t)length)
            return false;

        const char *newline = memrchr(block, '\n', length);
        if (newline) {
            *start += newline - block + 1;
            break;
        }
    }
    return true;
}

static bool hash_range(int fd, off_t start, off_t end, struct digest *hash)
{
    struct hasher hasher = hasher_begin();
    char block[BLOCK_BYTES];

    for (; start < end; start += BLOCK_BYTES) {
        const size_t length = (size_t)MIN(end - start, BLOCK_BYTES);

        if (pread(fd, block, length, start) != (ssize_t)length)
            return false;
        hasher_add(&hasher, block, length);
    }
    *hash = hasher_end(&hasher);
    return true;
}

static bool read_seq(int fd, off_t start, uint64_t *seq)
{
    char opening[OPENING_BYTES] = "";

    if (pread(fd, opening, sizeof opening - 1, start) < 0)
        return false;
    opening[strcspn(opening, "\n")] = '\0';
    *seq = line_seq_of(opening);
    return true;
}

bool tail_read(int fd, off_t size, struct tail *tail)
{
    char last = '\n';
    off_t start = 0;

    *tail = (struct tail){.last.hash = {CHAIN_START}};
    if (size == 0)
        return true;
    if (pread(fd, &last, 1, size - 1) != 1)
        return false;
    tail->torn = last != '\n';

    const off_t end = tail->torn ? size : size - 1;
    if (!find_line_start(fd, end, &start) || !hash_range(fd, start, end, &tail->last.hash) ||
        !read_seq(fd, start, &tail->last.seq))
        return false;
    while (tail->last.seq == 0 && start > 0)
        if (!find_line_start(fd, start - 1, &start) || !read_seq(fd, start, &tail->last.seq))
            return false;
    return true;
}

bool tail_find(int fd, off_t size, uint64_t seq, struct chain_head *found)
{
    for (off_t end = size, start = 0; end > 0; end = start - 1) {
        if (!find_line_start(fd, end, &start) || !read_seq(fd, start, &found->seq))
            return false;
        if (found->seq != 0 && found->seq <= seq)
            return hash_range(fd, start, end, &found->hash);
    }
    found->seq = 0;
    return true;
}
