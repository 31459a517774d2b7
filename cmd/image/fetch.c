/* Pulls from a registry, by the OCI distribution specification and Docker's token authentication. */
#include "base/fd.h"
#include "base/text.h"
#include "cmd/image/blob.h"
#include "cmd/image/channel.h"
#include "cmd/image/http.h"
#include "cmd/image/jobs.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <nettle/base64.h>
#include <string.h>
#include <unistd.h>

#define MANIFEST_TYPES                                                                      \
    "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, " \
    "application/vnd.docker.distribution.manifest.list.v2+json, "                           \
    "application/vnd.docker.distribution.manifest.v2+json"

enum { MAX_TOKEN_ANSWER = 128 << 10, MAX_TENANT_PULL_S = 30 * 60 };

struct registry {
    struct arena *arena;
    const struct image_job *job;
    struct image_reference reference;
    struct http_client client;
    const char *authorization; /* may be NULL */
    uint64_t downloaded;
};

static const char *basic_authorization(struct arena *arena, const struct registry_login *login)
{
    if (!login->username || !login->password)
        return NULL;

    const char *pair = arena_format(arena, "%s:%s", login->username, login->password);
    char *encoded = arena_alloc(arena, BASE64_ENCODE_RAW_LENGTH(strlen(pair)) + 1, 1);
    base64_encode_raw(encoded, strlen(pair), (const uint8_t *)pair);
    return arena_format(arena, "Basic %s", encoded);
}

/* Reads one parameter from a challenge such as: Bearer realm="https://a/token",service=a */
static const char *challenge_parameter(struct arena *arena, const char *challenge, const char *name)
{
    char *value = arena_alloc(arena, strlen(challenge) + 1, 1);

    for (const char *at = challenge; *(at += strspn(at, " \t,"));) {
        const size_t key_length = strcspn(at, "= \t,");
        const bool wanted = key_length == strlen(name) && strncasecmp(at, name, key_length) == 0;
        size_t length = 0;

        at += key_length;
        if (*at != '=')
            continue;

        const bool quoted = *++at == '"';
        for (at += quoted; *at && !strchr(quoted ? "\"" : " \t,", *at); at++) {
            at += quoted && at[0] == '\\' && at[1];
            value[length++] = *at;
        }
        at += quoted && *at;
        value[length] = '\0';
        if (wanted)
            return value;
    }
    return NULL;
}

static const char *text_in_json(struct arena *arena, struct bytes body, const char *list, const char *key)
{
    const struct json *root;

    if (!json_parse(arena, "the answer", body, JSON_STRICT, &root, &(struct error){0}))
        return NULL;

    const struct json *value = json_member(list ? json_first(json_member(root, list)) : root, key);
    return value && value->type == JSON_STRING && value->text[0] ? value->text : NULL;
}

static bool fail_with_status(struct arena *arena, const struct registry *registry,
                             const struct http_response *response, struct error *err)
{
    const struct registry_login *login = &registry->job->login;
    const char *said = text_in_json(arena, response->body, "errors", "message");
    const bool denied = response->status == 401 || response->status == 403;
    const char *advice = "";

    if (denied && registry->job->for_tenant)
        advice = "; a request can pull only public images";
    else if (denied && (login->password || login->identity_token || login->registry_token))
        advice = "; there is no such image, or your Docker credentials do not open it";
    else if (denied)
        advice = "; there is no such image, or it needs `docker login`";
    fail(err, "the registry answered %ld%s%.200s%s", response->status, said ? ": " : "", said ? said : "",
         advice);
    err->code = denied ? EACCES : response->status == 404 ? ENOENT : 0;
    return false;
}

static struct http_request token_request(struct arena *arena, const struct registry *registry,
                                         const char *realm, const char *service)
{
    const struct registry_login *login = &registry->job->login;
    const char *scope = arena_format(arena, "repository:%s:pull", registry->reference.repository);
    const char *query = arena_format(arena, "scope=%s%s%s", http_escape(arena, scope),
                                     service ? "&service=" : "", service ? http_escape(arena, service) : "");

    if (login->identity_token)
        return (struct http_request){
            realm, .max_bytes = MAX_TOKEN_ANSWER,
            .form = arena_format(arena, "%s&grant_type=refresh_token&client_id=runcage&refresh_token=%s",
                                 query, http_escape(arena, login->identity_token))};
    return (struct http_request){arena_format(arena, "%s%c%s", realm, strchr(realm, '?') ? '&' : '?', query),
                                 .authorization = basic_authorization(arena, login),
                                 .max_bytes = MAX_TOKEN_ANSWER};
}

static bool obtain_token(struct registry *registry, const char *challenge, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *realm = challenge_parameter(&arena, challenge, "realm");
    const char *token = registry->job->login.registry_token;
    struct http_response response;

    if (!token && !realm)
        return fail(err, "the registry asks for a token, and does not say where to get one");
    if (!token) {
        const struct http_request request =
            token_request(&arena, registry, realm, challenge_parameter(&arena, challenge, "service"));

        if (!http_send(&arena, &registry->client, &request, &response, err) ||
            (response.status != 200 && !fail_with_status(&arena, registry, &response, err)))
            return fail_within(err, "get a token from %.200s", realm);
        token = text_in_json(&arena, response.body, NULL, "token");
        token = token ? token : text_in_json(&arena, response.body, NULL, "access_token");
    }
    registry->authorization = token ? arena_format(registry->arena, "Bearer %s", token) : NULL;
    return token || fail(err, "the answer of %.200s has no token", realm);
}

