/* The two things that any rule can do: record a decision, or refuse the bundle. */
#include "spec/enforce/rules.h"

#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>

void decide(struct enforcement *e, const char *action, const char *subject, const char *name, const char *key,
            const char *detail)
{
    if (name)
        subject = arena_format(e->arena, "%s %.256s", subject, name);
    LIST_PUSH(e->arena, e->verdict->decisions, (struct decision){action, subject, key, detail});
}

void record_refusal(struct enforcement *e, const char *key, const char *format, ...)
{
    char reason[768];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    e->verdict->refusal = (struct refusal){.reason = arena_strdup(e->arena, reason), .key = key};

    const bool widens =
        text_equal(key, "enforce") || text_starts_with(key, "mounts.") || text_starts_with(key, "limits.");
    fail(e->err, "refused by profile \"%s\": %s (%s%s%s)", e->profile->name, reason,
         widens ? "to allow it: " : "", key, text_equal(key, "enforce") ? ": false" : "");
}
