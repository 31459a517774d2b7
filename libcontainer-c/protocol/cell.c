#include "libcontainer-c/protocol/cell.h"

#include "base/text.h"

/* Python's option unbuffers C's streams too. Node's let the kernel use the parser that Node has in it, and
 * keep Node from taking an interrupted callback for a fatal fault. */
static const struct language languages[] = {
    {"python", "python3", {"-u"}, "runcage_kernel.py"},
    {"javascript", "node", {"--expose-internals", "--no-force-async-hooks-checks"}, "kernel.cjs"},
    {"bash", "bash", {NULL}, "kernel.sh"},
};

const struct language *language_named(const char *name)
{
    FOR_EACH_IN_ARRAY (language, languages)
        if (text_equal(language->name, name))
            return language;
    return NULL;
}

const struct language *language_run_by(const char *program)
{
    FOR_EACH_IN_ARRAY (language, languages)
        if (text_equal(language->program, program))
            return language;
    return NULL;
}
