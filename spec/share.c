/* Generates the contents of /proc and /sys files for a machine of the sandbox's size. */
#include "spec/share.h"

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

cpu_list share_choose_cpus(struct arena *arena, const struct bit_set *allowed, uint32_t count, uint32_t turn)
{
    cpu_list all = {0};
    cpu_list chosen = {0};

    for (unsigned cpu = 0; cpu < CHAR_BIT * sizeof *allowed; cpu++)
        if (bit_set_has(allowed, cpu))
            LIST_PUSH(arena, all, cpu);

    const size_t first = all.count > 0 ? (size_t)turn * count % all.count : 0;
    for (size_t i = 0; i < all.count; i++)
        if ((i + all.count - first) % all.count < count)
            LIST_PUSH(arena, chosen, all.items[i]);
    return chosen;
}

const char *share_meminfo(struct arena *arena, uint64_t memory)
{
    static const char *const all_of_it[] = {"MemTotal:", "MemFree:", "MemAvailable:"};
    static const char *const none_of_it[] = {
        "Buffers:",   "Cached:",   "SwapCached:", "Active:", "Inactive:", "Active(file):", "Inactive(file):",
        "SwapTotal:", "SwapFree:", "Dirty:",      "Mapped:", "Shmem:",    "Slab:",         "SReclaimable:",
    };
    string_list lines = {0};

    FOR_EACH_IN_ARRAY (name, all_of_it)
        LIST_PUSH(arena, lines, arena_format(arena, "%-15s %8" PRIu64 " kB\n", *name, memory / 1024));
    FOR_EACH_IN_ARRAY (name, none_of_it)
        LIST_PUSH(arena, lines, arena_format(arena, "%-15s %8d kB\n", *name, 0));
    return strings_join(arena, lines, "");
}

/* Rewrites a line of /proc/cpuinfo, so that each CPU appears as its own core and all are in one socket. */
static const char *renumber(struct arena *arena, const char *line, unsigned cpu, size_t count)
{
    static const char *const numbered[] = {"processor\t", "core id\t", "apicid\t", "initial apicid\t"};
    static const char *const counted[] = {"siblings\t", "cpu cores\t"};
    const int name = (int)strcspn(line, ":");

    FOR_EACH_IN_ARRAY (field, numbered)
        if (text_starts_with(line, *field))
            return arena_format(arena, "%.*s: %u", name, line, cpu);
    FOR_EACH_IN_ARRAY (field, counted)
        if (text_starts_with(line, *field))
            return arena_format(arena, "%.*s: %zu", name, line, count);
    return line;
}

const char *share_cpuinfo(struct arena *arena, cpu_list cpus, const char *model)
{
    string_list lines = {0};

    FOR_EACH (cpu, cpus) {
        char *rest = arena_strdup(arena, model);

        /* An empty line ends the description of the first CPU. */
        for (const char *line; (line = strsep(&rest, "\n")) && *line;)
            LIST_PUSH(arena, lines, renumber(arena, line, *cpu, cpus.count));
        LIST_PUSH(arena, lines, "");
    }
    LIST_PUSH(arena, lines, "");
    return strings_join(arena, lines, "\n");
}

/* Each CPU shows one idle tick, because programs divide by the total and would crash on zero. */
const char *share_stat(struct arena *arena, cpu_list cpus, int64_t boot_time)
{
    string_list lines = {0};

    LIST_PUSH(arena, lines, arena_format(arena, "cpu  0 0 0 %zu 0 0 0 0 0 0\n", cpus.count));
    FOR_EACH (cpu, cpus)
        LIST_PUSH(arena, lines, arena_format(arena, "cpu%u 0 0 0 1 0 0 0 0 0 0\n", *cpu));
    LIST_PUSH(arena, lines,
              arena_format(arena,
                           "intr 0\nctxt 0\nbtime %" PRId64
                           "\nprocesses 0\nprocs_running 1\nprocs_blocked 0\nsoftirq 0\n",
                           boot_time));
    return strings_join(arena, lines, "");
}

const char *share_online(struct arena *arena, cpu_list cpus)
{
    string_list ranges = {0};

    for (size_t first = 0, last = 0; first < cpus.count; first = ++last) {
        while (last + 1 < cpus.count && cpus.items[last + 1] == cpus.items[last] + 1)
            last++;
        LIST_PUSH(arena, ranges,
                  first == last ? arena_format(arena, "%u", cpus.items[first])
                                : arena_format(arena, "%u-%u", cpus.items[first], cpus.items[last]));
    }
    return arena_format(arena, "%s\n", strings_join(arena, ranges, ","));
}
