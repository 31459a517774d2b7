/* libgit2 reads objects only from files, which this program cannot open. gitformat-pack(5) has the format. */
#include "cmd/diff/objects.h"

#include "base/fd.h"
#include "libcontainer-c/protocol/diff.h"

#include <endian.h>
#include <string.h>
#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

enum { PACK_HEADER_BYTES = 12, OFFSET_DELTA = 6, REFERENCE_DELTA = 7, OBJECT_ID_BYTES = 20 };

static bool skip(z_stream *input, unsigned count)
{
    if (count > input->avail_in)
        return false;
    input->next_in += count;
    input->avail_in -= count;
    return true;
}

/* Every byte of a number but the last has its highest bit set. */
static bool skip_number(z_stream *input)
{
    while (skip(input, 1))
        if (!(input->next_in[-1] & 0x80))
            return true;
    return false;
}

static bool skip_entry_header(z_stream *input)
{
    const unsigned type = input->avail_in > 0 ? *input->next_in >> 4 & 7 : 0;

    return skip_number(input) && (type != OFFSET_DELTA || skip_number(input)) &&
           (type != REFERENCE_DELTA || skip(input, OBJECT_ID_BYTES));
}

static bool inflate_one(z_stream *input, size_t *total)
{
    unsigned char piece[64 << 10];
    int status = inflateReset(input);

    while (status == Z_OK) {
        input->next_out = piece;
        input->avail_out = sizeof piece;
        status = inflate(input, Z_NO_FLUSH);

        const size_t length = sizeof piece - input->avail_out;
        if ((*total += length) > MAX_INFLATED_BYTES || !fd_write_all(STDOUT_FILENO, piece, length))
            return false;
    }
    return status == Z_STREAM_END;
}

bool objects_inflate(const char *file, size_t length)
{
    CLEANUP(inflateEnd)
    z_stream input = {.next_in = (const unsigned char *)file, .avail_in = (unsigned)length};
    uint32_t count;
    size_t total = 0;

    if (inflateInit(&input) != Z_OK)
        return false;
    if (length < 4 || memcmp(file, "PACK", 4) != 0 || !skip(&input, PACK_HEADER_BYTES))
        return inflate_one(&input, &total);
    memcpy(&count, file + PACK_HEADER_BYTES - sizeof count, sizeof count);
    for (count = be32toh(count); count > 0; count--)
        if (!skip_entry_header(&input) || !inflate_one(&input, &total))
            return false;
    return true;
}
