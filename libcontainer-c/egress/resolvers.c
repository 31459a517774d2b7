/* Finds the DNS resolvers of the uplink, which is the network that the gateway's own connections go out
 * on. */
#include "libcontainer-c/egress/gateway_config.h"

#include "base/fd.h"
#include "base/text.h"

#include <fcntl.h>
#include <string.h>

enum { MAX_FILE_BYTES = 1 << 20, MAX_RESOLVERS = 8, MAX_SEARCHED = 32 };

struct resolver_file {
    string_list resolvers, search;
};

/* The unspecified addresses count too, because a connection to one of them goes to loopback. */
static bool is_loopback(const struct address *address)
{
    static const struct address_range ranges[] = {
        {{ADDRESS_V4, {127}}, 8},
        {{ADDRESS_V4, {0}}, 32},
        {{ADDRESS_V6, {0}}, 127},
        {{ADDRESS_V6, {[10] = 0xff, 0xff, 127}}, 104},
    };

    FOR_EACH_IN_ARRAY (range, ranges)
        if (range_contains(range, address))
            return true;
    return false;
}

static void read_line(struct arena *arena, char *line, bool with_loopback, struct resolver_file *file)
{
    char *rest = NULL;
    const char *keyword = strtok_r(line, " \t\r", &rest);
    const bool searches = text_equal(keyword, "search") || text_equal(keyword, "domain");
    struct address address;
    struct host_name name;

    for (const char *word; keyword && (word = strtok_r(NULL, " \t\r", &rest)) && !strchr("#;", *word);) {
        if (searches && file->search.count < MAX_SEARCHED && host_name_parse(word, strlen(word), &name))
            LIST_PUSH(arena, file->search, arena_strdup(arena, name.text));
        if (text_equal(keyword, "nameserver") && file->resolvers.count < MAX_RESOLVERS &&
            address_parse_any_form(word, &address) && (with_loopback || !is_loopback(&address)))
            LIST_PUSH(arena, file->resolvers, arena_strdup(arena, address_format(&address).text));
    }
}

/* A file that cannot be read names no resolver, and then no name resolves. */
static struct resolver_file read_file(struct arena *arena, const char *path, bool with_loopback)
{
    struct resolver_file file = {0};
    struct bytes text = {0};
    struct error unread;

    if (file_read(arena, AT_FDCWD, path, MAX_FILE_BYTES, &text, &unread))
        for (char *line; (line = strsep(&text.data, "\n"));)
            read_line(arena, line, with_loopback, &file);
    return file;
}

/* On the engine's network, loopback is the sandbox's own, so a resolver there is either the workload or
 * Docker's embedded one, whose own queries the seal would redirect back to the gateway. If the container
 * names no other resolver, the host's are used, as Docker does. Behind systemd-resolved those are listed in a
 * second file. */
static string_list engines_resolvers(struct arena *arena, string_list containers)
{
    static const char *const hosts[] = {"/etc/resolv.conf", "/run/systemd/resolve/resolv.conf"};

    FOR_EACH_IN_ARRAY (path, hosts)
        if (containers.count == 0)
            containers = read_file(arena, *path, false).resolvers;
    return containers;
}

static bool fail_on_loopback(const char *key, const char *place, struct error *err)
{
    return fail(
        err, "%s: on the engine's network, %s is the sandbox's own loopback (for the host's: network.uplink)",
        key, place);
}

bool uplink_check(const struct network_settings *network, struct error *err)
{
    struct endpoint resolver;
    struct network_rule proxy;

    if (network->uplink == UPLINK_HOST || network->allow.count == 0)
        return true;
    FOR_EACH (text, network->resolvers)
        if (resolver_parse(*text, &resolver, err) && is_loopback(&resolver.address))
            return fail_on_loopback("network.resolvers", *text, err);
    if (network->proxy && proxy_parse(network->proxy, &proxy, err) &&
        (proxy.kind == RULE_NAME ? text_equal(proxy.name.text, "localhost")
                                 : is_loopback(&proxy.range.first)))
        return fail_on_loopback("network.proxy", network->proxy, err);
    return true;
}

void gateway_config_find_resolvers(struct arena *arena, struct gateway_config *gateway_config)
{
    struct gateway_settings *settings = &gateway_config->settings;
    struct network_settings *network = &settings->network;
    const struct resolver_file containers =
        gateway_config->resolver_file < 0
            ? (struct resolver_file){0}
            : read_file(arena, fd_link(gateway_config->resolver_file).path, false);
    struct bytes hosts;
    struct error unread;

    settings->search = containers.search;
    if (network->allow.count == 0)
        return;
    if (network->uplink == UPLINK_HOST &&
        file_read(arena, AT_FDCWD, "/etc/hosts", MAX_FILE_BYTES, &hosts, &unread))
        settings->hosts = hosts.data;
    if (network->resolvers.count == 0)
        network->resolvers = network->uplink == UPLINK_HOST
                                 ? read_file(arena, "/etc/resolv.conf", true).resolvers
                                 : engines_resolvers(arena, containers.resolvers);

    /* With no resolver listed, glibc on the host would use this one. */
    if (network->resolvers.count == 0 && network->uplink == UPLINK_HOST)
        LIST_PUSH(arena, network->resolvers, "127.0.0.1");
}
