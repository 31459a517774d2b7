/* Packs a list of byte strings into one buffer, for data that JSON cannot carry. Lengths are in the host's
 * byte order, so the buffer must stay on this machine. */
#pragma once

#include "base/file.h"

typedef LIST(struct bytes) part_list;

struct bytes part_of_text(const char *text);
struct bytes parts_pack(struct arena *arena, part_list parts);

/* The parts point into `packed`, and each is followed by a NUL. */
MUST_CHECK bool parts_unpack(struct arena *arena, struct bytes packed, part_list *parts, struct error *err);

struct bytes strings_pack(struct arena *arena, string_list strings);
MUST_CHECK bool strings_unpack(struct arena *arena, struct bytes packed, string_list *strings,
                               struct error *err);
