/* Sends a copy of an audit record to systemd's journal. */
#pragma once

#include "base/file.h"

MUST_CHECK bool journal_send(struct bytes line, struct error *err);
