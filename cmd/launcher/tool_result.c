/* The result of `run_code`: small enough for a model's context, and in words that say what to do next. */
#include "cmd/launcher/report.h"

#include "base/excerpt.h"
#include "base/parts.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/audit/query.h"
#include "libcontainer-c/protocol/mcp.h"
#include "libcontainer-c/sandbox/artifact_directories.h"

#include <inttypes.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum {
    MAX_FILE_BYTES = 8000, /* the total for all files whose content is in the result, but for images */
    MAX_REMARKS = 5,
    MAX_LOSSES_TOLD = 20,
};

struct shown_file {
    const char *name;
    uint64_t bytes;
    const char *text;   /* without control characters */
    const char *base64; /* the exact content; NULL if `text` is exact already */
    const char *image, *image_type;
    const char *uri; /* NULL unless it is a resource */
};

struct summary {
    struct arena *arena;
    const struct task_result *result;
    const char *output, *errors;
    string_list notes, denied;
    LIST(struct shown_file) files;
    loss_list losses; /* the receipt's losses, and the files that this result has no room for */
    size_t images, file_bytes;
    part_list parts; /* of the report */
    size_t resource_bytes;
    const char *copies; /* the directory that has a copy of every file; NULL for none */
};

#define NOTE(summary, ...) \
    LIST_PUSH((summary)->arena, (summary)->notes, arena_format((summary)->arena, __VA_ARGS__))

static const char *short_line(struct arena *arena, const char *text)
{
    char *line = arena_format(arena, "%.200s", text);

    text_make_printable(line);
    return line;
}

static void tell_ending(struct summary *summary)
{
    static const char *const advice[ENDING_LOST + 1] = {
        [ENDING_WALL_TIME] = " Do less in one call, and do not wait for input or for the network.",
        [ENDING_CPU_TIME] = " Do less in one call, or use a faster method.",
        [ENDING_MEMORY] = " Work on the data in smaller pieces.",
        [ENDING_OUTPUT] = " Print less.",
    };
    static const struct pair caps[] = {
        {"pids", "It reached the limit on processes and threads: start fewer."},
        {"scratch", "It filled its disk space: write less."},
        {"scratchFiles", "It reached the limit on the number of files: make fewer."},
    };
    const struct outcome *outcome = summary->result->outcome;

    if (outcome->ending == ENDING_EXITED)
        NOTE(summary, "The program %s.", outcome->reason);
    else
        NOTE(summary, "The program was stopped: %s.%s", short_line(summary->arena, outcome->reason),
             advice[outcome->ending] ? advice[outcome->ending] : "");
    FOR_EACH_IN_ARRAY (cap, caps)
        if (strings_contain(outcome->caps_hit, cap->key))
            NOTE(summary, "%s", cap->value);
}

static void tell_network(struct summary *summary)
{
    struct arena *arena = summary->arena;
    size_t unreached = 0;

    FOR_EACH (entry, summary->result->outcome->network) {
        const char *host = short_line(arena, destination_text(arena, entry->host, entry->port));

        if (entry->verdict != NETWORK_DENIED && entry->reason && unreached++ < MAX_REMARKS)
            NOTE(summary, "%s is allowed, but could not be reached: %s.", host,
                 short_line(arena, entry->reason));
        if (entry->verdict == NETWORK_DENIED && summary->denied.count < MAX_SHOWN_FILES &&
            !strings_contain(summary->denied, host))
            LIST_PUSH(arena, summary->denied, host);
    }
    if (summary->denied.count > 0)
        NOTE(summary,
             "The sandbox's policy denied network access to %s. Trying again will not help: do without, or "
             "pass "
             "the data in \"files\".",
             strings_join(arena, summary->denied, ", "));
}

static bool has_room(const struct summary *summary, uint64_t bytes)
{
    return bytes <= MAX_CALL_RESOURCE_BYTES - summary->resource_bytes &&
           summary->parts.count / PARTS_PER_RESOURCE < MAX_CALL_RESOURCES;
}

/* `content` must last as long as the summary. Returns the URI. */
static const char *add_resource(struct summary *summary, const char *name, struct bytes content)
{
    const char *uri = resource_uri(summary->arena, summary->result->execution, name);

    LIST_PUSH(summary->arena, summary->parts, part_of_text(uri));
    LIST_PUSH(summary->arena, summary->parts, part_of_text(path_leaf(name)));
    LIST_PUSH(summary->arena, summary->parts, content);
    summary->resource_bytes += content.length;
    return uri;
}

