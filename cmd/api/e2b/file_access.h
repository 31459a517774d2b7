/* What E2B's routes for files share: how they reach a sandbox, and name a path in it. */
#pragma once

#include "cmd/api/e2b/envd.h"
#include "libcontainer-c/protocol/operation.h"

#define OCTET_STREAM "application/octet-stream"

/* Checks a client's path, and adds it to an operation's words. A relative one starts at the user's home. */
MUST_CHECK bool words_add_path(struct arena *arena, string_list *words, const char *path, struct error *err);

struct session_request operation_request(string_list words, const char *user);

/* The rest are for /files. When one fails, the client has been answered or has gone. */

/* Returns a connection for one operation, by the request's access token or as a signed link, or -1. */
int files_open(struct request *request, bool writes);

MUST_CHECK bool files_ask(struct request *request, int warden, string_list words, bool has_stdin);

/* Waits for the warden's next message, and fails if that is the end of an operation that has failed. */
MUST_CHECK bool files_receive(struct request *request, int warden, struct session_message *message);

/* upload.c */
void files_upload(struct request *request);
