/* Keeps track of the facts about the host that could not be examined. */
#include "libcontainer-c/admission/gather.h"

#include <string.h>

void note_unexamined(struct admission *admission, const int *handle, const char *fact,
                     const struct error *err)
{
    const char *last_part = err->code ? strrchr(err->message, ':') : NULL;

    LIST_PUSH(admission->arena, admission->facts.unchecked,
              arena_format(admission->arena, "%s (%s)", fact, last_part ? last_part + 2 : err->message));
    LIST_PUSH(admission->arena, admission->gaps,
              (struct gap){handle, arena_strdup(admission->arena, err->message)});
}

/* No sandbox starts on a guess. Only the source of a mount that enforcement removed may stay unexamined. */
bool check_no_gaps(const struct admission *admission, struct error *err)
{
    const fd_list sources = admission->handles.sources;

    FOR_EACH (gap, admission->gaps) {
        bool is_needed = true;

        FOR_EACH (source, sources)
            is_needed &= source != gap->handle;
        FOR_EACH (mount, admission->verdict.plan.sandbox.config.mounts)
            is_needed |= mount->options.bind && &sources.items[mount->fact] == gap->handle;
        if (admission->purpose == TO_CREATE && is_needed)
            return fail(err, "%s", gap->cause);
    }
    return true;
}
