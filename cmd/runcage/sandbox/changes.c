/* `sandbox diff` and `sandbox apply`. A sandbox's warden does the work, and for a snapshot this process does.
 */
#include "cmd/runcage/sandbox/changes.h"

#include "base/fd.h"
#include "base/output.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/runcage/sandbox/client.h"
#include "libcontainer-c/storage/snapshot.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct printer {
    bool to_terminal;

    /* What has come and is not printed yet: the start of a character, and all the notes. */
    LIST(char) rest, notes;
    struct arena *arena;
};

void tell(const char *line)
{
    OWNED_ARENA arena = {0};
    char *text = arena_strdup(&arena, line);

    text_make_printable(text);
    text = arena_format(&arena, "runcage: %s\n", text);
    (void)!output_write(STDERR_FILENO, text, strlen(text));
}

/* A character that reorders the text around it could hide what a line does from its reader. */
static bool reorders_text(const char *character, size_t length)
{
    const unsigned char *bytes = (const unsigned char *)character;

    return length == 3 && bytes[0] == 0xe2 &&
           ((bytes[1] == 0x80 && bytes[2] >= 0xaa && bytes[2] <= 0xae) ||
            (bytes[1] == 0x81 && bytes[2] >= 0xa6 && bytes[2] <= 0xa9));
}

/* Unless this is the end, a character may go on in the next piece, so the last few bytes wait. */
static void print_escaped(struct printer *printer, bool at_end)
{
    const size_t count = printer->rest.count;
    size_t at = 0;

    while (at + (at_end ? 0 : 3) < count) {
        const char *next = printer->rest.items + at;
        const size_t length = text_utf8_length(next, count - at);
        const bool is_plain = *next == '\n' || *next == '\t' ||
                              (length > 0 && !text_is_control(next, length) && !reorders_text(next, length));

        if (is_plain)
            (void)fwrite(next, 1, length, stdout);
        else
            printf("\\x%02x", (unsigned char)*next);
        at += is_plain ? length : 1;
    }
    if (at > 0)
        memmove(printer->rest.items, printer->rest.items + at, count - at);
    printer->rest.count -= at;
}

static bool print_piece(void *context, enum session_kind kind, const char *bytes, size_t length)
{
    struct printer *printer = context;

    if (kind == SESSION_STDOUT && !printer->to_terminal)
        return fwrite(bytes, 1, length, stdout) == length;
    for (size_t i = 0; i < length; i++)
        LIST_PUSH(printer->arena, *(kind == SESSION_STDOUT ? &printer->rest : &printer->notes), bytes[i]);
    print_escaped(printer, false);
    return true;
}

/* The notes come last, where a long patch does not push them off the screen. */
static void print_rest(struct printer *printer)
{
    print_escaped(printer, true);
    (void)fflush(stdout);
    LIST_PUSH(printer->arena, printer->notes, '\0');
    for (char *rest = printer->notes.items, *line; (line = strsep(&rest, "\n")) && *line;)
        tell(line);
}

static bool ask_warden(struct call *call, const char *id, const struct session_request *request,
                       struct printer *printer, struct session_end *end, struct error *err)
{
    struct session_message *message = arena_alloc(call->arena, 1, sizeof *message);
    OWNED_FD connection = client_begin(call, id, request, err);

    if (connection < 0)
        return false;
    for (session_receive(connection, message); message->kind != SESSION_END;
         session_receive(connection, message))
        if (!print_piece(printer, message->kind, message->payload.data, message->payload.length))
            return fail_errno(err, "write to stdout");
    *end = message->end;
    return end->status == SESSION_DONE || client_fail(call, id, end, err);
}

/* No execution belongs to the apply of a snapshot, so its record has the start of the digest for an ID. */
static bool describe_apply(struct call *call, const struct image *image, struct provenance *provenance,
                           struct error *err)
{
    struct policy policy;

    if (!runtime_load_policy(call->arena, &call->runtime, &policy, err))
        return false;
    *provenance = (struct provenance){
        .log = runtime_audit_settings(call->arena, &policy),
        .execution = arena_strndup(call->arena, strchr(image->digest, ':') + 1, EXECUTION_ID_DIGITS),
        .container = image->name};
    return true;
}

