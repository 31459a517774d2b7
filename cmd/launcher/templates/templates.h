/* E2B's template builds. A worker answers each request at once, and leaves a process behind for what takes
 * long: a builder, or the receiver of an upload.
 *
 * A template is an image of its tenant's. So are the uploads and the results of single steps, under names
 * that no template can have, and thus all of them count towards limits.storage. */
#pragma once

#include "cmd/launcher/worker.h"
#include "libcontainer-c/protocol/template.h"

#define STEP_PREFIX ".step/"
#define UPLOAD_PREFIX ".upload/"

/* One request about a tenant's templates. */
struct template_work {
    struct worker *worker;
    struct arena *arena;
    struct error *err; /* the answer's */
    const char *tenant;
    const struct profile *profile;
    struct image_store store;
    struct template_request asked;
};

/* requests.c. Returns 0 in a new process that is no child of the worker's and has none of its descriptors but
 * the store's and `kept`, 1 in the worker, and -1 on failure. */
int template_work_detach(struct template_work *work, int kept);

/* builds.c: each build's state and log, in IMAGES/builds/v1/TENANT/ID. */

struct build {
    int directory; /* a builder holds a lock on it */
    struct template_answer state;
    size_t logged_bytes;
};

#define OWNED_BUILD CLEANUP(build_close) struct build
#define NO_BUILD ((struct build){.directory = -1})

void build_close(struct build *build);

/* Gives the state an ID, and forgets the tenant's oldest builds. */
MUST_CHECK bool build_create(struct template_work *work, struct build *build);

/* Opens the request's build. One whose builder has died is read as failed. */
MUST_CHECK bool build_open(struct template_work *work, struct build *build);

/* Takes the builder's lock on a build that is waiting. */
MUST_CHECK bool build_claim(struct template_work *work, struct build *build);
MUST_CHECK bool build_save(const struct build *build, struct error *err);

/* Past its bound, the log says so and takes no more of a command's output. */
void build_log(struct build *build, const char *level, const char *message);
void build_log_output(struct build *build, const char *line);
MUST_CHECK bool build_read_log(struct template_work *work, struct build *build);

/* Whether another of the tenant's builds runs, or may be about to. `own` may be NULL. */
bool builds_are_under_way(const struct template_work *work, const char *own);

/* Returns a lock that only one of the tenant's uploads has at a time, or -1. It waits until the socket
 * `sender` hangs up. */
int builds_lock_uploads(const struct template_work *work, int sender);

/* cache.c: uploads and steps. */

MUST_CHECK bool upload_check_name(const char *files_hash, struct error *err);

/* Returns the archive, or -1 with the code ENOENT if there is none. */
int upload_open(const struct template_work *work, const char *files_hash);

/* Reads SESSION_INPUT up to its end, stores it, and answers with SESSION_END. */
_Noreturn void upload_receive(struct template_work *work, int connection);

/* Removes the uploads, and the steps that no template or snapshot is made of, unless a build but `own` may
 * need them. */
MUST_CHECK bool cache_prune(const struct template_work *work, const char *own, struct error *err);

/* variables.c */

/* References to variables could otherwise double a value at every step. */
enum { MAX_EXPANDED_BYTES = 32768 };

enum unset_variable { UNSET_IS_EMPTY, UNSET_IS_ERROR };

/* Replaces $NAME, ${NAME}, ${NAME:-WORD} and ${NAME:+WORD}. "\$" is a dollar sign. Returns NULL on failure.
 */
const char *variables_expand(struct arena *arena, string_list env, const char *text,
                             enum unset_variable unset, struct error *err);

/* steps.c: what each step means. It does no I/O. */

/* What the steps so far have set. */
struct step_context {
    string_list env;
    const char *user, *workdir; /* may be NULL */
};

MUST_CHECK bool recipe_check(const struct recipe *recipe, struct error *err);

/* Applies the step to the context, and says what the sandbox is to do: nothing, if the request has no
 * arguments. */
MUST_CHECK bool step_translate(struct arena *arena, const struct build_step *step,
                               struct step_context *context, struct session_request *request,
                               struct error *err);

/* command.c. Runs a request in the sandbox with `input` (or -1) as its input, and logs what it writes. Fails
 * unless it succeeds, with the end of its output in the error. */
MUST_CHECK bool build_run_command(struct build *build, int warden, const struct session_request *request,
                                  int input, struct error *err);

/* builder.c */
_Noreturn void builder_main(struct template_work *work, struct build *build);
