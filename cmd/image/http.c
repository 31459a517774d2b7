/* Sets libcurl up, and repeats a request that fails for a passing reason. */
#include "cmd/image/http.h"

#include "base/fd.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "base/version.h"
#include "cmd/gateway/socket_address.h"
#include "cmd/image/channel.h"
#include "cmd/image/confinement.h"
#include "libcontainer-c/linux/routes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define ROOTS_FILE "/roots.pem"
#define CERTIFICATE_FILE "/client.cert"
#define KEY_FILE "/client.key"

enum { MAX_TRIES = 5, FIRST_PAUSE_MS = 200, MAX_PAUSE_S = 30, MAX_REDIRECTS = 10, STALL_S = 30 };
enum { MAX_ERROR_BYTES = 4096, MAX_FILE_BYTES = 64 << 20 };

static int routes = -1;

/* When in doubt, it says yes. */
static bool is_own(const struct address *address)
{
    bool local = true;

    return !route_is_local(routes, address, &local, &(struct error){0}) || local;
}

static bool restrict_addresses(struct http_client *client, const struct image_job *job, struct error *err)
{
    const struct gateway_settings settings = {
        .network = {.deny = job->deny, .private_ranges = job->private_ranges}};
    struct rules *rules = arena_alloc(client->arena, 1, sizeof *rules);

    routes = routes_connect(err);
    if (routes < 0 || !rules_parse(client->arena, &settings, rules, err))
        return false;
    rules->is_own = is_own;
    client->rules = rules;
    client->proxy = job->proxy;
    return true;
}

static bool append_file(struct arena *arena, const char *path, struct bytes *all, struct error *err)
{
    struct bytes more;

    if (!file_read(arena, AT_FDCWD, path, MAX_FILE_BYTES, &more, err))
        return false;
    all->data = arena_format(arena, "%s%s\n", all->length > 0 ? all->data : "", more.data);
    all->length = strlen(all->data);
    return true;
}

static bool give_file(struct arena *arena, struct confinement *confinement, const char *from, const char *to,
                      struct error *err)
{
    struct given_file file = {.path = to};

    if (!append_file(arena, from, &file.content, err))
        return false;
    LIST_PUSH(arena, confinement->files, file);
    return true;
}

/* Docker's convention: NAME.crt is an authority, and NAME.cert with NAME.key is the client's own. */
static bool add_operators_certificates(struct http_client *client, const char *registry, struct bytes *roots,
                                       struct confinement *confinement, struct error *err)
{
    struct arena *arena = client->arena;
    const char *directory = arena_format(arena, "/etc/docker/certs.d/%s", registry);
    const char *chosen = getenv("SSL_CERT_FILE");
    string_list names;

