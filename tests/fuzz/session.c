/* A packed request, as the warden of a lasting sandbox gets it from a client. */
#include "tests/fuzz/support/fuzz.h"

#include "libcontainer-c/protocol/session.h"

void fuzz_one(struct arena *arena, struct bytes input)
{
    struct session_request request;

    if (!session_request_unpack(arena, input, &request, &err))
        return;
    require(request.ask < SESSION_ASKS);

    const struct bytes packed = session_request_pack(arena, &request);
    require(session_request_unpack(arena, exact_copy(arena, packed.data, packed.length), &request, &err));
    require_same(packed, session_request_pack(arena, &request));
}
