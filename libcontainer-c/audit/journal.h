/* A copy of each audit record for systemd's journal. */
#pragma once

#include "base/file.h"

MUST_CHECK bool journal_send(struct bytes line, struct error *err);