/* The output is mapped and not read, since it may be too large to hold twice. The warden exits soon after. */
static const char *read_stream(struct summary *summary, const char *name, int file, size_t most)
{
    struct stat status = {0};
    const bool measured = fstat(file, &status) == 0;
    const size_t length = (size_t)status.st_size;
    char *bytes = length > 0 ? mmap(NULL, length, PROT_READ, MAP_SHARED, file, 0) : MAP_FAILED;

    if (bytes == MAP_FAILED) {
        if (!measured || length > 0) {
            NOTE(summary, "%s could not be read back.", name);
            LIST_PUSH(summary->arena, summary->losses,
                      (struct loss){.subject = name, .reason = "it could not be read back"});
        }
        return "";
    }
    const struct bytes whole = {bytes, length};
    const struct excerpt excerpt = excerpt_of(summary->arena, whole, most);
    if (excerpt.omitted == 0)
        return excerpt.text;
    NOTE(summary, "%s was cut: %zu of its %zu bytes are left out of the middle.", name, excerpt.omitted,
         length);
    if (has_room(summary, length))
        NOTE(summary, "To read all of %s, call run_code with just {\"fetch\": \"%s\"}.", name,
             add_resource(summary, arena_format(summary->arena, "%s.txt", name), whole));
    else
        LIST_PUSH(summary->arena, summary->losses,
                  (struct loss){.subject = name, .reason = "it is too large to keep as a resource"});
    return excerpt.text;
}

static void leave_out(struct summary *summary, const char *name, const char *reason)
{
    if (!summary->copies)
        LIST_PUSH(summary->arena, summary->losses,
                  (struct loss){.subject = arena_format(summary->arena, ARTIFACT_SUBJECT "%s", name),
                                .reason = reason});
}

/* Returns whether the result has all that a client needs of the file. */
static bool show_content(struct summary *summary, struct shown_file *file, struct bytes content)
{
    struct arena *arena = summary->arena;

    file->image_type = image_type_of(content);
    if (file->image_type && content.length <= MAX_SHOWN_IMAGE_BYTES && summary->images < MAX_SHOWN_IMAGES) {
        file->image = base64_of(arena, content);
        summary->images++;
    } else if (!file->image_type && content.length <= MAX_FILE_BYTES - summary->file_bytes) {
        file->text = is_text(content) ? excerpt_of(arena, content, SIZE_MAX).text : NULL;
        file->base64 = text_equal(file->text, content.data) ? NULL : base64_of(arena, content);
        summary->file_bytes += content.length;
    }
    return file->image || file->text;
}

static void add_file(struct summary *summary, const struct hashed_file *artifact)
{
    struct arena *arena = summary->arena;
    struct shown_file file = {.name = short_line(arena, artifact->path), .bytes = artifact->bytes};
    const bool is_listed = summary->files.count < MAX_SHOWN_FILES;
    struct error unread = {.message = "a call may leave 1000 resources, of 128MiB in all"};
    struct bytes content;

    if (!has_room(summary, artifact->bytes) ||
        !file_read(arena, summary->result->artifacts, artifact->path, artifact->bytes, &content, &unread)) {
        leave_out(summary, file.name, short_line(arena, unread.message));
        if (is_listed)
            NOTE(summary, "The content of /output/%s is left out: %s.", file.name,
                 short_line(arena, unread.message));
    } else if (!is_listed || !show_content(summary, &file, content)) {
        file.uri = add_resource(summary, arena_format(arena, "output/%s", artifact->path), content);
    }
    if (is_listed)
        LIST_PUSH(arena, summary->files, file);
}

static void copy_files(struct summary *summary, const char *directory)
{
    const struct task_result *result = summary->result;
    struct arena *arena = summary->arena;
    struct outcome copied;
    struct error err;

    if (!artifacts_copy(arena, result->artifacts, directory, result->execution, &copied, &err))
        LIST_PUSH(arena, copied.losses,
                  (struct loss){.subject = "--artifacts", .reason = arena_strdup(arena, err.message)});
    LIST_PUSH_ALL(arena, summary->losses, copied.losses);
    if (copied.losses.count > 0) {
        NOTE(summary, "Not every file was saved on the host: %s.",
             short_line(arena, loss_describe(arena, copied.losses.items)));
        return;
    }
    summary->copies = path_resolve(arena, directory, result->execution);
    NOTE(summary, "The user finds the files of /output in %s.", summary->copies);
}

static void tell_unreturned(struct summary *summary, const char *path, const char *reason)
{
    NOTE(summary, "/output/%s was not returned: %s.", short_line(summary->arena, path),
         short_line(summary->arena, reason));
}

static void tell_losses(struct summary *summary)
{
    struct arena *arena = summary->arena;

    FOR_EACH (loss, summary->result->outcome->losses) {
        LIST_PUSH(arena, summary->losses, *loss);
        if (summary->losses.count > MAX_LOSSES_TOLD)
            continue;
        if (text_starts_with(loss->subject, ARTIFACT_SUBJECT))
            tell_unreturned(summary, loss->subject + strlen(ARTIFACT_SUBJECT), loss->reason);
        else
            NOTE(summary, "This did not arrive whole: %s.", short_line(arena, loss_describe(arena, loss)));
    }
    if (summary->losses.count > MAX_LOSSES_TOLD)
        NOTE(summary, "%zu more things did not arrive.", summary->losses.count - MAX_LOSSES_TOLD);
}