    if (!text_is_empty(chosen) && !append_file(arena, chosen, roots, err))
        return fail_within(err, "SSL_CERT_FILE");
    if (!directory_list(arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return err->code == ENOENT || err->code == EACCES;
    FOR_EACH (name, names) {
        const char *path = path_resolve(arena, directory, *name);

        if (text_ends_with(path, ".crt") && !append_file(arena, path, roots, err))
            return false;
        if (!text_ends_with(path, ".cert") || client->has_client_certificate)
            continue;
        client->has_client_certificate = true;
        if (!give_file(arena, confinement, path, CERTIFICATE_FILE, err) ||
            !give_file(arena, confinement, arena_format(arena, "%.*skey", (int)strlen(path) - 4, path),
                       KEY_FILE, err))
            return false;
    }
    return true;
}

static bool gather_files(struct http_client *client, const struct image_job *job, const char *registry,
                         struct confinement *confinement, struct error *err)
{
    static const char *const for_names[] = {"/etc/hosts", "/etc/resolv.conf"};
    static char sources[] = "hosts: files dns\n";
    struct arena *arena = client->arena;
    struct given_file roots = {.path = ROOTS_FILE};
    const char *system_roots = NULL;

    LIST_PUSH(arena, confinement->files,
              (struct given_file){"/etc/nsswitch.conf", {sources, sizeof sources - 1}});
    FOR_EACH_IN_ARRAY (path, for_names)
        if (!give_file(arena, confinement, *path, *path, err) && err->code != ENOENT)
            return false;
    curl_easy_getinfo(client->curl, CURLINFO_CAINFO, &system_roots);
    if ((system_roots && !append_file(arena, system_roots, &roots.content, err) && err->code != ENOENT) ||
        (job->ca_file && !append_file(arena, job->ca_file, &roots.content, err)) ||
        (!job->for_tenant && !add_operators_certificates(client, registry, &roots.content, confinement, err)))
        return false;
    LIST_PUSH(arena, confinement->files, roots);
    return true;
}

bool http_client_open(struct http_client *client, const struct image_job *job, const char *registry,
                      struct error *err)
{
    struct confinement confinement = fetcher_confinement();

    client->curl = curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK ? curl_easy_init() : NULL;
    if (!client->curl)
        return fail(err, "libcurl did not start");
    return (!job->for_tenant || restrict_addresses(client, job, err)) &&
           gather_files(client, job, registry, &confinement, err) && confine(&confinement, err);
}

/* The state of one request, over all its tries. */
struct transfer {
    struct http_client *client;
    const struct http_request *request;
    struct http_response *response;
    uint64_t spooled;
    bool has_begun;         /* this try has delivered part of a 2xx body */
    struct error objection; /* why a callback of ours stopped the try */
    char explanation[CURL_ERROR_SIZE];
};

/* Reads the host and port of the URL that libcurl has come to, after any redirects. */
static bool find_destination(CURL *curl, struct destination *destination)
{
    CURLU *parts = curl_url();
    const char *url = NULL;
    char *host = NULL, *port = NULL;

    curl_easy_getinfo(curl, CURLINFO_EFFECTIVE_URL, &url);

    bool found = parts && url && curl_url_set(parts, CURLUPART_URL, url, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
                 curl_url_get(parts, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
                 port_parse(port, &destination->port, &(struct error){0});
    if (found) {
        host[strcspn(host, "]")] = '\0';
        destination->is_name = host_name_parse(host, strlen(host), &destination->host);
        found = destination->is_name || address_parse(host + (*host == '['), &destination->address);
    }
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parts);
    return found;
}

static bool refuse(const char *host, enum network_reason reason, struct error *err)
{
    fail(err, "a request's pull may not reach %s, which is %s", host,
         reason == REASON_DENY_RULE ? "in network.deny"
                                    : "a special address that network.private does not list");
    err->code = EACCES;
    return false;
}

/* As in the gateway, a proxy is the operator's choice, and it is the one to resolve a name. So behind a proxy
 * only an address that the URL spells out is judged. */
static bool judge_connection(const struct http_client *client, const struct endpoint *peer, struct error *err)
{
    struct destination destination = {0};

    if (!find_destination(client->curl, &destination))
        return fail(err, "the registry named a host that is neither a name nor an address");
    if (destination.is_name && rules_judge_destination(client->rules, &destination) == REASON_DENY_RULE)
        return refuse(destination.host.text, REASON_DENY_RULE, err);
    if (client->proxy && destination.is_name)
        return true;

    const struct address *address = client->proxy ? &destination.address : &peer->address;
    const enum network_reason reason = rules_judge_resolved(client->rules, address, destination.port);
    return reason == REASON_NONE || refuse(address_format(address).text, reason, err);
}

/* Every connection passes here with the very address that it will use, whichever redirect, realm or DNS
 * answer led to it. A tunnel through a proxy serves one host and port, so each of those passes too. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    struct transfer *transfer = context;
    const struct endpoint peer = endpoint_of(&to->addr);

    (void)purpose;
    return judge_connection(transfer->client, &peer, &transfer->objection)
               ? socket(to->family, to->socktype, to->protocol)
               : CURL_SOCKET_BAD;
}

static bool spool(struct transfer *transfer, long status, const char *data, size_t length)
{
    /* A server may answer a request for the rest with the whole. */
    if (!transfer->has_begun && status != 206)
        transfer->spooled = 0;
    if (!transfer->has_begun &&
        (ftruncate(IMAGE_SPOOL_FD, (off_t)transfer->spooled) < 0 || lseek(IMAGE_SPOOL_FD, 0, SEEK_END) < 0))
        return fail_errno(&transfer->objection, "store the download");
    transfer->has_begun = true;
    if (length > transfer->request->max_bytes - transfer->spooled)
        return fail(&transfer->objection, "the registry sent more bytes than the manifest says");
    if (!fd_write_all(IMAGE_SPOOL_FD, data, length))
        return fail_errno(&transfer->objection, "store the download");
    transfer->spooled += length;
    channel_show_progress(transfer->spooled, transfer->request->max_bytes);
    return true;
}

static size_t receive(char *data, size_t size, size_t length, void *context)
{
    struct transfer *transfer = context;
    struct http_response *response = transfer->response;

    (void)size;
    curl_easy_getinfo(transfer->client->curl, CURLINFO_RESPONSE_CODE, &response->status);

    const bool good = response->status / 100 == 2;
    if (good && transfer->request->spools)
        return spool(transfer, response->status, data, length) ? length : 0;

    const size_t kept =
        MIN(length, (good ? transfer->request->max_bytes : MAX_ERROR_BYTES) - response->body.length);
    memcpy(response->body.data + response->body.length, data, kept);
    response->body.length += kept;
    if (good && kept < length)
        fail(&transfer->objection, "the answer is larger than %" PRIu64 " bytes",
             transfer->request->max_bytes);
    return kept;
}

static void set_client_options(const struct http_client *client)
{
    CURL *curl = client->curl;
    const char *protocols = client->plain ? "http,https" : "https";

    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, protocols);
    curl_easy_setopt(curl, CURLOPT_REDIR_PROTOCOLS_STR, protocols);
    curl_easy_setopt(curl, CURLOPT_MAXREDIRS, (long)MAX_REDIRECTS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "runcage/" RUNCAGE_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)STALL_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)STALL_S);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(curl, CURLOPT_CAINFO, ROOTS_FILE);
    curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    if (client->has_client_certificate) {
        curl_easy_setopt(curl, CURLOPT_SSLCERT, CERTIFICATE_FILE);
        curl_easy_setopt(curl, CURLOPT_SSLKEY, KEY_FILE);
    }
    if (client->proxy) {
        curl_easy_setopt(curl, CURLOPT_PROXY, client->proxy);
        curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    }
    if (client->rules)
        curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
}

