/* Resolves names with c-ares, over sockets that the supervisor opens, and caches the answers. */
#include "cmd/gateway/resolver.h"

#include "base/clock.h"
#include "base/text.h"
#include "cmd/gateway/socket_address.h"
#include "cmd/gateway/supervisor.h"

#define CARES_NO_DEPRECATED
#include <ares.h>
#include <arpa/inet.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

enum { QUERY_TIMEOUT_MS = 2000, QUERY_TRIES = 2, MAX_CACHED_SECONDS = 60 };

/* There is one entry for each name that was ever connected to. The limits in names.c bound their number. */
struct entry {
    struct entry *next;
    struct host_name name;
    struct addresses addresses;
    int64_t fresh_until_ms;
    struct lookup *waiting; /* not NULL while a query is under way */
};

struct watch {
    struct event *event;
};

struct resolver {
    struct arena *arena;
    struct event_base *loop;
    const char *hosts;
    ares_channel channel; /* NULL if there are no resolvers */
    struct event *timer;
    LIST(struct watch) watches; /* one for each socket that c-ares has open */
    struct entry *entries;
};

static void add_address(struct addresses *addresses, const struct address *address)
{
    size_t of_v4 = 0;

    while (of_v4 < addresses->count && addresses->items[of_v4].family == ADDRESS_V4)
        of_v4++;

    const bool is_v4 = address->family == ADDRESS_V4;
    const size_t place = is_v4 ? of_v4 : addresses->count;
    if ((is_v4 ? of_v4 : addresses->count - of_v4) == MAX_ADDRESSES_PER_FAMILY)
        return;
    memmove(addresses->items + place + 1, addresses->items + place,
            (addresses->count++ - place) * sizeof *address);
    addresses->items[place] = *address;
}

static void read_hosts_line(char *line, struct entry *entry)
{
    static const char spaces[] = " \t\r";
    char *rest = NULL;
    const char *first = strtok_r(strsep(&line, "#"), spaces, &rest);
    struct address address;
    struct host_name name;

    if (!first || !address_parse_any_form(first, &address))
        return;
    for (const char *word; (word = strtok_r(NULL, spaces, &rest));)
        if (host_name_parse(word, strlen(word), &name) && text_equal(name.text, entry->name.text))
            add_address(&entry->addresses, &address);
}

static struct entry *entry_for(struct resolver *resolver, const struct host_name *name)
{
    for (struct entry *known = resolver->entries; known; known = known->next)
        if (text_equal(known->name.text, name->text))
            return known;

    struct entry *entry = arena_alloc(resolver->arena, 1, sizeof *entry);
    *entry = (struct entry){.next = resolver->entries, .name = *name};
    resolver->entries = entry;

    /* c-ares can read a hosts file only from a path, and the confined gateway has no files. */
    OWNED_ARENA arena = {0};
    for (char *rest = resolver->hosts ? arena_strdup(&arena, resolver->hosts) : NULL; rest;)
        read_hosts_line(strsep(&rest, "\n"), entry);
    if (entry->addresses.count > 0)
        entry->fresh_until_ms = NEVER;
    return entry;
}

static void on_result(void *context, int status, int timeouts, struct ares_addrinfo *result)
{
    struct entry *entry = context;
    int seconds = MAX_CACHED_SECONDS;
    struct lookup *waiting = entry->waiting;

    (void)timeouts;
    entry->addresses.count = 0;
    for (const struct ares_addrinfo_node *node = status == ARES_SUCCESS ? result->nodes : NULL; node;
         node = node->ai_next) {
        const struct endpoint found = endpoint_of(node->ai_addr);

        add_address(&entry->addresses, &found.address);
        if (node->ai_ttl < seconds)
            seconds = node->ai_ttl;
    }
    /* If the name is a CNAME, the addresses are valid only for as long as every alias in the chain is. */
    for (const struct ares_addrinfo_cname *alias = status == ARES_SUCCESS ? result->cnames : NULL; alias;
         alias = alias->next)
        if (alias->ttl < seconds)
            seconds = alias->ttl;
    if (result)
        ares_freeaddrinfo(result);
    entry->fresh_until_ms = entry->addresses.count > 0 ? clock_now_ms() + (int64_t)seconds * 1000 : 0;
    entry->waiting = NULL;
    while (waiting) {
        const struct lookup lookup = *waiting;

        lookup.done(lookup.context, &entry->addresses);
        waiting = lookup.next;
    }
}

static void set_timer(struct resolver *resolver)
{
    struct timeval wait;

    if (ares_timeout(resolver->channel, NULL, &wait))
        event_add(resolver->timer, &wait);
}

