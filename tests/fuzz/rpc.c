/* The body of a call to E2B's Process service: its frames, in any split, and each message against each
 * schema. */
#include "tests/fuzz/support/fuzz.h"

#include "cmd/api/e2b/process_messages.h"
#include "cmd/api/e2b/rpc_frames.h"

static void read_message(struct arena *arena, struct bytes text)
{
    const struct schema *const others[] = {&select_schema, &send_input_schema,   &send_signal_schema,
                                           &update_schema, &stream_input_schema, &rpc_empty};
    struct start_message start = {0};

    if (rpc_parse(arena, text, &start_schema, &start, &err) == MESSAGE_ACCEPTED) {
        require(start.process.program != NULL);
        require(!start.terminal ||
                (start.terminal->rows <= UINT16_MAX && start.terminal->columns <= UINT16_MAX));
        FOR_EACH (variable, start.process.env)
            require(strchr(*variable, '=') > *variable);
    }
    FOR_EACH_IN_ARRAY (schema, others)
        rpc_parse(arena, text, *schema, arena_alloc(arena, 1, (*schema)->size), &err);
}

/* Returns the messages before the first frame that is refused or unfinished. */
static part_list read_frames(struct arena *arena, part_list pieces)
{
    struct rpc_frame_reader reader = {0};
    part_list messages = {0};

    FOR_EACH (piece, pieces) {
        struct bytes rest = *piece, message;
        enum rpc_frame_result result;

        while ((result = rpc_frame_take(arena, &reader, &rest, &message)) == RPC_FRAME_WHOLE)
            LIST_PUSH(arena, messages, message);
        if (result != RPC_FRAME_PARTIAL)
            break;
        require(rest.length == 0);
    }
    return messages;
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    const part_list messages = read_frames(arena, (part_list){&input, 1, 0});
    size_t offset = 0;

    require_same(parts_pack(arena, messages), parts_pack(arena, read_frames(arena, split_up(arena, input))));
    FOR_EACH (message, messages) {
        const struct bytes frame = rpc_frame_pack(arena, RPC_FRAME_PLAIN, *message);

        require(memcmp(frame.data, input.data + offset, frame.length) == 0);
        offset += frame.length;
        read_message(arena, *message);
    }
    read_message(arena, input);
}
