/* POST /files: one file as the whole body, or several as the parts of a form. Each is an operation of its
 * own, which is told that its input has ended only once the file is known to be whole. */
#include "cmd/api/e2b/file_access.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/api/e2b/decoded_body.h"
#include "cmd/api/e2b/multipart.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

#define METADATA_HEADER "X-Metadata-"

/* The answer describes every file, so this bounds how many one request may have: some tens of thousands. */
enum { MAX_DESCRIBED_BYTES = 4 << 20 };

struct upload {
    struct request *request;
    struct decoded_body *body;
    const char *path; /* from the query; may be NULL */
    pair_list metadata;
    int warden; /* for the file that is being written, or else for the next; -1 until that needs one */
    struct session_message *message;
    struct json_writer *answer;
    size_t files, described_bytes;
};

static void upload_close(struct upload *upload)
{
    fd_close(&upload->warden);
}

static bool refuse(const struct upload *upload, unsigned status, const char *reason)
{
    respond_error(upload->request, status, "%s", reason);
    return false;
}

static bool is_printable_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

/* As at E2B, a key is put in lower case, and the first value of a repeated one counts. */
static bool read_metadata(struct upload *upload)
{
    struct arena *arena = upload->request->arena;
    size_t total = 0;

    FOR_EACH (header, upload->request->headers) {
        if (strncasecmp(header->key, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;

        char *key = arena_strdup(arena, header->key + strlen(METADATA_HEADER));
        const size_t name_bytes = strlen(METADATA_PREFIX) + strlen(key);
        for (char *letter = key; *letter; letter++)
            *letter = (char)tolower((unsigned char)*letter);
        if (!*key || strchr(key, '=') || name_bytes > MAX_METADATA_NAME_BYTES)
            return refuse(upload, 400, "a metadata key must have 1 to 246 characters, and no \"=\"");
        if (!is_printable_ascii(key) || !is_printable_ascii(header->value))
            return refuse(upload, 400, "metadata must be printable ASCII");
        if (pairs_find(upload->metadata, key))
            continue;
        total += name_bytes + strlen(header->value);
        if (total > MAX_METADATA_BYTES)
            return refuse(upload, 400, "the metadata is larger than 4096 bytes");
        LIST_PUSH(arena, upload->metadata, (struct pair){key, header->value});
    }
    return true;
}

static bool begin_file(struct upload *upload, const char *path)
{
    OWNED_ARENA arena = {0};
    string_list words = {0};
    struct error err;

    if (upload->described_bytes > MAX_DESCRIBED_BYTES)
        return refuse(upload, 413,
                      arena_format(&arena, "the request has too many files: only the first %zu were written",
                                   upload->files));
    LIST_PUSH(&arena, words, OPERATION_WRITE);
    if (!words_add_path(&arena, &words, path, &err))
        return refuse(upload, 400, err.message);
    FOR_EACH (pair, upload->metadata)
        LIST_PUSH(&arena, words, arena_format(&arena, OPTION_METADATA "%s=%s", pair->key, pair->value));
    if (upload->warden < 0)
        upload->warden = files_open(upload->request, true);
    return upload->warden >= 0 && files_ask(upload->request, upload->warden, words, true);
}

/* Waits for the operation's end, and gathers its output in `lines`. */
static bool await_end(const struct upload *upload, struct operation_lines *lines)
{
    struct session_message *message = upload->message;
    struct error err;

    do {
        if (!files_receive(upload->request, upload->warden, message))
            return false;
        if (message->kind == SESSION_STDOUT && !operation_lines_add(lines, message->payload, &err))
            return refuse(upload, 500, err.message);
    } while (message->kind != SESSION_END);
    return true;
}

/* The warden closes the connection when the operation fails, and its last message says why. */
static bool send_message(const struct upload *upload, enum session_kind kind, const char *bytes,
                         size_t length)
{
    OWNED_LINES ignored = {0};

    if (request_wait(upload->request, upload->warden, POLLOUT, NEVER) != WAIT_READY)
        return false;
    return session_send(upload->warden, kind, bytes, length) ||
           (await_end(upload, &ignored) && refuse(upload, 500, "the sandbox did not take the whole file"));
}

static bool add_to_file(const struct upload *upload, struct bytes data)
{
    for (size_t sent = 0; sent < data.length; sent += MAX_SESSION_PAYLOAD)
        if (!send_message(upload, SESSION_INPUT, data.data + sent,
                          MIN(data.length - sent, MAX_SESSION_PAYLOAD)))
            return false;
    return true;
}

static bool end_file(struct upload *upload)
{
    OWNED_ARENA arena = {0};
    OWNED_LINES lines = {0};
    struct file_entry entry;
    struct bytes line = {arena_strdup(&arena, ""), 0};
    struct error err;

    if (!send_message(upload, SESSION_INPUT_END, NULL, 0) || !await_end(upload, &lines))
        return false;
    (void)operation_lines_take(&lines, &line);
    if (!schema_parse(&arena, "the sandbox's answer", line, &file_entry_schema, &entry, &err))
        return refuse(upload, 500, err.message);
    fd_close(&upload->warden);
    upload->files++;
    upload->described_bytes += line.length;

    json_open_object(upload->answer, NULL);
    json_put_string(upload->answer, "name", path_leaf(entry.path));
    json_put_string(upload->answer, "type", "file");
    json_put_string(upload->answer, "path", entry.path);
    if (entry.metadata.count > 0)
        schema_encode(&schema_pairs, &entry.metadata, "metadata", upload->answer);
    json_close_object(upload->answer);
    return true;
}

/* The file is opened only once the body has begun well, so that a wrong encoding destroys nothing. */
static bool take_whole_body(struct upload *upload)
{
    struct bytes piece;

    if (!decoded_body_read(upload->body, &piece) || !begin_file(upload, upload->path))
        return false;
    while (piece.length > 0)
        if (!add_to_file(upload, piece) || !decoded_body_read(upload->body, &piece))
            return false;
    return end_file(upload);
}

static bool begin_part(struct upload *upload, const struct multipart *form)
{
    if (!text_equal(form->name, "file"))
        return refuse(upload, 400,
                      arena_format(upload->request->arena,
                                   "the form's field \"%.80s\" is not supported: send only \"file\"",
                                   form->name));
    if (upload->path && upload->files > 0)
        return refuse(upload, 400,
                      "the query names one path, but the form has several files: only the first was written");
    return begin_file(upload, upload->path ? upload->path : form->filename);
}

static bool take_piece_of_form(struct upload *upload, struct multipart *form, struct bytes piece)
{
    struct error err;
    bool taken = true;

    while (taken) {
        switch (multipart_next(form, &piece, &err)) {
        case MULTIPART_NEEDS_INPUT:
            return true;
        case MULTIPART_HEAD:
            taken = begin_part(upload, form);
            break;
        case MULTIPART_DATA:
            taken = add_to_file(upload, form->data);
            break;
        case MULTIPART_PART_END:
            taken = end_file(upload);
            break;
        case MULTIPART_MALFORMED:
            return refuse(upload, 400, err.message);
        }
    }
    return false;
}

static bool take_form(struct upload *upload, const char *type)
{
    struct multipart *form = arena_alloc(upload->request->arena, 1, sizeof *form);
    struct bytes piece;
    struct error err;

    if (!multipart_begin(form, type, &err))
        return refuse(upload, 400, err.message);
    do {
        if (!decoded_body_read(upload->body, &piece) || !take_piece_of_form(upload, form, piece))
            return false;
    } while (piece.length > 0);
    if (!multipart_is_complete(form))
        return refuse(upload, 400, "the form ends before its last boundary");
    return upload->files > 0 || refuse(upload, 400, "the form has no file");
}

static bool take_body(struct upload *upload)
{
    const char *type = request_header(upload->request, "Content-Type");

    if (media_type_is(type, "multipart/form-data"))
        return take_form(upload, type);
    if (media_type_is(type, OCTET_STREAM))
        return take_whole_body(upload);
    return refuse(upload, 415, "the Content-Type must be multipart/form-data or " OCTET_STREAM);
}

void files_upload(struct request *request)
{
    const char *path = request_query(request, "path");
    OWNED_DECODED_BODY body = {.request = request};
    CLEANUP(upload_close)
    struct upload upload = {.request = request,
                            .body = &body,
                            .path = text_is_empty(path) ? NULL : path,
                            .warden = files_open(request, true)};

    if (upload.warden < 0 || !read_metadata(&upload) || !decoded_body_open(&body))
        return;
    upload.message = arena_alloc(request->arena, 1, sizeof *upload.message);
    upload.answer = json_begin(request->arena, JSON_ONE_LINE);
    json_open_array(upload.answer, NULL);

    const bool taken = take_body(&upload);
    json_close_array(upload.answer);

    const struct bytes answer = json_end(upload.answer);
    if (taken)
        respond(request, 200, JSON_TYPE, answer);
}
