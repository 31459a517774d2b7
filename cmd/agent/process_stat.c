/* Parses /proc/PID/stat. */
#include "cmd/agent/process_stat.h"

#include "base/file.h"
#include "base/number.h"

#include <string.h>
#include <unistd.h>

/* The fields as proc(5) numbers them. */
enum {
    STAT_STATE = 3,
    STAT_PARENT,
    STAT_GROUP,
    STAT_SESSION,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME,
    STAT_CHILDRENS_USER_TIME,
    STAT_CHILDRENS_SYSTEM_TIME,
    STAT_START_TIME = 22,
    STAT_RESIDENT_PAGES = 24,
};

struct process_stat process_stat_read(int proc, pid_t pid)
{
    OWNED_ARENA arena = {0};
    uint64_t fields[STAT_RESIDENT_PAGES + 1] = {0};
    struct bytes text;
    struct error gone;
    char *rest = file_read(&arena, proc, arena_format(&arena, "%d/stat", pid), 1 << 16, &text, &gone)
                     ? strrchr(text.data, ')')
                     : NULL;
    const char *state = rest && rest[1] ? rest + 2 : "";

    for (size_t field = STAT_STATE - 1; rest && field < COUNT_OF(fields); field++)
        if (!number_parse_u64(strsep(&rest, " "), &fields[field]))
            fields[field] = 0;
    return (struct process_stat){
        .pid = pid,
        .parent = (pid_t)fields[STAT_PARENT],
        .group = (pid_t)fields[STAT_GROUP],
        .session = (pid_t)fields[STAT_SESSION],
        .state = *state,
        .resident_bytes = fields[STAT_RESIDENT_PAGES] * (uint64_t)getpagesize(),
        .user_time = fields[STAT_USER_TIME] + fields[STAT_CHILDRENS_USER_TIME],
        .system_time = fields[STAT_SYSTEM_TIME] + fields[STAT_CHILDRENS_SYSTEM_TIME],
        .start_time = fields[STAT_START_TIME],
    };
}
