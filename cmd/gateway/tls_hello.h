/* The little that is read of a TLS session that the gateway does not terminate: the server name in the
 * client's hello, and whether the server asks for a second hello. OpenSSL cannot parse these without a
 * handshake. */
#pragma once

#include "spec/network.h"

enum { RECORD_CHANGE_CIPHER = 20, RECORD_ALERT, RECORD_HANDSHAKE, RECORD_DATA };
enum { TLS_MAJOR_VERSION = 3, HANDSHAKE_CLIENT_HELLO = 1, RECORD_HEADER_BYTES = 5 };

enum hello_state { HELLO_INCOMPLETE, HELLO_COMPLETE, HELLO_MALFORMED };

struct hello {
    size_t length;         /* the total length of the TLS records that hold the hello */
    struct host_name name; /* the server name; empty if the hello has none, or an invalid one */
};

/* Reads a hello from the records that `bytes` starts with. Two names make it malformed. */
enum hello_state hello_parse(const uint8_t *bytes, size_t length, struct hello *hello);

/* The length of the first record, including its header; 0 if the header is incomplete. */
size_t record_length(const uint8_t *bytes, size_t length);

/* The length of a server's hello, up to the end of its random number. */
enum { SERVER_HELLO_START_BYTES = 43 };

bool server_asks_for_retry(const uint8_t start[SERVER_HELLO_START_BYTES]);
