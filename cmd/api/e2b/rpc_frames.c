#include "cmd/api/e2b/rpc_frames.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

struct bytes rpc_frame_pack(struct arena *arena, enum rpc_frame_flag flag, struct bytes message)
{
    const uint32_t length = htobe32((uint32_t)message.length);
    char *frame = arena_alloc(arena, RPC_FRAME_HEADER_BYTES + message.length + 1, 1);

    frame[0] = (char)flag;
    memcpy(mempcpy(frame + 1, &length, sizeof length), message.data, message.length);
    return (struct bytes){frame, RPC_FRAME_HEADER_BYTES + message.length};
}

/* Moves bytes from the front of `piece` until `filled` reaches `size`, and returns whether it has. */
static bool fill(void *room, size_t *filled, size_t size, struct bytes *piece)
{
    const size_t count = MIN(size - *filled, piece->length);

    if (count > 0) {
        memcpy((char *)room + *filled, piece->data, count);
        *filled += count;
        *piece = (struct bytes){piece->data + count, piece->length - count};
    }
    return *filled == size;
}

enum rpc_frame_result rpc_frame_take(struct arena *arena, struct rpc_frame_reader *reader,
                                     struct bytes *piece, struct bytes *message)
{
    uint32_t length = 0;

    if (!fill(reader->header, &reader->header_length, sizeof reader->header, piece))
        return RPC_FRAME_PARTIAL;
    memcpy(&length, reader->header + 1, sizeof length);
    length = be32toh(length);
    if (reader->header[0] != RPC_FRAME_PLAIN)
        return RPC_FRAME_BAD_FLAGS;
    if (length > MAX_RPC_MESSAGE_BYTES)
        return RPC_FRAME_TOO_LARGE;
    if (!reader->message.data)
        reader->message.data = arena_alloc(arena, (size_t)length + 1, 1);
    if (!fill(reader->message.data, &reader->message.length, length, piece))
        return RPC_FRAME_PARTIAL;
    *message = reader->message;
    *reader = (struct rpc_frame_reader){0};
    return RPC_FRAME_WHOLE;
}
