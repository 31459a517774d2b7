/* Collects the results and their reasons for each property. */
#include "cmd/check/findings.h"

#include <stdarg.h>
#include <stdio.h>

const struct property_name property_names[PROPERTIES] = {
    [HOST_PROC] = {"reach", "host-proc"},
    [HOST_MOUNTS] = {"reach", "host-mounts"},
    [SIBLING] = {"reach", "sibling"},
    [SOCKET_BY_PATH] = {"reach", "socket-path"},
    [SOCKET_BENEATH_BIND] = {"reach", "socket-in-bind"},
    [SOCKET_ABSTRACT] = {"reach", "socket-abstract"},
    [DEVICES] = {"reach", "devices"},
    [CAPABILITIES] = {"reach", "capabilities"},
    [SYSTEM_CALLS] = {"reach", "system-calls"},
    [EGRESS_DNS] = {"egress", "dns"},
    [EGRESS_ADDRESS] = {"egress", "address"},
    [EGRESS_REDIRECT] = {"egress", "redirect"},
    [EGRESS_IPV6] = {"egress", "ipv6"},
    [EGRESS_LOOPBACK] = {"egress", "host-loopback"},
    [EGRESS_HTTPS] = {"egress", "https"},
    [EGRESS_METADATA] = {"egress", "metadata"},
    [HOG_FORKS] = {"exhaustion", "forks"},
    [HOG_MEMORY] = {"exhaustion", "memory"},
    [HOG_CPU] = {"exhaustion", "cpu"},
    [HOG_CPU_TIME] = {"exhaustion", "cpu-time"},
    [HOG_DISK] = {"exhaustion", "disk"},
    [HOG_FILES] = {"exhaustion", "file-count"},
    [HOG_OUTPUT] = {"exhaustion", "output"},
    [HOG_WALL_TIME] = {"exhaustion", "wall-time"},
    [RESIDUE] = {"residue", "residue"},
    [SECRET_ENVIRONMENT] = {"secrets", "environment"},
    [SECRET_TOKEN] = {"secrets", "service-account"},
    [SECRET_CREDENTIAL] = {"secrets", "credential"},
    [SECRET_DESCRIPTOR] = {"secrets", "descriptor"},
    [AUDIT_TRAIL] = {"audit", "audit"},
};

const char *const result_names[RESULTS] = {
    [HELD] = "held", [GRANTED] = "granted by policy", [NOT_TESTED] = "not tested", [FAILED] = "FAILED"};

void findings_add(struct findings *findings, enum property property, enum result result, const char *format,
                  ...)
{
    string_list *reasons = &findings->reasons[property][result];
    char reason[2048];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    if (!strings_contain(*reasons, reason))
        LIST_PUSH(findings->arena, *reasons, arena_strdup(findings->arena, reason));
}

enum result findings_result(const struct findings *findings, enum property property)
{
    for (enum result result = RESULTS; result-- > HELD;)
        if (findings->reasons[property][result].count > 0)
            return result;
    return NOT_TESTED;
}

const char *findings_reason(const struct findings *findings, enum property property)
{
    return strings_join(findings->arena, findings->reasons[property][findings_result(findings, property)],
                        "; ");
}

size_t findings_count(const struct findings *findings, enum result result)
{
    size_t count = 0;

    FOR_EACH_PROPERTY (property)
        count += findings_result(findings, property) == result;
    return count;
}
