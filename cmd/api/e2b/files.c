/* E2B's route /files, and its downloads. */
#include "cmd/api/e2b/file_access.h"

#include "base/fd.h"
#include "base/path.h"
#include "cmd/api/e2b/held_body.h"
#include "cmd/api/e2b/routes.h"

#include <ctype.h>
#include <string.h>

/* The name is escaped as RFC 8187 has it, so that none of its characters means anything in the header. */
static const char *disposition_of(struct arena *arena, const char *path)
{
    static const char lead[] = "attachment; filename*=UTF-8''";
    const char *name = path_leaf(path);
    char *header = arena_alloc(arena, sizeof lead + 3 * strlen(name), 1);

    for (char *end = stpcpy(header, lead); *name; name++) {
        const bool is_plain = isalnum((unsigned char)*name) || strchr("-._", *name);

        end += is_plain ? sprintf(end, "%c", *name) : sprintf(end, "%%%02X", (unsigned char)*name);
    }
    return header;
}

static void download(struct request *request)
{
    struct arena *arena = request->arena;
    const char *path = request_query(request, "path");
    OWNED_FD warden = files_open(request, false);
    string_list words = {0};
    struct error err;

    if (warden < 0)
        return;
    LIST_PUSH(arena, words, OPERATION_READ);
    if (!words_add_path(arena, &words, path, &err)) {
        respond_error(request, 400, "%s", err.message);
        return;
    }

    /* All sandboxes' links share the API's origin, so a browser must never run a download as a page. */
    struct pair headers[] = {{"Content-Disposition", disposition_of(arena, path)},
                             {"X-Content-Type-Options", "nosniff"},
                             {"Content-Security-Policy", "sandbox; default-src 'none'"},
                             {"Cache-Control", "no-store"}};
    struct held_body body = {request, OCTET_STREAM, .headers = {headers, COUNT_OF(headers), 0}};
    struct session_message *message = arena_alloc(arena, 1, sizeof *message);

    if (!files_ask(request, warden, words, false))
        return;
    do {
        if (!files_receive(request, warden, message) ||
            (message->kind == SESSION_STDOUT && !held_body_add(&body, message->payload)))
            return;
    } while (message->kind != SESSION_END);
    held_body_end(&body);
}

const struct route file_routes[] = {
    {"GET", "/files", download, .address_is_optional = true},
    {"POST", "/files", files_upload, .address_is_optional = true},
    {0},
};
