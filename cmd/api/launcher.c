#include "cmd/api/launcher.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/unix_message.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

struct api_credential credential_of(enum credential_kind kind, const char *shown)
{
    struct api_credential credential = {.kind = shown ? kind : CREDENTIAL_NONE};

    if (shown && kind == CREDENTIAL_KEY)
        text_format(credential.value.text, sizeof credential.value.text, "%s",
                    digest_of(shown, strlen(shown)).hex);
    else if (shown && strlen(shown) == TOKEN_LENGTH)
        memcpy(credential.value.text, shown, TOKEN_LENGTH);
    return credential;
}

unsigned launcher_status(const struct api_answer *answer)
{
    static const unsigned statuses[ANSWER_TOOL_FACTS + 1] = {
        [ANSWER_DONE] = 200,        [ANSWER_MALFORMED] = 400,  [ANSWER_UNAUTHENTICATED] = 401,
        [ANSWER_REFUSED] = 403,     [ANSWER_NO_SANDBOX] = 404, [ANSWER_BUSY] = 429,
        [ANSWER_OVER_LIMIT] = 429,  [ANSWER_UNHEALTHY] = 503,  [ANSWER_PARKED] = 409,
        [ANSWER_NO_TEMPLATE] = 404,
    };

    return statuses[answer->kind] ? statuses[answer->kind] : 500;
}

static bool fail_as(struct api_answer *answer, enum api_answer_kind kind, const char *message)
{
    answer->kind = kind;
    return fail(&answer->error, "%s", message);
}

/* `document` goes with the request, unless `schema` is NULL. */
static bool send_request(int channel, const struct api_request *request, const struct schema *schema,
                         const void *document, struct api_answer *answer)
{
    OWNED_ARENA arena = {0};
    OWNED_FD file =
        schema ? file_in_memory("request", schema_format(&arena, schema, document), &answer->error) : -1;

    if (schema && file < 0) {
        answer->kind = ANSWER_FAILED;
        return false;
    }
    service_send(channel, request, sizeof *request, file);
    return true;
}

/* `file` is NULL if the answer should have none. */
static bool receive_answer(int channel, struct api_answer *answer, int *file)
{
    (void)TEMP_FAILURE_RETRY(poll(&(struct pollfd){channel, POLLIN, 0}, 1, -1));
    if (unix_receive(channel, answer, sizeof *answer, file) != sizeof *answer)
        return fail_as(answer, ANSWER_UNHEALTHY, "the server is closing this connection");
    if (answer->kind == ANSWER_DONE && file && *file < 0)
        return fail_as(answer, ANSWER_FAILED, "the server has no descriptor left");
    return answer->kind == ANSWER_DONE;
}

static bool receive_document(struct arena *arena, int channel, const struct schema *schema, void *document,
                             struct api_answer *answer)
{
    OWNED_FD file = -1;
    struct bytes text;

    if (!receive_answer(channel, answer, &file))
        return false;
    if (file_read_fd(arena, file, "the launcher's answer", JSON_MAX_BYTES, &text, &answer->error) &&
        schema_parse(arena, "the launcher's answer", text, schema, document, &answer->error))
        return true;
    answer->kind = ANSWER_FAILED;
    return false;
}

bool launcher_identify(int channel, struct api_credential key, struct api_answer *answer)
{
    return send_request(channel, &(struct api_request){API_IDENTIFY, .credential = key}, NULL, NULL,
                        answer) &&
           receive_answer(channel, answer, NULL);
}

bool launcher_create(struct arena *arena, int channel, struct api_credential key, uint32_t base,
                     const struct sandbox_request *asked, struct session_record *record,
                     struct api_answer *answer)
{
    const struct api_request request = {API_CREATE, .base = base, .credential = key};

    return send_request(channel, &request, &sandbox_request_schema, asked, answer) &&
           receive_document(arena, channel, &session_record_schema, record, answer);
}

bool launcher_revive(struct arena *arena, int channel, struct api_credential key,
                     const struct sandbox_request *asked, struct session_record *record,
                     struct api_answer *answer)
{
    return send_request(channel, &(struct api_request){API_REVIVE, .credential = key},
                        &sandbox_request_schema, asked, answer) &&
           receive_document(arena, channel, &session_record_schema, record, answer);
}

bool launcher_list_snapshots(struct arena *arena, int channel, struct api_credential key,
                             snapshot_list *snapshots, struct api_answer *answer)
{
    return send_request(channel, &(struct api_request){API_SNAPSHOTS, .credential = key}, NULL, NULL,
                        answer) &&
           receive_document(arena, channel, &snapshot_list_schema, snapshots, answer);
}

bool launcher_list(struct arena *arena, int channel, struct api_credential key, session_record_list *records,
                   struct api_answer *answer)
{
    return send_request(channel, &(struct api_request){API_LIST, .credential = key}, NULL, NULL, answer) &&
           receive_document(arena, channel, &session_record_list_schema, records, answer);
}

bool launcher_template(struct arena *arena, int channel, struct api_credential key, uint32_t base,
                       const struct template_request *asked, struct template_answer *result,
                       struct api_answer *answer)
{
    const struct api_request request = {API_TEMPLATE, .base = base, .credential = key};

    return send_request(channel, &request, &template_request_schema, asked, answer) &&
           receive_document(arena, channel, &template_answer_schema, result, answer);
}

int launcher_upload(int channel, const char *token, const struct template_request *asked,
                    struct api_answer *answer)
{
    struct api_request request = {API_UPLOAD, .credential = credential_of(CREDENTIAL_ACCESS_TOKEN, token)};
    OWNED_FD connection = -1;

    upload_subject(asked->files_hash, asked->expiry, request.sandbox);
    return send_request(channel, &request, &template_request_schema, asked, answer) &&
                   receive_answer(channel, answer, &connection)
               ? fd_take(&connection)
               : -1;
}

/* Text that cannot be an ID is sent as "-", which the launcher answers as it does any unknown ID. */
static int open_sandbox(int channel, struct api_request request, const char *sandbox,
                        const struct signed_link *link, struct api_answer *answer)
{
    OWNED_FD connection = -1;

    if (sandbox)
        text_format(request.sandbox, sizeof request.sandbox, "%s",
                    strlen(sandbox) == SESSION_ID_LENGTH ? sandbox : "-");
    return send_request(channel, &request, link ? &signed_link_schema : NULL, link, answer) &&
                   receive_answer(channel, answer, &connection)
               ? fd_take(&connection)
               : -1;
}

int launcher_open(int channel, struct api_credential credential, const char *sandbox, uint16_t port,
                  struct api_answer *answer)
{
    return open_sandbox(channel, (struct api_request){API_OPEN, .credential = credential, .port = port},
                        sandbox, NULL, answer);
}

int launcher_open_link(int channel, const struct signed_link *link, const char *sandbox,
                       struct api_answer *answer)
{
    return open_sandbox(channel, (struct api_request){.kind = API_OPEN_LINK}, sandbox, link, answer);
}
