/* Guesses which limit a wrong name stands for. */
#include "spec/limit_names.h"

#include "base/text.h"

#include <ctype.h>
#include <string.h>

/* Other tools' names for each limit. They are in lower case without separators, and have a space on each
 * side. */
static const char *const other_names[LIMITS] = {
    [LIMIT_CPUS] = " cpu core cores vcpu vcpus ncpu ncpus cpuquota ",
    [LIMIT_MEMORY] = " mem ram rss as heap ",
    [LIMIT_PIDS] = " pid process processes proc procs nproc threads tasks forks ",
    [LIMIT_OPEN_FILES] = " nofile files fd fds descriptors ",
    [LIMIT_WALL_TIME] =
        " timeout time wall wallclock clock duration deadline runtime seconds timeoutseconds ttl ",
    [LIMIT_CPU_TIME] = " cpuseconds cputimeout ",
    [LIMIT_OUTPUT] = " out stdout stderr log logs ",
    [LIMIT_SCRATCH] = " disk storage space tmp tmpfs fsize file quota shm ",
    [LIMIT_SCRATCH_FILES] = " inodes filecount ",
};

/* Strips case, separators, "max" and unit suffixes, so that "max_mem_MB" becomes "mem". */
static const char *stem_of(struct arena *arena, const char *word)
{
    static const char *const suffixes[] = {"limit", "max", "size", "bytes", "mb", "ms"};
    char *stem = arena_strdup(arena, word);
    size_t length = 0;

    for (; *word; word++)
        if (isalnum((unsigned char)*word))
            stem[length++] = (char)tolower((unsigned char)*word);
    stem[length] = '\0';
    FOR_EACH_IN_ARRAY (suffix, suffixes)
        if (length > strlen(*suffix) + 2 && text_equal(stem + length - strlen(*suffix), *suffix))
            stem[length - strlen(*suffix)] = '\0';
    return text_starts_with(stem, "max") ? stem + strlen("max") : stem;
}

enum limit limit_meant_by(const char *word)
{
    OWNED_ARENA arena = {0};
    struct nearest nearest = {.word = stem_of(&arena, word)};
    const char *between_blanks = arena_format(&arena, " %s ", nearest.word);

    for (enum limit limit = 0; limit < LIMITS; limit++) {
        if (strstr(other_names[limit], between_blanks))
            return limit;
        nearest_offer(&nearest, limit_name(limit));
    }
    return nearest.distance <= strlen(nearest.name) / 3 ? limit_from_name(nearest.name) : LIMITS;
}

const char *limit_advice(struct arena *arena, const char *word)
{
    const enum limit meant = limit_meant_by(word);
    string_list names = {0};

    if (meant != LIMITS)
        return arena_format(arena, "did you mean \"%s\"?", limit_name(meant));
    for (enum limit limit = 0; limit < LIMITS; limit++)
        LIST_PUSH(arena, names, limit_name(limit));
    return arena_format(arena, "the limits are %s", strings_join(arena, names, ", "));
}
