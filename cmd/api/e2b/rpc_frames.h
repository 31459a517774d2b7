/* Connect's frames: a byte of flags, a length of four bytes with the highest first, and a message. */
#pragma once

#include "base/file.h"

enum { MAX_RPC_MESSAGE_BYTES = 4 << 20, RPC_FRAME_HEADER_BYTES = 5 };
enum rpc_frame_flag { RPC_FRAME_PLAIN, RPC_FRAME_COMPRESSED, RPC_FRAME_LAST };

struct bytes rpc_frame_pack(struct arena *arena, enum rpc_frame_flag flag, struct bytes message);

/* Puts a client's frames together, however they were cut into pieces. Start with all zeros. */
struct rpc_frame_reader {
    unsigned char header[RPC_FRAME_HEADER_BYTES];
    size_t header_length;
    struct bytes message; /* as much of it as has come */
};

enum rpc_frame_result {
    RPC_FRAME_WHOLE,     /* `message` is set, and the reader is ready for the next frame */
    RPC_FRAME_PARTIAL,   /* all of `piece` is used up */
    RPC_FRAME_TOO_LARGE, /* these two are known from the header alone */
    RPC_FRAME_BAD_FLAGS,
};

/* Takes at most one frame's bytes from the front of `piece`. Pass the same arena until the frame is whole. */
enum rpc_frame_result rpc_frame_take(struct arena *arena, struct rpc_frame_reader *reader,
                                     struct bytes *piece, struct bytes *message);
