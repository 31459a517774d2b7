#include "cmd/runcage/verb.h"

#include "base/text.h"

#include <fcntl.h>
#include <unistd.h>

/* Each flag is one member of linux.resources. */
static const struct setting {
    const char *flag, *group, *member;
    enum { NUMBER, SIZE, TEXT } kind;
    const char *help;
} settings[] = {
    {"memory", "memory", "limit", SIZE, "the memory limit; -1 for none"},
    {"memory-reservation", "memory", "reservation", SIZE, "the soft limit"},
    {"memory-swap", "memory", "swap", SIZE, "the limit on memory and swap together"},
    {"kernel-memory", "memory", "kernel", SIZE, NULL},
    {"kernel-memory-tcp", "memory", "kernelTCP", SIZE, NULL},
    {"cpu-share", "cpu", "shares", NUMBER, "the relative weight"},
    {"cpu-quota", "cpu", "quota", NUMBER, "microseconds of CPU time in each period"},
    {"cpu-period", "cpu", "period", NUMBER, "the period, in microseconds"},
    {"cpu-burst", "cpu", "burst", NUMBER, "microseconds that may be saved up"},
    {"cpu-rt-runtime", "cpu", "realtimeRuntime", NUMBER, "the realtime quota"},
    {"cpu-rt-period", "cpu", "realtimePeriod", NUMBER, "the realtime period"},
    {"cpu-idle", "cpu", "idle", NUMBER, "1 to run only when nothing else does"},
    {"cpuset-cpus", "cpu", "cpus", TEXT, "the CPUs to use"},
    {"cpuset-mems", "cpu", "mems", TEXT, "the memory nodes to use"},
    {"pids-limit", "pids", "limit", NUMBER, "the most processes; -1 for no limit"},
    {"blkio-weight", "blockIO", "weight", NUMBER, "the I/O weight, from 10 to 1000"},
    {"l3-cache-schema", NULL, NULL, TEXT, NULL},
    {"mem-bw-schema", NULL, NULL, TEXT, NULL},
};

struct update_flags {
    const char *resources;
    const char *values[COUNT_OF(settings)];
};

static bool put_setting(const struct setting *setting, const char *value, struct json_writer *writer,
                        struct error *err)
{
    uint64_t size = 0;
    int64_t number = 0;

    if (setting->kind == TEXT)
        json_put_string(writer, setting->member, value);
    else if (number_parse_i64(value, &number))
        json_put_i64(writer, setting->member, number);
    else if (setting->kind == SIZE && quantity_parse(value, UNIT_BYTES, &size))
        json_put_u64(writer, setting->member, size);
    else
        return fail(err, "invalid value for %s: expected %s", setting->flag,
                    quantity_example(setting->kind == SIZE ? UNIT_BYTES : UNIT_COUNT));
    return true;
}

/* The flags become the JSON that --resources would have been given, so that one reader checks both. */
static bool flags_as_json(struct arena *arena, const struct update_flags *flags, struct bytes *text,
                          struct error *err)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);
    const char *open_group = NULL;

    json_open_object(writer, NULL);
    FOR_EACH_IN_ARRAY (setting, settings) {
        const char *value = flags->values[setting - settings];

        if (!value)
            continue;
        if (!setting->group)
            return fail(err, "--%s: Intel RDT is not supported", setting->flag);
        if (open_group && !text_equal(open_group, setting->group))
            json_close_object(writer);
        if (!text_equal(open_group, setting->group))
            json_open_object(writer, setting->group);
        open_group = setting->group;
        if (!put_setting(setting, value, writer, err))
            return false;
    }
    if (open_group)
        json_close_object(writer);
    json_close_object(writer);
    *text = json_end(writer);
    return true;
}

static bool update(struct call *call, struct error *err)
{
    const struct update_flags *flags = call->flags;
    const bool from_stdin = text_equal(flags->resources, "-");
    const char *name = from_stdin ? "standard input" : flags->resources ? flags->resources : "the flags";
    struct resources resources;
    unsupported_list unsupported;
    struct bytes text;
    const bool read = from_stdin ? file_read_fd(call->arena, STDIN_FILENO, name, JSON_MAX_BYTES, &text, err)
                      : flags->resources ? file_read(call->arena, AT_FDCWD, name, JSON_MAX_BYTES, &text, err)
                                         : flags_as_json(call->arena, flags, &text, err);

    return read &&
           config_part_parse(call->arena, name, text, &resources_schema, &resources, &unsupported, err) &&
           container_update(&call->runtime, call->operands.items[0], &resources, unsupported, err);
}

static const struct flag *list_flags(struct arena *arena)
{
    struct flag *flags = arena_alloc(arena, COUNT_OF(settings) + 2, sizeof *flags);

    flags[0] =
        (struct flag)FLAG(struct update_flags, "resources", "r", "FILE",
                          "linux.resources as JSON, in place of the other flags; - for stdin", resources);
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        flags[i + 1] = (struct flag){settings[i].flag,
                                     NULL,
                                     "VALUE",
                                     settings[i].help,
                                     offsetof(struct update_flags, values) + i * sizeof(const char *),
                                     FLAG_PLAIN};
    return flags;
}

const struct verb verb_update = {
    .name = "update",
    TAKES_ID,
    .summary = "change a container's limits, within its profile",
    .list_flags = list_flags,
    .flags_size = sizeof(struct update_flags),
    .run = update,
};
