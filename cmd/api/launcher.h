/* The api program's calls to the launcher, on one client's channel. Each blocks until the launcher answers.
 *
 * Each fills in `answer`. After a failure, `answer->error.message` is fit for the client, and launcher_status
 * gives the HTTP status. */
#pragma once

#include "libcontainer-c/protocol/service.h"
#include "libcontainer-c/protocol/snapshot.h"
#include "libcontainer-c/protocol/template.h"

/* `shown` is the header's value, or NULL if the client sent none, which gives CREDENTIAL_NONE. An API key is
 * hashed here. A token that is too long becomes one that cannot be right. */
struct api_credential credential_of(enum credential_kind kind, const char *shown);

/* For ANSWER_NO_SANDBOX this is 404, which a route inside a sandbox turns into E2B's 502. */
unsigned launcher_status(const struct api_answer *answer);

/* Checks an API key or, with none, that the client came over the Unix socket. Call it before reading a body.
 */
MUST_CHECK bool launcher_identify(int channel, struct api_credential key, struct api_answer *answer);

/* These two need an API key. `base` is an index into `api_settings.bases`. The list has the newest first. */
MUST_CHECK bool launcher_create(struct arena *arena, int channel, struct api_credential key, uint32_t base,
                                const struct sandbox_request *asked, struct session_record *record,
                                struct api_answer *answer);
MUST_CHECK bool launcher_list(struct arena *arena, int channel, struct api_credential key,
                              session_record_list *records, struct api_answer *answer);

MUST_CHECK bool launcher_revive(struct arena *arena, int channel, struct api_credential key,
                                const struct sandbox_request *asked, struct session_record *record,
                                struct api_answer *answer);
MUST_CHECK bool launcher_list_snapshots(struct arena *arena, int channel, struct api_credential key,
                                        snapshot_list *snapshots, struct api_answer *answer);

MUST_CHECK bool launcher_template(struct arena *arena, int channel, struct api_credential key, uint32_t base,
                                  const struct template_request *asked, struct template_answer *result,
                                  struct api_answer *answer);

/* Returns a blocking connection to the receiver of an upload, or -1. `token` is the URL's, or NULL. */
int launcher_upload(int channel, const char *token, const struct template_request *asked,
                    struct api_answer *answer);

/* Returns a blocking connection to the sandbox's warden, which is good for one request of session.h, or -1.
 *
 * With `port` 0, an API key gets RIGHTS_OWNER and an access token RIGHTS_WORK. With another port, any
 * credential gets RIGHTS_PORT, and none is needed if the port is public; a private one answers
 * ANSWER_REFUSED. */
int launcher_open(int channel, struct api_credential credential, const char *sandbox, uint16_t port,
                  struct api_answer *answer);

/* Likewise, with RIGHTS_DOWNLOAD or RIGHTS_UPLOAD. `sandbox` is NULL if the link names none. The launcher
 * checks the signature and the expiry. */
int launcher_open_link(int channel, const struct signed_link *link, const char *sandbox,
                       struct api_answer *answer);