static bool review_snapshot(struct call *call, const struct image_store *store, const struct image *image,
                            const struct session_request *request, struct printer *printer,
                            struct session_end *end, struct error *err)
{
    const struct project_origin origin = snapshot_project_origin(call->arena, store, image);
    struct project project = {.layers = origin.layers, .upper = -1};
    struct review review = {call->arena, &project, !runtime_has_host_privilege(), .memory = -1};
    struct provenance provenance;

    if (!origin.baseline)
        return fail(err, "%s has no project: it was made without --workspace", image->name);
    if ((request->ask == ASK_APPLY && !describe_apply(call, image, &provenance, err)) ||
        !baseline_open(AT_FDCWD, origin.baseline, &project.baseline, err))
        return false;
    *end = changes_answer(
        &review, request,
        (struct apply_options){runtime_images(call->arena), .provenance = &provenance, .view = -1},
        &(struct answer_sink){print_piece, printer});
    baseline_close(&project.baseline);
    *err = end->error;
    return end->status == SESSION_DONE;
}

/* A sandbox's whole name or ID comes first, then a snapshot's name, and then the start of an ID. */
static bool is_snapshot(struct call *call, const char *given, struct image_store *store, struct image *image)
{
    struct session_record record;
    struct error absent;

    if (lasting_find(call->arena, &call->runtime, given, &record, &absent) &&
        (text_equal(record.id, given) || text_equal(record.settings.name, given)))
        return false;
    return image_store_open(call->arena, runtime_images(call->arena), store, &absent) &&
           image_find(call->arena, store, NULL, given, image, &absent);
}

static bool review(struct call *call, const struct session_request *request, struct error *err)
{
    const char *given = call->operands.items[0];
    struct printer printer = {.to_terminal = isatty(STDOUT_FILENO), .arena = call->arena};
    OWNED_IMAGE_STORE store = NO_IMAGE_STORE;
    struct session_end end = {0};
    struct image image;
    bool done = false;

    if (is_snapshot(call, given, &store, &image)) {
        done = review_snapshot(call, &store, &image, request, &printer, &end, err);
    } else {
        const char *id = client_find(call, given, err);

        done = id && ask_warden(call, id, request, &printer, &end, err);
    }
    print_rest(&printer);
    call->exit_status = end.exit_code;
    return done;
}

struct diff_flags {
    bool stat;
};

static bool diff(struct call *call, struct error *err)
{
    const struct diff_flags *flags = call->flags;

    return review(
        call, &(struct session_request){ASK_DIFF, .number = flags->stat ? DIFF_FILES | DIFF_SUM : DIFF_PATCH},
        err);
}

struct apply_flags {
    string_list except;
};

static bool apply(struct call *call, struct error *err)
{
    const struct apply_flags *flags = call->flags;
    struct session_request request = {.ask = ASK_APPLY};

    FOR_EACH (given, flags->except) {
        const char *path = path_clean(call->arena, *given) + 1;

        if (**given == '/' || !*path)
            return fail(err, "--except \"%s\": expected a path within the project, such as src/main.c",
                        *given);
        LIST_PUSH(call->arena, request.args, path);
    }
    return review(call, &request, err);
}

static const struct flag diff_flags[] = {
    FLAG(struct diff_flags, "stat", NULL, NULL, "list the files and sum the changes, in place of the patch",
         stat),
    {0},
};

const struct verb verb_sandbox_diff = {
    .name = "sandbox diff",
    TAKES_ID,
    .summary = "print what a sandbox or a snapshot has changed in its project, as a patch",
    .flags = diff_flags,
    .flags_size = sizeof(struct diff_flags),
    .takes_global_flags = true,
    .run = diff,
};

static const struct flag apply_flags[] = {
    REPEATED_FLAG(struct apply_flags, "except", NULL, "PATH",
                  "leave this file or directory as the host has it", except),
    {0},
};

const struct verb verb_sandbox_apply = {
    .name = "sandbox apply",
    TAKES_ID,
    .summary = "make those changes in the host's directory, all or none",
    .flags = apply_flags,
    .flags_size = sizeof(struct apply_flags),
    .takes_global_flags = true,
    .run = apply,
};
