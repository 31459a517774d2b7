/* What the routes that take an API key share. Whatever returns false has answered the client. */
#pragma once

#include "cmd/api/request.h"
#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/session.h"

bool control_refuse(struct request *request, unsigned status, const char *message);
bool control_refuse_as_launcher(struct request *request, const struct api_answer *answer);
bool control_refuse_parameter(struct request *request, const char *name);

struct api_credential control_key(const struct request *request);
MUST_CHECK bool control_identify(struct request *request);
MUST_CHECK bool control_check_no_query(struct request *request);

/* Checks the key, and then reads and parses the body. */
MUST_CHECK bool control_read_body(struct request *request, const struct schema *schema, void *out);

/* Asks the warden of the sandbox in the request's path, and decodes its answer. */
MUST_CHECK bool control_query(struct request *request, struct session_request question,
                              const struct schema *schema, void *out);

/* This one does not answer the client. */
MUST_CHECK bool control_remove_snapshot(struct request *request, const char *name, struct api_answer *answer);

/* Whether a template's name is that of one of the service's bases. It does not answer the client. */
bool control_find_base(const struct request *request, const char *template, uint32_t *base);
