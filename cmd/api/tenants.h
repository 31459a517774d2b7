/* Keeps one tenant from using up the api program's memory. A tenant is a number that the launcher gives. */
#pragma once

#include "base/compiler.h"

/* Each tenant may have MAX_TENANT_BYTES held. There is always room for 0 more. */
bool tenant_has_room(uint64_t tenant, size_t bytes);
MUST_CHECK bool tenant_hold(uint64_t tenant, size_t bytes);
void tenant_release(uint64_t tenant, size_t bytes);

/* Holds a response, which exists already and so cannot be refused. */
void tenant_hold_anyway(uint64_t tenant, size_t bytes);

/* A body of up to this size is parsed at once, and a larger one waits for its turn. */
enum { MAX_BYTES_PARSED_AT_ONCE = 65536 };

/* Parsed JSON takes many times the memory of its text, so only one thread at a time parses a large body.
 * Tenants take turns, and one who sends many such bodies delays another by one. The tenant must have bytes
 * held from before the first call until after the second. */
void tenant_take_turn(uint64_t tenant);
void tenant_end_turn(uint64_t tenant);
