#include "libcontainer-c/protocol/service.h"

#include "base/unix_message.h"

#include <sys/socket.h>

#define SETTING(key, member, schema) MEMBER(struct api_settings, key, member, schema, OPTIONAL)
const struct schema api_settings_schema = {
    OBJECT_OF(struct api_settings, SETTING("timeoutMs", timeout_ms, &schema_u64),
              SETTING("bases", bases, &schema_strings), SETTING("domain", domain, &schema_string),
              SETTING("tls", tls, &schema_bool), SETTING("behindProxy", behind_proxy, &schema_bool)),
};

#define ASKED(key, member, schema) MEMBER(struct sandbox_request, key, member, schema, OPTIONAL)
const struct schema sandbox_request_schema = {
    OBJECT_OF(struct sandbox_request, ASKED("settings", settings, &session_settings_schema),
              ASKED("image", image, &schema_string), ASKED("ancestor", ancestor, &schema_string),
              ASKED("noSudo", no_sudo, &schema_bool), ASKED("env", env, &schema_pairs),
              ASKED("idempotencyKey", idempotency_key, &schema_string),
              ASKED("privatePorts", private_ports, &schema_bool),
              ASKED("allowOut", allow_out, &schema_strings), ASKED("denyOut", deny_out, &schema_strings)),
};

#define LINK(key, member, schema, presence) MEMBER(struct signed_link, key, member, schema, presence)
const struct schema signed_link_schema = {
    OBJECT_OF(
        struct signed_link, LINK("path", path, &schema_string, REQUIRED),
        LINK("user", user, &schema_string, OPTIONAL), LINK("signature", signature, &schema_string, REQUIRED),
        LINK("writes", writes, &schema_bool, OPTIONAL), LINK("expiry", expiry, &schema_maybe, OPTIONAL)),
};

const struct schema tool_facts_schema = {
    OBJECT_OF(struct tool_facts,
              MEMBER(struct tool_facts, "interpreters", interpreters, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "allowedHosts", allowed_hosts, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "programs", programs, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "pythonPackages", python_packages, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "isSession", is_session, &schema_bool, OPTIONAL),
              MEMBER(struct tool_facts, "hasProject", has_project, &schema_bool, OPTIONAL),
              MEMBER(struct tool_facts, "answerWithinMs", answer_within_ms, &schema_u64, OPTIONAL),
              MEMBER(struct tool_facts, "limits", limits, &schema_pairs, OPTIONAL)),
};

void service_send(int channel, const void *message, size_t size, int file)
{
    if (!unix_send(channel, message, size, file))
        (void)shutdown(channel, SHUT_RDWR);
}
