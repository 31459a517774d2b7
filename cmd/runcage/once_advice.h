/* What to do about a command that `once` could not find. It is often there on the host, which the sandbox
 * cannot know. */
#pragma once

#include "libcontainer-c/sandbox/sandbox.h"

/* Adds the remedy to `err`, if that says that the program was not found and a remedy is known. */
void once_add_advice(struct arena *arena, const struct once_options *once, struct error *err);