void resolver_look_up(struct resolver *resolver, const struct host_name *name, struct lookup *lookup)
{
    static const struct ares_addrinfo_hints hints = {.ai_family = AF_UNSPEC, .ai_flags = ARES_AI_NOSORT};
    struct entry *entry = entry_for(resolver, name);
    char absolute[sizeof name->text + 1];

    if (!resolver->channel || clock_now_ms() < entry->fresh_until_ms) {
        lookup->done(lookup->context, &entry->addresses);
        return;
    }
    lookup->next = entry->waiting;
    entry->waiting = lookup;
    if (lookup->next)
        return;

    /* With the final dot no search domain is tried, so the name that was judged is the one asked for. */
    text_format(absolute, sizeof absolute, "%s.", name->text);
    ares_getaddrinfo(resolver->channel, absolute, NULL, &hints, on_result, entry);
    set_timer(resolver);
}

static void on_event(int fd, short what, void *context)
{
    struct resolver *resolver = context;

    ares_process_fd(resolver->channel, what & EV_READ ? fd : ARES_SOCKET_BAD,
                    what & EV_WRITE ? fd : ARES_SOCKET_BAD);
    set_timer(resolver);
}

static void on_interest(void *context, int fd, int reads, int writes)
{
    struct resolver *resolver = context;
    size_t kept = 0;
    const short what = (short)(EV_PERSIST | (reads ? EV_READ : 0) | (writes ? EV_WRITE : 0));

    FOR_EACH (watch, resolver->watches) {
        if (event_get_fd(watch->event) == fd)
            event_free(watch->event);
        else
            resolver->watches.items[kept++] = *watch;
    }
    resolver->watches.count = kept;
    if (reads || writes) {
        LIST_PUSH(resolver->arena, resolver->watches,
                  (struct watch){event_new(resolver->loop, fd, what, on_event, resolver)});
        event_add(resolver->watches.items[kept].event, NULL);
    }
}

/* c-ares needs all five socket functions replaced, or none. Only the first differs from its default. */
static int uplink_socket(int family, int type, int protocol, void *context)
{
    (void)protocol, (void)context;
    return supervisor_open_socket(family == AF_INET ? ADDRESS_V4 : ADDRESS_V6, type);
}

static int uplink_close(int fd, void *context)
{
    (void)context;
    return close(fd);
}

static int uplink_connect(int fd, const struct sockaddr *address, socklen_t size, void *context)
{
    (void)context;
    return connect(fd, address, size);
}

static ares_ssize_t uplink_receive(int fd, void *bytes, size_t length, int flags, struct sockaddr *sender,
                                   socklen_t *size, void *context)
{
    (void)context;
    return recvfrom(fd, bytes, length, flags, sender, size);
}

static ares_ssize_t uplink_send(int fd, const struct iovec *parts, int count, void *context)
{
    (void)context;
    return writev(fd, parts, count);
}

static bool open_channel(struct resolver *resolver, string_list resolvers, struct error *err)
{
    static const struct ares_socket_functions on_uplink = {uplink_socket, uplink_close, uplink_connect,
                                                           uplink_receive, uplink_send};
    static char dns_only[] = "b";
    const int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_DOMAINS |
                      ARES_OPT_LOOKUPS | ARES_OPT_SOCK_STATE_CB;
    struct ares_options options = {.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES,
                                   .timeout = QUERY_TIMEOUT_MS,
                                   .tries = QUERY_TRIES,
                                   .lookups = dns_only,
                                   .sock_state_cb = on_interest,
                                   .sock_state_cb_data = resolver};
    string_list servers = {0};

    FOR_EACH (text, resolvers) {
        struct endpoint server;

        if (!resolver_parse(*text, &server, err))
            return false;
        LIST_PUSH(resolver->arena, servers,
                  arena_format(resolver->arena, server.address.family == ADDRESS_V4 ? "%s:%u" : "[%s]:%u",
                               address_format(&server.address).text, server.port));
    }

    int status = ares_init_options(&resolver->channel, &options, given);
    if (status == ARES_SUCCESS) {
        ares_set_socket_functions(resolver->channel, &on_uplink, NULL);
        status = ares_set_servers_ports_csv(resolver->channel, strings_join(resolver->arena, servers, ","));
    }
    return status == ARES_SUCCESS || fail(err, "set up the resolver: %s", ares_strerror(status));
}

struct resolver *resolver_create(struct arena *arena, struct event_base *loop,
                                 const struct gateway_settings *settings, struct error *err)
{
    struct resolver *resolver = arena_alloc(arena, 1, sizeof *resolver);
    const string_list resolvers = settings->network.resolvers;

    *resolver = (struct resolver){.arena = arena,
                                  .loop = loop,
                                  .hosts = settings->hosts,
                                  .timer = evtimer_new(loop, on_event, resolver)};
    return resolvers.count == 0 || open_channel(resolver, resolvers, err) ? resolver : NULL;
}
