#include "libcontainer-c/admission/warnings.h"

#include "base/log.h"
#include "base/text.h"

enum { MAX_WARNINGS = 20 };

static bool is_mask(const struct decision *decision)
{
    return text_equal(decision->key, "mounts.mask");
}

static bool is_about_input(const struct decision *decision)
{
    return text_starts_with(decision->subject, "input ") && !is_mask(decision);
}

static bool is_unused_layer(const struct decision *decision)
{
    return text_equal(decision->subject, "engine's layer");
}

static void warn_of_kind(decision_list decisions, bool (*is_of_kind)(const struct decision *))
{
    size_t count = 0;

    FOR_EACH (decision, decisions)
        if (is_of_kind(decision) && ++count <= MAX_WARNINGS)
            log_warning("%s %s%s%s", decision->action, decision->subject, decision->detail ? ": " : "",
                        decision->detail ? decision->detail : "");
    if (count > MAX_WARNINGS)
        log_warning("and %zu more like these: see the decisions in the receipt", count - MAX_WARNINGS);
}

/* Each kind is counted apart, so that a folder full of links cannot crowd out a mask. */
void warn_of_decisions(decision_list decisions)
{
    warn_of_kind(decisions, is_mask);
    warn_of_kind(decisions, is_about_input);
    warn_of_kind(decisions, is_unused_layer);
}

void warn_of_listen(const struct profile *profile)
{
    if (profile->network.listen.count > 0)
        log_warning(
            "network.listen of profile \"%s\" opens no port here: it is for an engine's containers, and "
            "nothing outside can connect to a sandbox of once, serve or mcp",
            profile->name);
}
