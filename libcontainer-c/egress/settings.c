/* The gateway's settings as a JSON document. It holds secrets, so it is passed in memory and never written to
 * disk. */
#include "libcontainer-c/egress/protocol.h"

#include "spec/schema.h"

#define SAVED(key, member, schema) MEMBER(struct credential, key, member, schema, REQUIRED)
static const struct schema credential_schema = {
    OBJECT_OF(struct credential, SAVED("name", name, &schema_string), SAVED("hosts", hosts, &schema_strings),
              SAVED("header", header, &schema_string), SAVED("value", value, &schema_string)),
};
#undef SAVED

#define SAVED(key, member, schema) MEMBER(struct gateway_settings, key, member, schema, OPTIONAL)
static const struct schema settings_schema = {
    OBJECT_OF(
        struct gateway_settings, SAVED("allow", network.allow, &schema_strings),
        SAVED("deny", network.deny, &schema_strings), SAVED("allowOut", network.allow_out, &schema_strings),
        SAVED("denyOut", network.deny_out, &schema_strings),
        SAVED("private", network.private_ranges, &schema_strings),
        SAVED("resolvers", network.resolvers, &schema_strings), SAVED("proxy", network.proxy, &schema_string),
        SAVED("search", search, &schema_strings), SAVED("hosts", hosts, &schema_string),
        SAVED("trustRoots", trust_roots, &schema_string), SAVED("authority", authority, &schema_string),
        SAVED("credentials", credentials, LIST_OF(&credential_schema))),
};

struct bytes gateway_settings_encode(struct arena *arena, const struct gateway_settings *settings)
{
    return schema_format(arena, &settings_schema, settings);
}

bool gateway_settings_parse(struct arena *arena, struct bytes text, struct gateway_settings *settings,
                            struct error *err)
{
    return schema_parse(arena, "the gateway's settings", text, &settings_schema, settings, err);
}
