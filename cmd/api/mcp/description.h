/* What the model is told of its sandbox: what is installed, which hosts it can reach, and its limits. */
#pragma once

#include "libcontainer-c/protocol/service.h"

const char *describe_sandbox(struct arena *arena, const struct tool_facts *facts);
