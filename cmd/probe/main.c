/* The program that `runcage check` runs in its sandboxes. */
#include "cmd/probe/probe.h"

#include "base/number.h"
#include "base/text.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *name;
    probe_verb *run;
} verbs[] = {
    {"read", probe_read},
    {"write", probe_write},
    {"device", probe_device},
    {"nodes", probe_nodes},
    {"environment", probe_environment},
    {"descriptors", probe_descriptors},
    {"calls", probe_calls},
    {"capabilities", probe_capabilities},
    {"unix", probe_unix},
    {"tcp", probe_tcp},
    {"udp", probe_udp},
    {"lookup", probe_lookup},
    {"lookup-tcp", probe_lookup_tcp},
    {"fetch", probe_fetch},
    {"fork", probe_fork},
    {"memory", probe_memory},
    {"spin", probe_spin},
    {"sleep", probe_sleep},
    {"fill", probe_fill},
    {"files", probe_files},
    {"flood", probe_flood},
    {"pid", probe_pid},
    {"name", probe_name},
    {"linger", probe_linger},
    {"execution", probe_execution},
    {"copy", probe_copy},
    {"wait", probe_wait},
};

static bool take_step(const char *file, int index, const char *step)
{
    char words[1024];
    struct attempt attempt = {.file = file, .text = words};

    text_format(words, sizeof words, "%s", step);

    const char *name = strsep(&attempt.text, " ");
    const char *number = strsep(&attempt.text, " ");
    if (!attempt.text || !number_parse_u64(number, &attempt.number))
        return false;
    FOR_EACH_IN_ARRAY (verb, verbs) {
        if (text_equal(verb->name, name)) {
            const uint64_t value = verb->run(&attempt);

            return dprintf(STDOUT_FILENO, "%d %" PRIu64 " %s\n", index, value, attempt.note) > 0;
        }
    }
    return false;
}

int main(int argc, char **argv)
{
    bool understood = argc > 2 && signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGXFSZ, SIG_IGN) != SIG_ERR;

    for (int i = 2; i < argc && understood; i++)
        understood = take_step(argv[1], i - 2, argv[i]);
    if (!understood)
        dprintf(STDERR_FILENO, "this program is started by \"runcage check\"\n");
    return !understood;
}
