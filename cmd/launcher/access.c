/* Who may ask for what. Each request is judged by its own credential, and the key store is read each time, so
 * making and revoking a key need no reload. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/log.h"
#include "base/parts.h"

#include <errno.h>
#include <string.h>

static bool takes_credential(const struct api_request *request)
{
    switch (request->credential.kind) {
    case CREDENTIAL_KEY:
        return true;
    case CREDENTIAL_ACCESS_TOKEN:
        return request->kind == API_OPEN || request->kind == API_UPLOAD;
    case CREDENTIAL_TRAFFIC_TOKEN:
        return request->kind == API_OPEN && request->port != 0;
    default:
        return false;
    }
}

/* Leaves `caller` alone if the credential is missing or wrong. Fails only if it could not be checked. */
static __attribute__((noinline)) bool identify(const struct launcher *launcher,
                                               const struct api_request *request, struct caller *caller,
                                               struct error *err)
{
    return !launcher->settings.listen || !takes_credential(request) ||
           credential_check(&request->credential, request->sandbox, caller, err) || err->code == ENOENT;
}

/* Returns what a caller without a valid credential lacks for this request, or NULL if it may go on. */
static const char *what_is_lacking(const struct client *client, const struct api_request *request)
{
    const bool shown = request->credential.kind != CREDENTIAL_NONE;
    const bool for_sandboxes = request->kind == API_CREATE || request->kind == API_LIST ||
                               request->kind == API_REVIVE || request->kind == API_SNAPSHOTS ||
                               request->kind == API_TEMPLATE || request->kind == API_UPLOAD ||
                               request->kind == API_OPEN;

    if (request->kind == API_HEALTH || request->kind == API_OPEN_LINK ||
        (request->kind == API_OPEN && request->port != 0))
        return NULL;
    if (!client->launcher->settings.listen)
        return for_sandboxes ? "this server takes no API keys: it was started without --listen" : NULL;
    if (request->credential.kind == CREDENTIAL_KEY)
        return "the API key is unknown, or has been revoked";
    if (request->kind == API_UPLOAD)
        return "the upload's URL is not valid, or its API key has been revoked";
    if (request->kind == API_OPEN)
        return shown ? "the access token is not this sandbox's, or its API key has been revoked"
                     : "this needs the sandbox's access token in X-Access-Token, or an API key in X-API-Key";
    return shown || for_sandboxes || client->uid == NO_UID
               ? "this needs an API key in X-API-Key (to make one: runcage key create)"
               : NULL;
}

/* The metrics and the cause of ill health are about the host and all its tenants, so no key gets them. */
static void answer_question(const struct client *client, const struct api_request *request,
                            const struct caller *caller)
{
    OWNED_ARENA arena = {0};
    OWNED_FD body = -1;
    const bool is_local = caller->tenant < STRANGERS;
    struct error err;

    if (request->kind == API_METRICS && !is_local) {
        client_refuse(client, request->id, ANSWER_REFUSED,
                      "metrics are given only on the Unix socket (--socket)");
        return;
    }
    if (request->kind == API_METRICS)
        body = file_in_memory("metrics", metrics_text(&arena, client->launcher), &err);
    else if (health_check(client->launcher, &err))
        body = file_in_memory("health", part_of_text("{\"status\":\"ok\"}\n"), &err);
    if (body >= 0)
        service_send(client->channel, &(struct api_answer){ANSWER_DONE, .id = request->id},
                     sizeof(struct api_answer), body);
    else
        client_refuse(client, request->id, ANSWER_UNHEALTHY,
                      is_local ? err.message : "the server is unhealthy, and its log says why");
}

/* This is on the path of every command, so it needs no worker. Returns false if the sandbox is gone. */
static bool open_by_token(const struct client *client, const struct api_request *request,
                          const struct caller *caller)
{
    struct api_answer answer = {ANSWER_DONE, request->id, .tenant = caller->tenant};
    OWNED_FD warden = sandbox_open(client->launcher, request->sandbox, caller,
                                   request->port != 0 ? RIGHTS_PORT : RIGHTS_WORK, request->port, &answer);

    if (answer.kind == ANSWER_NO_SANDBOX)
        return false;
    service_send(client->channel, &answer, sizeof answer, warden);
    return true;
}

static void dispatch(struct client *client, const struct api_request *request, const struct caller *caller,
                     int *file)
{
    const bool has_token =
        request->kind == API_OPEN && *caller->key.id && request->credential.kind != CREDENTIAL_KEY;

    if (request->kind == API_IDENTIFY)
        service_send(client->channel,
                     &(struct api_answer){ANSWER_DONE, request->id, .tenant = caller->tenant},
                     sizeof(struct api_answer), -1);
    else if (request->kind == API_HEALTH || request->kind == API_METRICS)
        answer_question(client, request, caller);
    else if (!has_token || !open_by_token(client, request, caller))
        request_submit(client, request, caller, file);
}

void access_decide(struct client *client, struct api_request *request, int *file)
{
    struct caller caller = {.tenant = client->uid};
    struct error err;

    request->credential.value.text[TOKEN_LENGTH] = request->sandbox[SESSION_ID_LENGTH] = '\0';

    const bool checked = identify(client->launcher, request, &caller, &err);
    explicit_bzero(&request->credential.value, sizeof request->credential.value);
    credentials_wipe_stack();

    const char *lacking = *caller.key.id ? NULL : what_is_lacking(client, request);
    if (!checked) {
        log_error("%s", err.message);
        client_refuse(client, request->id, ANSWER_FAILED, "the key store could not be read");
    } else if (lacking) {
        client_refuse(client, request->id, ANSWER_UNAUTHENTICATED, lacking);
    } else if (caller.tenant != STRANGERS && !client_adopt(client, &caller)) {
        client_refuse(client, request->id, ANSWER_BUSY, TOO_MANY_CONNECTIONS);
    } else {
        dispatch(client, request, &caller, file);
    }
}