static bool answer_challenge(struct registry *registry, struct error *err)
{
    OWNED_ARENA arena = {0};
    const char *challenge;

    for (size_t i = 0; (challenge = http_header(&arena, &registry->client, "WWW-Authenticate", i)); i++)
        if (strncasecmp(challenge, "Bearer", strlen("Bearer")) == 0)
            return obtain_token(registry, challenge, err);
    registry->authorization = basic_authorization(registry->arena, &registry->job->login);
    return true;
}

/* A token may expire between two layers, so any request may meet a challenge. One from a host that the
 * registry redirected to is not answered, since that host could name itself as the realm. */
static bool get(struct registry *registry, const char *kind, const char *name, struct http_request request,
                struct http_response *response, struct error *err)
{
    const char *host = registry->reference.registry;
    struct arena *arena = registry->arena;

    request.url = arena_format(arena, "%s://%s/v2/%s/%s/%s", registry->client.plain ? "http" : "https",
                               text_equal(host, "docker.io") ? "registry-1.docker.io" : host,
                               registry->reference.repository, kind, name);
    request.authorization = registry->authorization;
    if (!http_send(arena, &registry->client, &request, response, err))
        return false;
    if (response->status == 401 && !response->redirected) {
        if (!answer_challenge(registry, err))
            return false;
        request.authorization = registry->authorization;
        if (request.authorization && !http_send(arena, &registry->client, &request, response, err))
            return false;
    }
    return response->status / 100 == 2 || fail_with_status(arena, registry, response, err);
}

static bool read_document(void *context, const struct descriptor *descriptor, enum document_kind kind,
                          struct bytes *text, struct error *err)
{
    const bool is_manifest = kind == DOCUMENT_MANIFEST;
    const struct http_request request = {.accept = is_manifest ? MANIFEST_TYPES : NULL,
                                         .max_bytes = descriptor->size};
    struct http_response response;

    if (!get(context, is_manifest ? "manifests" : "blobs", descriptor->digest, request, &response, err))
        return false;
    *text = response.body;
    return true;
}

static bool download(void *context, const struct descriptor *descriptor, struct blob *blob, struct error *err)
{
    struct registry *registry = context;
    struct http_response response;

    if (descriptor->size > registry->job->max_bytes - registry->downloaded)
        return fail_too_large(err);
    registry->downloaded += descriptor->size;
    if (ftruncate(IMAGE_SPOOL_FD, 0) < 0)
        return fail_errno(err, "store the download");
    if (!get(registry, "blobs", descriptor->digest,
             (struct http_request){.max_bytes = descriptor->size, .spools = true}, &response, err))
        return false;
    *blob = (struct blob){IMAGE_SPOOL_FD, 0, (uint64_t)lseek(IMAGE_SPOOL_FD, 0, SEEK_END)};
    return true;
}

static bool is_on_loopback(struct arena *arena, const char *registry)
{
    const char *host = arena_strndup(arena, registry, strcspn(registry, ":"));
    struct address address;

    return text_equal(host, "localhost") || text_starts_with(registry, "[::1]") ||
           (address_parse(host, &address) && address.bytes[0] == 127);
}

/* As with Docker, a registry on loopback need not speak TLS. */
static bool get_top_manifest(struct registry *registry, struct http_response *response, struct error *err)
{
    const struct image_reference *reference = &registry->reference;
    const char *name = reference->digest ? reference->digest : reference->tag;
    const struct http_request request = {.accept = MANIFEST_TYPES, .max_bytes = MAX_DOCUMENT_BYTES};

    if (get(registry, "manifests", name, request, response, err))
        return true;
    if (response->result != CURLE_SSL_CONNECT_ERROR || registry->client.plain)
        return false;
    if (!is_on_loopback(registry->arena, reference->registry))
        return fail_within(err, "TLS failed%s", registry->job->for_tenant ? "" : " (see --plain-http)");
    registry->client.plain = true;
    return get(registry, "manifests", name, request, response, err);
}

/* A tenant is charged only for the layers that it lacks, which `download` counts. */
static bool check_declared_size(const struct image_job *job, const struct manifest *manifest,
                                struct error *err)
{
    uint64_t total = 0;

    FOR_EACH (blob, manifest->blobs)
        if (!job->for_tenant && (total += blob->size) > job->max_bytes)
            return fail_too_large(err);
    return true;
}

bool job_fetch(struct arena *arena, const struct image_job *job, struct error *err)
{
    struct registry registry = {arena, job, .client = {arena, .plain = job->plain_http}};
    const struct document_source source = {arena, read_document, &registry};
    struct http_response response;
    struct manifest manifest;

    if (job->for_tenant)
        alarm(MAX_TENANT_PULL_S);
    if (!image_reference_parse(arena, job->name, &registry.reference, err) ||
        !http_client_open(&registry.client, job, registry.reference.registry, err) ||
        !get_top_manifest(&registry, &response, err))
        return false;

    const char *announced = http_header(arena, &registry.client, "Docker-Content-Digest", 0);
    const char *expected = registry.reference.digest ? registry.reference.digest
                           : digest_hex(announced)   ? announced
                                                     : NULL;
    return manifest_resolve(&source, response.body, expected, &manifest, err) &&
           check_declared_size(job, &manifest, err) &&
           layers_serve(arena, &manifest, download, &registry, err);
}
