/* A worker is a child of the launcher that answers one request about lasting sandboxes, and exits. It does
 * whatever may take long, or brings a client's bytes into memory: the launcher's own loop must do neither. */
#pragma once

#include "cmd/launcher/launcher.h"
#include "libcontainer-c/session/lasting.h"

/* What a worker sends to the launcher, with the answer's file or connection. */
struct worker_message {
    struct api_answer answer;
    struct caller
        caller; /* who has sent the request; for a link or a public port, only the worker finds that out */
};

struct worker {
    struct arena *arena;
    const struct launcher *launcher;
    const struct client_request *request;
    struct worker_message message;
};

/* Sets the answer's kind and error, and yields -1. */
#define worker_fail(worker, answer_kind, ...) \
    ((worker)->message.answer.kind = (answer_kind), fail_fd(&(worker)->message.answer.error, __VA_ARGS__))

/* worker_io.c */

/* Reads the request's file. It comes from the api program, so nothing in it can be relied on. */
MUST_CHECK bool worker_read(struct worker *worker, const struct schema *schema, void *document);

/* Returns a file in memory for the answer, or -1. */
int worker_write(struct worker *worker, const struct schema *schema, const void *document);

/* Puts the sandbox's tokens for the caller's key into the answer. */
MUST_CHECK bool worker_give_tokens(struct worker *worker, const char *sandbox);

MUST_CHECK bool worker_list_own(struct worker *worker, session_record_list *records);

/* Each of these returns the answer's file or connection, or -1. The answer's kind is then ANSWER_FAILED,
 * unless they have set another. */

/* worker_create.c */
int worker_create(struct worker *worker);

/* Creates a sandbox for the caller, under its key's profile and within its tenant's quota. */
MUST_CHECK bool worker_start_sandbox(struct worker *worker, const struct sandbox_request *asked,
                                     struct session_record *record);

/* The same, for options that have chosen `rules`. `idempotency_key` may be NULL. */
MUST_CHECK bool worker_start_composed(struct worker *worker, const char *idempotency_key,
                                      struct admission *rules, const struct lasting_options *options,
                                      struct session_record *record);

/* worker_snapshots.c */
int worker_revive(struct worker *worker);
int worker_list_snapshots(struct worker *worker);

/* worker_image.c */

/* Fails with the code ENOENT if the caller may use no stored image of that name. */
MUST_CHECK bool worker_find_stored_image(struct worker *worker, const struct image_store *store,
                                         const char *name, struct image *image);

/* Finds the tenant's or the operator's image, or else pulls it if the profile's images.allow permits. A name
 * that is neither gets ANSWER_REFUSED if it is surely a reference, and else ANSWER_NO_TEMPLATE. */
MUST_CHECK bool worker_find_image(struct worker *worker, const struct profile *profile,
                                  const struct image_store *store, const char *name, bool is_reference,
                                  struct image *image);

/* templates/requests.c */
int worker_template(struct worker *worker);
int worker_upload(struct worker *worker);

/* worker_open.c */
int worker_open(struct worker *worker);
int worker_open_link(struct worker *worker);

/* worker.c. Call it in a child that has just been forked. */
_Noreturn void worker_main(const struct launcher *launcher, const struct client_request *request,
                           int channel);
