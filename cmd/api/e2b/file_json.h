/* An operation's entries and events, as E2B's Filesystem service writes them. */
#pragma once

#include "libcontainer-c/protocol/operation.h"

void entry_put(struct json_writer *writer, const char *key, const struct file_entry *entry);

/* Not for CHANGE_STARTED. */
void event_put(struct json_writer *writer, const char *key, const struct file_event *event);