static void add_files(struct summary *summary)
{
    const struct outcome *outcome = summary->result->outcome;
    size_t told = 0;

    FOR_EACH (artifact, outcome->artifacts)
        add_file(summary, artifact);
    if (outcome->artifacts.count > MAX_SHOWN_FILES)
        NOTE(summary, "%zu more files, from /output/%s on, are listed only among the server's resources.",
             outcome->artifacts.count - MAX_SHOWN_FILES,
             short_line(summary->arena, outcome->artifacts.items[MAX_SHOWN_FILES].path));
    FOR_EACH (skip, outcome->artifacts_skipped)
        if (!skip->lost && told++ < MAX_REMARKS)
            tell_unreturned(summary, skip->path, skip->reason);
}

/* runcage's own words come first, where nothing that the program printed can stand. */
static const char *in_words(const struct summary *summary)
{
    struct arena *arena = summary->arena;
    string_list parts = {0};

    LIST_PUSH(arena, parts, strings_join(arena, summary->notes, "\n"));
    if (*summary->output)
        LIST_PUSH(arena, parts, arena_format(arena, "stdout:\n%s", summary->output));
    if (*summary->errors)
        LIST_PUSH(arena, parts, arena_format(arena, "stderr:\n%s", summary->errors));
    FOR_EACH (file, summary->files)
        LIST_PUSH(arena, parts,
                  arena_format(arena, "/output/%s (%" PRIu64 " bytes%s%s)%s%s", file->name, file->bytes,
                               file->image ? ", attached as an image"
                               : file->uri ? ", kept as the resource "
                                           : "",
                               file->uri ? file->uri : "", file->text ? ":\n" : "",
                               file->text ? file->text : ""));
    return strings_join(arena, parts, "\n\n");
}

static void put_content(const struct summary *summary, struct json_writer *writer)
{
    json_open_array(writer, "content");
    json_open_object(writer, NULL);
    json_put_string(writer, "type", "text");
    json_put_string(writer, "text", in_words(summary));
    json_close_object(writer);
    FOR_EACH (file, summary->files) {
        if (!file->image)
            continue;
        json_open_object(writer, NULL);
        json_put_string(writer, "type", "image");
        json_put_string(writer, "mimeType", file->image_type);
        json_put_string(writer, "data", file->image);
        json_close_object(writer);
    }
    json_close_array(writer);
}

static void put_losses(const struct summary *summary, struct json_writer *writer)
{
    json_open_array(writer, "incomplete");
    for (size_t i = 0; i < summary->losses.count && i < MAX_LOSSES_TOLD; i++) {
        const struct loss *loss = &summary->losses.items[i];

        json_open_object(writer, NULL);
        json_put_string(writer, "subject", short_line(summary->arena, loss->subject));
        json_put_string(writer, "reason", short_line(summary->arena, loss->reason));
        if (loss->key)
            json_put_string(writer, "key", loss->key);
        json_close_object(writer);
    }
    json_close_array(writer);
}

static void put_structure(const struct summary *summary, struct json_writer *writer)
{
    const struct outcome *outcome = summary->result->outcome;

    json_open_object(writer, "structuredContent");
    json_put_string(writer, "execution", summary->result->execution);
    json_put_string(writer, "ending", name_of(ending_names, (int)outcome->ending));
    json_put_i64(writer, "exitCode", outcome->exit_code.value);
    json_put_strings(writer, "notes", summary->notes);
    json_put_string(writer, "stdout", summary->output);
    json_put_string(writer, "stderr", summary->errors);
    json_put_strings(writer, "deniedHosts", summary->denied);
    json_open_array(writer, "files");
    FOR_EACH (file, summary->files) {
        json_open_object(writer, NULL);
        json_put_string(writer, "name", file->name);
        json_put_u64(writer, "bytes", file->bytes);
        if (file->text)
            json_put_string(writer, "text", file->text);
        if (file->base64)
            json_put_string(writer, "base64", file->base64);
        if (file->uri)
            json_put_string(writer, "uri", file->uri);
        json_close_object(writer);
    }
    json_close_array(writer);
    put_losses(summary, writer);
    json_close_object(writer);
}

void report_for_mcp(FILE *out, const struct task_result *result, const char *artifacts)
{
    OWNED_ARENA arena = {0};
    struct summary summary = {.arena = &arena, .result = result};
    struct json_writer *writer = json_begin(&arena, JSON_ONE_LINE);

    LIST_PUSH(&arena, summary.parts, (struct bytes){0}); /* The JSON comes first, and is known last. */
    tell_ending(&summary);
    tell_losses(&summary);
    tell_network(&summary);
    summary.output = read_stream(&summary, "stdout", result->capture.output, MAX_SHOWN_STDOUT_BYTES);
    summary.errors = read_stream(&summary, "stderr", result->capture.errors, MAX_SHOWN_STDERR_BYTES);
    if (artifacts && result->outcome->artifacts.count > 0)
        copy_files(&summary, artifacts);
    add_files(&summary);
    json_open_object(writer, NULL);
    put_content(&summary, writer);
    put_structure(&summary, writer);
    json_put_bool(writer, "isError",
                  result->outcome->ending != ENDING_EXITED || result->outcome->exit_code.value != 0 ||
                      summary.losses.count > 0);
    json_close_object(writer);
    summary.parts.items[0] = json_end(writer);

    const struct bytes report = parts_pack(&arena, summary.parts);
    (void)fwrite(report.data, 1, report.length, out);
}
