/* The api program: the only one that reads what the clients of `serve` and `mcp` send. The launcher starts it
 * as "runcage-api mcp" or as "runcage-api serve SETTINGS", and it confines itself before it takes a
 * client. libcontainer-c/protocol/service.h has what the two say to each other. */
#include "base/log.h"
#include "base/output.h"
#include "base/parts.h"
#include "base/text.h"
#include "base/unix_message.h"
#include "cmd/api/confinement.h"
#include "cmd/api/http.h"
#include "cmd/api/mcp/server.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

/* By default the C library keeps memory for each of many threads, and ever larger blocks once it has seen
 * one. With these, the process shrinks again after a burst. */
enum { MAX_MALLOC_ARENAS = 2, LEAST_MAPPED_BYTES = 256 << 10 };

static void limit_malloc(void)
{
    (void)mallopt(M_ARENA_MAX, MAX_MALLOC_ARENAS);
    (void)mallopt(M_MMAP_THRESHOLD, LEAST_MAPPED_BYTES);
}

/* In a session of its own, the program does not get the Ctrl-C that asks the launcher to drain. */
static bool confine_self(struct error *err)
{
    struct confinement confinement = api_confinement();

    if (setsid() < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return fail_errno(err, "leave the launcher's session");
    return confine(&confinement, err) || fail_within(err, "confine the api program");
}

static void report_ready(void)
{
    service_send(API_CONTROL_FD, &(struct error){0}, sizeof(struct error), -1);
}

/* The server is static because libmicrohttpd's threads may use it until the process is gone. */
static bool serve_http(struct arena *arena, const char *settings, struct error *err)
{
    static struct http_server server = {.control = API_CONTROL_FD};
    struct tls_identity identity;

    limit_malloc();
    if (!schema_parse(arena, "the settings", part_of_text(settings), &api_settings_schema, &server.settings,
                      err) ||
        (server.settings.tls && !tls_read_identity(arena, &identity, err)) || !confine_self(err) ||
        !http_open(&server, server.settings.tls ? &identity : NULL, err))
        return false;
    report_ready();
    http_run(&server);
    return true;
}

/* A client that goes away without reading its last answers is no failure. */
static bool serve_mcp(struct error *err)
{
    static struct mcp_server server = {.control = API_CONTROL_FD};

    limit_malloc();
    if (!output_open(err) || !confine_self(err))
        return false;
    report_ready();
    if (!mcp_open(&server, err))
        return false;
    while (mcp_step(&server, true))
        continue;
    return output_flush(err) || err->code == EPIPE;
}

int main(int argc, const char **argv)
{
    struct error err = {.message = "this program is started by \"runcage serve\" and \"runcage mcp\""};
    OWNED_ARENA arena = {0};

    if (argc == 2 && text_equal(argv[1], "mcp") && serve_mcp(&err))
        return 0;
    if (argc == 3 && text_equal(argv[1], "serve") && serve_http(&arena, argv[2], &err))
        return 0;
    if (!unix_send(API_CONTROL_FD, &err, sizeof err, -1))
        log_error("%s", err.message);
    return 1;
}
