/* The gateway's settings as a document. It passes through memory alone, since it holds keys. */
#include "libcontainer-c/egress/protocol.h"

#include "spec/shape.h"

#define SAVED(key, member, shape) MEMBER(struct credential, key, member, shape, REQUIRED)
static const struct shape credential_shape = {
    OBJECT_OF(struct credential, SAVED("name", name, &shape_string), SAVED("hosts", hosts, &shape_strings),
              SAVED("header", header, &shape_string), SAVED("value", value, &shape_string)),
};
#undef SAVED

#define SAVED(key, member, shape) MEMBER(struct gateway_settings, key, member, shape, OPTIONAL)
static const struct shape settings_shape = {
    OBJECT_OF(
        struct gateway_settings, SAVED("allow", network.allow, &shape_strings),
        SAVED("deny", network.deny, &shape_strings), SAVED("private", network.private_ranges, &shape_strings),
        SAVED("resolvers", network.resolvers, &shape_strings), SAVED("proxy", network.proxy, &shape_string),
        SAVED("search", search, &shape_strings), SAVED("hosts", hosts, &shape_string),
        SAVED("trustRoots", trust_roots, &shape_string), SAVED("authority", authority, &shape_string),
        SAVED("credentials", credentials, LIST_OF(&credential_shape))),
};

struct bytes gateway_settings_encode(struct arena *arena, const struct gateway_settings *settings)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    shape_encode(&settings_shape, settings, NULL, writer);
    return json_end(writer);
}

bool gateway_settings_parse(struct arena *arena, struct bytes text, struct gateway_settings *settings,
                            struct error *err)
{
    struct decoding decoding = {.arena = arena, .err = err};
    const struct json *root = NULL;

    *settings = (struct gateway_settings){0};
    return json_parse(arena, "the gateway's settings", text, JSON_STRICT, &root, err) &&
           shape_decode(&settings_shape, root, settings, &decoding);
}
