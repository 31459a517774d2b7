#include "cmd/runcage/verb.h"

#include "base/fd.h"
#include "base/text.h"

#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static bool run_ps(struct arena *arena, string_list args, struct bytes *text, struct error *err)
{
    OWNED_FD output = memfd_create("ps", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    pid_t pid = 0;
    int status = 0;

    if (output < 0 || posix_spawn_file_actions_init(&actions) != 0)
        return fail_errno(err, "prepare to run ps");

    const bool ran = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) == 0 &&
                     posix_spawnp(&pid, "ps", &actions, NULL, strings_vector(arena, args), environ) == 0 &&
                     waitpid(pid, &status, 0) == pid;
    posix_spawn_file_actions_destroy(&actions);
    if (!ran || status != 0 || lseek(output, 0, SEEK_SET) < 0)
        return fail(err, "the host's ps failed (--format json does not need it)");
    return file_read_fd(arena, output, "the output of ps", 256 << 20, text, err);
}

/* Past the last, an empty word. */
static const char *word_at(struct arena *arena, const char *line, size_t index)
{
    for (line += strspn(line, " "); index > 0; index--) {
        line += strcspn(line, " ");
        line += strspn(line, " ");
    }
    return arena_strndup(arena, line, strcspn(line, " "));
}

/* As in runc: the host's ps lists everything, and the lines of other processes are left out. */
static bool print_table(struct call *call, pid_list pids, struct error *err)
{
    string_list args = call->operands;
    struct bytes text;
    size_t column = 0;
    int64_t pid = 0;

    LIST_DETACH(call->arena, args);
    args.items[0] = "ps";
    if (args.count == 1)
        LIST_PUSH(call->arena, args, "-ef");
    if (!run_ps(call->arena, args, &text, err))
        return false;

    const char *heading = strsep(&text.data, "\n");
    for (; !text_equal(word_at(call->arena, heading, column), "PID"); column++)
        if (!*word_at(call->arena, heading, column))
            return fail(err, "couldn't find PID field in ps output");
    printf("%s\n", heading);
    for (const char *line; (line = strsep(&text.data, "\n"));)
        if (number_parse_i64(word_at(call->arena, line, column), &pid))
            FOR_EACH (member, pids)
                if (*member == pid)
                    printf("%s\n", line);
    return true;
}

/* Options are for the host's ps, and so ask for the host's view. */
static bool print_inner_table(const struct call *call, bool *printed, struct error *err)
{
    struct bytes table = {0};

    if (call->operands.count == 1 &&
        !container_inner_processes(call->arena, &call->runtime, call->operands.items[0], &table, err))
        return false;
    *printed = table.data != NULL;
    for (char *line; (line = strsep(&table.data, "\n")) && *line;) {
        text_make_printable(line);
        printf("%s\n", line);
    }
    return true;
}

static bool show_processes(struct call *call, struct error *err)
{
    const char *format = *(const char *const *)call->flags;
    bool printed = false;
    pid_list pids;

    if (format && !text_equal(format, "json") && !text_equal(format, "table"))
        return fail(err, "invalid format option \"%s\": use table or json", format);
    if (!container_processes(call->arena, &call->runtime, call->operands.items[0], &pids, err))
        return false;
    if (!text_equal(format, "json"))
        return print_inner_table(call, &printed, err) && (printed || print_table(call, pids, err));
    struct json_writer *writer = json_begin(call->arena, JSON_ONE_LINE);
    json_open_array(writer, NULL);
    FOR_EACH (pid, pids)
        json_put_i64(writer, NULL, *pid);
    json_close_array(writer);
    printf("%s", pids.count > 0 ? json_end(writer).data : "null\n");
    return true;
}

static const struct flag flags[] = {{"format", "f", "FORMAT", "table (default) or json", 0, FLAG_PLAIN}, {0}};

const struct verb verb_ps = {
    .name = "ps",
    .operands = "ID [PS-OPTIONS...]",
    .summary = "list a container's processes",
    .least_operands = 1,
    .max_operands = ANY_NUMBER,
    .flag_order = FLAGS_FIRST,
    .flags = flags,
    .flags_size = sizeof(const char *),
    .run = show_processes,
};