static void try_once(struct transfer *transfer, struct curl_slist *headers)
{
    CURL *curl = transfer->client->curl;
    struct http_response *response = transfer->response;
    char range[32];
    long redirects = 0;

    text_format(range, sizeof range, "%" PRIu64 "-", transfer->spooled);
    set_client_options(transfer->client);
    curl_easy_setopt(curl, CURLOPT_URL, transfer->request->url);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_RANGE, transfer->spooled > 0 ? range : NULL);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, transfer);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, transfer->explanation);
    /* A form holds a secret, which a redirect would carry to another host. */
    if (transfer->request->form)
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->request->form);
    else
        curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);

    transfer->has_begun = false;
    transfer->objection = (struct error){0};
    response->body.length = 0;
    response->result = curl_easy_perform(curl);
    response->body.data[response->body.length] = '\0';
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &response->status);
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_COUNT, &redirects);
    response->redirected = redirects > 0;
    /* We stop reading a long error page, which leaves its status valid. */
    if (response->result == CURLE_WRITE_ERROR && response->status / 100 != 2)
        response->result = CURLE_OK;
}

static bool is_passing(const struct http_response *response)
{
    switch (response->result) {
    case CURLE_OK:
        return response->status == 408 || response->status == 429 || response->status / 100 == 5;
    case CURLE_GOT_NOTHING:
    case CURLE_HTTP2:
    case CURLE_HTTP2_STREAM:
    case CURLE_OPERATION_TIMEDOUT:
    case CURLE_PARTIAL_FILE:
    case CURLE_RECV_ERROR:
    case CURLE_SEND_ERROR:
        return true;
    default:
        return false;
    }
}

/* Returns false if the server asks for more patience than we have. */
static bool pause_before_retry(const struct transfer *transfer, int tries)
{
    curl_off_t asked_s = 0;

    curl_easy_getinfo(transfer->client->curl, CURLINFO_RETRY_AFTER, &asked_s);
    if (asked_s > MAX_PAUSE_S)
        return false;
    usleep((useconds_t)MAX(MAX(asked_s, 0) * 1000, FIRST_PAUSE_MS << (tries - 1)) * 1000);
    return true;
}

static void free_headers(struct curl_slist **headers)
{
    curl_slist_free_all(*headers);
}

bool http_send(struct arena *arena, struct http_client *client, const struct http_request *request,
               struct http_response *response, struct error *err)
{
    CLEANUP(free_headers) struct curl_slist *headers = NULL;
    struct transfer transfer = {client, request, .response = response};

    *response = (struct http_response){
        .body.data = arena_alloc(arena, (request->spools ? 0 : request->max_bytes) + MAX_ERROR_BYTES + 1, 1)};
    if (request->authorization && !text_is_printable(request->authorization))
        return fail(err, "a token has a control character in it");
    if (request->accept)
        headers = curl_slist_append(headers, arena_format(arena, "Accept: %s", request->accept));
    if (request->authorization)
        headers =
            curl_slist_append(headers, arena_format(arena, "Authorization: %s", request->authorization));
    for (int tries = 1;; tries++) {
        try_once(&transfer, headers);
        if (!is_passing(response) || tries == MAX_TRIES || !pause_before_retry(&transfer, tries))
            break;
    }
    if (response->result == CURLE_OK)
        return true;
    if (!transfer.objection.message[0])
        return fail(err, "%s",
                    transfer.explanation[0] ? transfer.explanation : curl_easy_strerror(response->result));
    *err = transfer.objection;
    return false;
}

const char *http_header(struct arena *arena, const struct http_client *client, const char *name, size_t index)
{
    struct curl_header *header;

    return curl_easy_header(client->curl, name, index, CURLH_HEADER, -1, &header) == CURLHE_OK
               ? arena_strdup(arena, header->value)
               : NULL;
}

const char *http_escape(struct arena *arena, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    const char *copy = arena_strdup(arena, escaped ? escaped : "");

    curl_free(escaped);
    return copy;
}
