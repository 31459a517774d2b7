/* Turns the decisions that a user would otherwise miss into warnings. */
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

static void describe_kind(struct arena *arena, decision_list decisions,
                          bool (*is_of_kind)(const struct decision *), string_list *lines)
{
    size_t count = 0;

    FOR_EACH (decision, decisions)
        if (is_of_kind(decision) && ++count <= MAX_WARNINGS)
            LIST_PUSH(arena, *lines,
                      arena_format(arena, "%s %s%s%s", decision->action, decision->subject,
                                   decision->detail ? ": " : "", decision->detail ? decision->detail : ""));
    if (count > MAX_WARNINGS)
        LIST_PUSH(arena, *lines,
                  arena_format(arena, "and %zu more like these: see the decisions in the receipt",
                               count - MAX_WARNINGS));
}

/* Each kind of decision has its own limit, so that a directory full of links cannot crowd out the warning
 * about a mask. */
void warn_of_decisions(struct arena *arena, struct verdict *verdict, bool from_bundle)
{
    string_list warnings = {0};
    /* An engine shows the runtime's own stderr to nobody, so these go to the container's. */
    string_list *notices = from_bundle ? &verdict->plan.process.notices : &warnings;

    describe_kind(arena, verdict->decisions, is_mask, notices);
    describe_kind(arena, verdict->decisions, is_about_input, &warnings);
    describe_kind(arena, verdict->decisions, is_unused_layer, notices);
    FOR_EACH (warning, warnings)
        log_warning("%s", *warning);
}

void warn_of_listen(const struct profile *profile)
{
    if (profile->network.listen.count > 0)
        log_warning(
            "network.listen of profile \"%s\" opens no port here: it is for an engine's containers, and "
            "nothing outside can connect to a sandbox of once, serve or mcp",
            profile->name);
}
