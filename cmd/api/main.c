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
#include "cmd/api/mcp.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

/* In a session of its own, the program does not get the Ctrl-C that asks the launcher to drain. */
static bool become_ready(struct error *err)
{
    struct confinement confinement = api_confinement();

    if (setsid() < 0 || signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return fail_errno(err, "leave the launcher's session");
    if (!confine(&confinement, err))
        return fail_within(err, "confine the api program");
    service_send(API_CONTROL_FD, &(struct error){0}, sizeof(struct error), -1);
    return true;
}

static bool serve_http(int64_t timeout_ms, string_list bases, struct error *err)
{
    struct http_server server = {.control = API_CONTROL_FD, .timeout_ms = timeout_ms, .bases = bases};

    if (!http_open(&server, err) || !become_ready(err))
        return false;
    while (server.control >= 0 || !TAILQ_EMPTY(&server.connections))
        http_step(&server, true);
    return true;
}

/* A client that goes away without reading its last answers is no failure. */
static bool serve_mcp(struct error *err)
{
    struct mcp_session session = {.control = API_CONTROL_FD};

    if (!output_open(err) || !become_ready(err) || !mcp_open(&session, err))
        return false;
    while (mcp_step(&session, true))
        continue;
    return output_flush(err) || err->code == EPIPE;
}

int main(int argc, const char **argv)
{
    struct error err = {.message = "this program is started by \"runcage serve\" and \"runcage mcp\""};
    OWNED_ARENA arena = {0};
    struct api_settings settings;

    if (argc == 2 && text_equal(argv[1], "mcp") && serve_mcp(&err))
        return 0;
    if (argc == 3 && text_equal(argv[1], "serve") &&
        schema_parse(&arena, "the settings", part_of_text(argv[2]), &api_settings_schema, &settings, &err) &&
        serve_http((int64_t)settings.timeout_ms, settings.bases, &err))
        return 0;
    if (!unix_send(API_CONTROL_FD, &err, sizeof err, -1))
        log_error("%s", err.message);
    return 1;
}
