#include "libcontainer-c/protocol/service.h"

#include "base/unix_message.h"

#include <sys/socket.h>

const struct schema tool_facts_schema = {
    OBJECT_OF(struct tool_facts,
              MEMBER(struct tool_facts, "interpreters", interpreters, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "allowedHosts", allowed_hosts, &schema_strings, OPTIONAL),
              MEMBER(struct tool_facts, "limits", limits, &schema_pairs, OPTIONAL)),
};

void service_send(int channel, const void *message, size_t size, int file)
{
    if (!unix_send(channel, message, size, file))
        (void)shutdown(channel, SHUT_RDWR);
}
