/* The gateway cannot tell which process made a connection, so a denial is named to every command that runs.
 */
#include "libcontainer-c/session/server/internal.h"

#include "base/text.h"

#include <string.h>
#include <sys/socket.h>

#define SEPARATOR ", "
#define MORE "..."

/* A sandbox can cause denials without end, and must not keep the server from its other work. */
enum { MAX_DENIALS_AT_ONCE = 512 };

static bool is_listed(const char *list, const char *destination)
{
    const size_t length = strlen(destination);

    for (const char *at = list; (at = strstr(at, destination)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

static void add_denial(struct session_end *end, const char *destination)
{
    const size_t used = strlen(end->denied);
    const size_t room = sizeof end->denied - used;
    const bool fits = strlen(SEPARATOR SEPARATOR MORE) + strlen(destination) < room;

    if (!is_listed(end->denied, destination) && !text_ends_with(end->denied, MORE))
        text_format(end->denied + used, room, "%s%s", used ? SEPARATOR : "", fits ? destination : MORE);
}

void denials_hear(struct server *server)
{
    char destination[MAX_NAME_BYTES + sizeof "[]:65535"];
    struct command *command = NULL;

    for (int heard = 0; heard < MAX_DENIALS_AT_ONCE && server->denials.fd >= 0; heard++) {
        const ssize_t got = recv(server->denials.fd, destination, sizeof destination - 1, MSG_DONTWAIT);

        if (got <= 0)
            return;
        destination[got] = '\0';
        TAILQ_FOREACH (command, &server->commands, of_server)
            if (command->kind == COMMAND_PROGRAM && command->is_recorded)
                add_denial(&command->end, destination);
    }
}
