/* What the parts of a check share. */
#include "cmd/check/check.h"

#include "base/path.h"

const char *check_path(const struct check *check, const char *name)
{
    return path_clean(check->arena, path_resolve(check->arena, check->stage.files, name));
}

bool check_is_interrupted(const struct check *check)
{
    return poll(&(struct pollfd){check->signals, POLLIN, 0}, 1, 0) > 0;
}

void hold(struct check *check, enum property property, const char *words)
{
    const string_list refusals = check->refusals[property];

    findings_add(check->findings, property, HELD, "%s", words);
    if (refusals.count > 0)
        findings_add(check->findings, property, HELD, "refused: %s",
                     strings_join(check->arena, refusals, ", "));
}
