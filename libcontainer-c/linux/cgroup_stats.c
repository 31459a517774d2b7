/* A cgroup's statistics, in the JSON of `runc events`. What the kernel does not report is left out. */
#include "libcontainer-c/linux/cgroup_files.h"

#include "base/number.h"
#include "base/text.h"

#include <string.h>
#include <unistd.h>

struct report {
    struct arena *arena;
    const struct cgroup *cgroup;
    struct json_writer *writer;
    bool v2;
};

/* Where one figure comes from: the whole of `file`, or its line that starts with `line`. */
struct figure {
    const char *key, *file, *line;
    uint64_t factor;
};

#define FIGURES(...) ((const struct figure[]){__VA_ARGS__, {0}})

static char *read_text(const struct report *report, const char *file)
{
    struct bytes text;
    struct error absent;

    return cgroup_read(report->arena, report->cgroup, file, &text, &absent) ? text.data : NULL;
}

static void put_figures(const struct report *report, const struct figure *figures)
{
    for (; figures->key; figures++) {
        uint64_t value = 0;
        struct error absent;

        if (cgroup_read_number(report->cgroup, figures->file, figures->line, &value, &absent))
            json_put_u64(report->writer, figures->key, value * figures->factor);
        else if (text_equal(read_text(report, figures->file), "max\n") &&
                 text_starts_with(figures->file, "memory."))
            json_put_u64(report->writer, figures->key, UINT64_MAX);
    }
}

static void put_object(const struct report *report, const char *key, const struct figure *figures)
{
    json_open_object(report->writer, key);
    put_figures(report, figures);
    json_close_object(report->writer);
}

/* "some avg10=0.00 avg60=0.00 avg300=0.00 total=0", and the same for "full". */
static void put_pressure(const struct report *report, const char *file)
{
    char *rest = report->v2 ? read_text(report, file) : NULL;

    if (!rest)
        return;
    json_open_object(report->writer, "psi");
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        json_open_object(report->writer, strsep(&line, " "));
        for (char *value; (value = strsep(&line, " "));) {
            const char *key = strsep(&value, "=");

            if (value)
                json_put_number(report->writer, key, value);
        }
        json_close_object(report->writer);
    }
    json_close_object(report->writer);
}

static void put_cpu(const struct report *report)
{
    const uint64_t tick = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    char *per_cpu = report->v2 ? NULL : read_text(report, "cpuacct.usage_percpu");
    uint64_t value = 0;

    json_open_object(report->writer, "cpu");
    json_open_object(report->writer, "usage");
    put_figures(report, report->v2 ? FIGURES({"total", "cpu.stat", "usage_usec", 1000},
                                             {"kernel", "cpu.stat", "system_usec", 1000},
                                             {"user", "cpu.stat", "user_usec", 1000})
                                   : FIGURES({"total", "cpuacct.usage", NULL, 1},
                                             {"kernel", "cpuacct.stat", "system", tick},
                                             {"user", "cpuacct.stat", "user", tick}));
    if (per_cpu) {
        json_open_array(report->writer, "percpu");
        for (const char *word; (word = strsep(&per_cpu, " ")) && number_parse_u64(word, &value);)
            json_put_u64(report->writer, NULL, value);
        json_close_array(report->writer);
    }
    json_close_object(report->writer);
    put_object(report, "throttling",
               FIGURES({"periods", "cpu.stat", "nr_periods", 1},
                       {"throttledPeriods", "cpu.stat", "nr_throttled", 1},
                       {"throttledTime", "cpu.stat", report->v2 ? "throttled_usec" : "throttled_time",
                        report->v2 ? 1000 : 1}));
    put_pressure(report, "cpu.pressure");
    json_close_object(report->writer);
}

static void put_set(const struct report *report, const char *key, const char *file)
{
    char *text = read_text(report, file);
    struct bit_set set;

    if (!text || !bit_set_parse(strsep(&text, "\n"), &set))
        return;
    json_open_array(report->writer, key);
    for (size_t bit = 0; bit < 8 * sizeof set; bit++)
        if (bit_set_has(&set, bit))
            json_put_u64(report->writer, NULL, bit);
    json_close_array(report->writer);
}

