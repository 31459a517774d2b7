/* The socket that `serve` listens on: its own, or the one that systemd passes. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { SYSTEMDS_FIRST_FD = 3 };

static bool is_directory(const struct stat *directory, const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && same_file(&status, directory);
}

/* The base of `once` shows /usr and parts of /etc. */
static const struct base *base_that_shows(const struct launcher *launcher, const struct stat *directory)
{
    FOR_EACH (pool, launcher->pools)
        if (pool->base.rootfs ? is_directory(directory, pool->base.rootfs)
                              : is_directory(directory, "/usr") || is_directory(directory, "/etc"))
            return &pool->base;
    return NULL;
}

/* A read-only mount does not stop a connection to a socket in it, and a sandbox that could reach the service
 * could start any number of other sandboxes. */
static bool check_out_of_sight(const struct launcher *launcher, const char *path, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD parent =
        open(path_parent(&arena, runtime_absolute(&arena, path)), O_PATH | O_DIRECTORY | O_CLOEXEC);
    const char *directory = parent < 0 ? NULL : fd_path(&arena, parent);
    struct stat status;

    for (; directory && stat(directory, &status) == 0; directory = path_parent(&arena, directory)) {
        const struct base *base = base_that_shows(launcher, &status);

        if (base)
            return fail(err, "socket %s is in %s, which base \"%s\" shows to its sandboxes (put it in /run)",
                        path, directory, base->name);
        if (text_equal(directory, "/"))
            return true;
    }
    return fail_errno(err, "open the folder of socket %s", path);
}

bool variable_names_own_pid(const char *name)
{
    const char *text = getenv(name);
    uint64_t pid = 0;

    return text && number_parse_u64(text, &pid) && pid == (uint64_t)getpid();
}

static int adopt_systemds(const struct launcher *launcher, struct error *err)
{
    struct sockaddr_storage name = {0};
    const struct sockaddr_un *address = (const void *)&name;
    int type = 0;

    if (!variable_names_own_pid("LISTEN_PID"))
        fail(err, "there is no socket to listen on: give --socket PATH or --listen ADDRESS:PORT");
    else if (!text_equal(getenv("LISTEN_FDS"), "1") ||
             getsockname(SYSTEMDS_FIRST_FD, (struct sockaddr *)&name, &(socklen_t){sizeof name}) < 0 ||
             getsockopt(SYSTEMDS_FIRST_FD, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) < 0 ||
             name.ss_family != AF_UNIX || type != SOCK_STREAM || !address->sun_path[0])
        fail(err,
             "systemd must pass one Unix stream socket that has a path, whose mode decides who may call");
    else if (check_out_of_sight(launcher, address->sun_path, err) &&
             ((fcntl(SYSTEMDS_FIRST_FD, F_SETFL, O_NONBLOCK) == 0 &&
               fcntl(SYSTEMDS_FIRST_FD, F_SETFD, FD_CLOEXEC) == 0) ||
              fail_errno(err, "take over systemd's socket")))
        return SYSTEMDS_FIRST_FD;
    return -1;
}

/* Only a socket that nobody listens on is ours to remove. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    OWNED_FD probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    struct stat status;

    if (lstat(address->sun_path, &status) == 0 && S_ISSOCK(status.st_mode) &&
        connect(probe, (const struct sockaddr *)address, sizeof *address) < 0 && errno == ECONNREFUSED)
        (void)unlink(address->sun_path);
}

static bool bind_with_mode(int listener, const char *path, mode_t mode, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};

    if (strlen(path) >= sizeof address.sun_path)
        return fail(err, "socket %s: the path is too long", path);
    text_format(address.sun_path, sizeof address.sun_path, "%s", path);
    remove_if_stale(&address);

    /* With a chmod after the bind, the socket would have a wider mode for a moment. */
    const mode_t usual = umask(~mode & 0777);
    const bool bound = bind(listener, (struct sockaddr *)&address, sizeof address) == 0;
    umask(usual);
    return (bound && listen(listener, SOMAXCONN) == 0) || fail_errno(err, "listen on %s", path);
}

int listener_open(const struct launcher *launcher, struct error *err)
{
    const struct service_settings *settings = &launcher->settings;

    if (!settings->socket)
        return adopt_systemds(launcher, err);

    OWNED_FD listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    return (listener >= 0 || fail_errno(err, "socket")) &&
                   check_out_of_sight(launcher, settings->socket, err) &&
                   bind_with_mode(listener, settings->socket, (mode_t)settings->socket_mode, err)
               ? fd_take(&listener)
               : -1;
}
