/* Tells from a connection's first bytes whether a server could take them for TLS or for HTTP. In doubt it
 * says yes, so that what only resembles those protocols is refused by their parsers and does not pass
 * unchecked. */
#pragma once

#include "base/compiler.h"

enum protocol { PROTOCOL_UNDECIDED, PROTOCOL_TLS, PROTOCOL_HTTP, PROTOCOL_OTHER };

struct sniffer {
    uint8_t first[6];
    size_t seen;

    /* These describe the first line that is not blank, with each run of white space taken as one space. */
    enum { BEFORE_METHOD, IN_METHOD, PAST_METHOD } place;
    bool has_small_letter; /* the line's first word has a lower-case letter */
    bool is_get, has_url;
    char target[7]; /* how the line's second word starts */
    char end[7];
};

/* The caller passes each byte once, until the result is no longer PROTOCOL_UNDECIDED. */
enum protocol sniff(struct sniffer *sniffer, const uint8_t *bytes, size_t length);
