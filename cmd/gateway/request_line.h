/* Looks through a request's body for a line that a server would take for the start of another request, if
 * it had not read the body as a body. */
#pragma once

#include "base/compiler.h"

/* Starts as all zeros. */
struct request_line_search {
    size_t version_length; /* how much of "HTTP/1.1" the latest bytes have spelt */
    size_t start_length;   /* how much of "GET http" the line starts with */
    bool starts_otherwise;
};

/* The caller passes each byte of the body once. Returns whether such a line ends within these bytes. */
bool request_line_find(struct request_line_search *search, const char *bytes, size_t length);
