/* The address of `serve --listen`, and the keys without which nobody can use it. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/needed.h"
#include "libcontainer-c/egress/api_ports.h"

#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

static void hear_of_removal(int watch, short what, void *launcher)
{
    char events[sizeof(struct inotify_event) + NAME_MAX + 1];

    (void)what;
    while (read(watch, events, sizeof events) > 0)
        continue;
    clients_drop_revoked(launcher);
}

static bool watch_keys(struct launcher *launcher, struct error *err)
{
    OWNED_ARENA arena = {0};
    api_key_list keys;

    if (!keys_list(&arena, &keys, err))
        return false;
    if (keys.count == 0)
        return fail(err, "--listen needs an API key, and there is none (to make one: runcage key create "
                         "--tenant NAME)");

    const int watch = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return (watch >= 0 && inotify_add_watch(watch, KEY_STORE, IN_DELETE | IN_MOVED_FROM) >= 0 &&
            event_add(
                needed(event_new(launcher->loop, watch, EV_READ | EV_PERSIST, hear_of_removal, launcher)),
                NULL) == 0) ||
           fail_errno(err, "watch " KEY_STORE);
}

static bool bind_to(int listener, const struct endpoint *place)
{
    struct sockaddr_in v4 = {AF_INET, .sin_port = htons(place->port)};
    struct sockaddr_in6 v6 = {AF_INET6, .sin6_port = htons(place->port)};

    memcpy(&v4.sin_addr, place->address.bytes, sizeof v4.sin_addr);
    memcpy(&v6.sin6_addr, place->address.bytes, sizeof v6.sin6_addr);
    return (place->address.family == ADDRESS_V4 ? bind(listener, (struct sockaddr *)&v4, sizeof v4)
                                                : bind(listener, (struct sockaddr *)&v6, sizeof v6)) == 0;
}

/* With SO_REUSEADDR the next server can bind while this one's connections drain. Accepted sockets inherit the
 * other two options: small frames go out at once, and a client that has vanished is noticed in the end. The
 * port stays marked until the launcher exits. */
int tcp_listener_open(struct launcher *launcher, struct error *err)
{
    static const int on = 1;
    struct endpoint place;

    if (!endpoint_parse(launcher->settings.listen, &place, err) || !watch_keys(launcher, err) ||
        api_port_mark(place.port, err) < 0)
        return -1;

    OWNED_FD listener = socket(place.address.family == ADDRESS_V4 ? AF_INET : AF_INET6,
                               SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) < 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) < 0 || !bind_to(listener, &place) ||
        listen(listener, SOMAXCONN) < 0)
        return fail_fd_errno(err, "listen on %s", launcher->settings.listen);
    return fd_take(&listener);
}
