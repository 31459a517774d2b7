/* Answers one DNS query from the rules alone. No query is forwarded, so DNS cannot carry data out. */
#pragma once

#include "cmd/gateway/names.h"

enum { MAX_DNS_BYTES = 512 };

struct dns_answer {
    uint8_t bytes[MAX_DNS_BYTES];
    size_t length;              /* 0 if the query gets no answer */
    enum network_reason denial; /* REASON_NONE if there is nothing to report */
    struct host_name name;      /* the name that was asked for; empty if it is invalid */
    uint16_t type;
};

void dns_answer_query(struct names *names, const uint8_t *query, size_t length, struct dns_answer *answer);
