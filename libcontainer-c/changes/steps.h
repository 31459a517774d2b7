/* Takes the steps of a journal, and takes them back. No link on the way to a file is followed. */
#pragma once

#include "libcontainer-c/changes/journal.h"

struct staged_name step_staged_name(const struct journal *journal, enum baseline_source source,
                                    size_t number);

MUST_CHECK bool step_take(const struct journal *journal, const struct step *step, struct error *err);

/* Does nothing if the step was not taken, or was taken back already. Fails with the code EEXIST if somebody
 * has since changed the file, which then stays as it is. */
MUST_CHECK bool step_take_back(const struct journal *journal, const struct step *step, struct error *err);
