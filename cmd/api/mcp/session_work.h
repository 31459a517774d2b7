/* What the tools of a session do, each in the thread of its call. The arguments fit the tool's schema. */
#pragma once

#include "cmd/api/mcp/calls.h"

void work_run_cell(struct call *call);
void work_run_command(struct call *call);
void work_read_file(struct call *call);
void work_write_file(struct call *call);
void work_reset(struct call *call);
void work_show_changes(struct call *call);
