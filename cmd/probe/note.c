/* Adds to the note that the probe prints beside the value of a step. */
#include "cmd/probe/probe.h"

#include "base/text.h"

#include <string.h>

void attempt_note(struct attempt *attempt, const char *word)
{
    const size_t used = strlen(attempt->note);

    text_format(attempt->note + used, sizeof attempt->note - used, "%s%s", used > 0 ? ", " : "", word);
}