static void put_counter(const struct report *report, const char *key, const char *prefix)
{
    const char *const suffixes[2][4] = {{"limit_in_bytes", "usage_in_bytes", "max_usage_in_bytes", "failcnt"},
                                        {"max", "current", "peak", "events"}};
    const char *files[4];

    for (size_t i = 0; i < COUNT_OF(files); i++)
        files[i] = arena_format(report->arena, "%s.%s", prefix, suffixes[report->v2][i]);
    put_object(report, key,
               FIGURES({"limit", files[0], NULL, 1}, {"usage", files[1], NULL, 1}, {"max", files[2], NULL, 1},
                       {"failcnt", files[3], report->v2 ? "max" : NULL, 1}));
}

static void put_memory(const struct report *report)
{
    char *rest = read_text(report, "memory.stat");
    uint64_t value = 0;

    json_open_object(report->writer, "memory");
    put_figures(report, FIGURES({"cache", "memory.stat", report->v2 ? "file" : "cache", 1}));
    put_counter(report, "usage", "memory");
    put_counter(report, "swap", report->v2 ? "memory.swap" : "memory.memsw");
    put_counter(report, "kernel", "memory.kmem");
    put_counter(report, "kernelTCP", "memory.kmem.tcp");
    json_open_object(report->writer, "raw");
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *key = strsep(&line, " ");

        if (line && number_parse_u64(line, &value))
            json_put_u64(report->writer, key, value);
    }
    json_close_object(report->writer);
    put_pressure(report, "memory.pressure");
    json_close_object(report->writer);
}

static void put_io_entry(const struct report *report, const char *device, const char *operation,
                         const char *number)
{
    const char *colon = strchr(device, ':');
    uint64_t values[3];

    if (!colon || !number ||
        !number_parse_u64(arena_strndup(report->arena, device, (size_t)(colon - device)), &values[0]) ||
        !number_parse_u64(colon + 1, &values[1]) || !number_parse_u64(number, &values[2]))
        return;
    json_open_object(report->writer, NULL);
    json_put_u64(report->writer, "major", values[0]);
    json_put_u64(report->writer, "minor", values[1]);
    json_put_string(report->writer, "op", operation);
    json_put_u64(report->writer, "value", values[2]);
    json_close_object(report->writer);
}

/* v1 has "8:0 Read 4096" a line; v2 has "8:0 rbytes=4096 wbytes=0 rios=1 wios=0". */
static void put_io(const struct report *report, const char *key, const char *v1_file, const char *v2_unit)
{
    char *rest = read_text(report, report->v2 ? "io.stat" : v1_file);

    json_open_array(report->writer, key);
    for (char *line; (line = strsep(&rest, "\n"));) {
        const char *device = strsep(&line, " ");

        for (char *value; (value = strsep(&line, report->v2 ? " " : "\n"));) {
            const char *name = strsep(&value, "= ");

            if (!report->v2)
                put_io_entry(report, device, name, value);
            else if ((name[0] == 'r' || name[0] == 'w') && text_equal(name + 1, v2_unit))
                put_io_entry(report, device, name[0] == 'r' ? "Read" : "Write", value);
        }
    }
    json_close_array(report->writer);
}

void cgroup_encode_stats(const struct cgroup *cgroup, struct json_writer *writer)
{
    OWNED_ARENA arena = {0};
    const struct report report = {&arena, cgroup, writer, cgroup_is_v2(cgroup)};

    put_cpu(&report);
    json_open_object(writer, "cpuset");
    put_set(&report, "cpus", "cpuset.cpus");
    put_set(&report, "mems", "cpuset.mems");
    json_close_object(writer);
    put_memory(&report);
    put_object(&report, "pids",
               FIGURES({"current", "pids.current", NULL, 1}, {"limit", "pids.max", NULL, 1}));
    json_open_object(writer, "blkio");
    put_io(&report, "ioServiceBytesRecursive", "blkio.throttle.io_service_bytes_recursive", "bytes");
    put_io(&report, "ioServicedRecursive", "blkio.throttle.io_serviced_recursive", "ios");
    put_pressure(&report, "io.pressure");
    json_close_object(writer);
}
