/* The tools of `mcp --session`, which all work in one lasting sandbox. */
#pragma once

#include "cmd/api/mcp/calls.h"

struct session_tool;

/* Writes each tool as an item of an array. */
void session_tools_describe(const struct tool_facts *facts, struct json_writer *writer);

/* Returns NULL if the session has no such tool. */
const struct session_tool *session_tool_named(const struct tool_facts *facts, const char *name);

/* `arguments` may be NULL. It lies in `arena`, which the call may take, leaving an empty one. After a
 * failure, the caller answers the request. */
MUST_CHECK bool session_tool_call(const struct session_tool *tool, struct calls *calls,
                                  const struct asker *asker, struct arena *arena,
                                  const struct json *arguments, struct error *err);
