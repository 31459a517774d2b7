/* What the server's files share. Each uses only those above it here. */
#pragma once

#include "libcontainer-c/audit/work.h"
#include "libcontainer-c/session/server/server.h"

/* Fills in a failed end, and yields false. */
#define refuse(end, its_status, ...) ((end)->status = (its_status), fail(&(end)->error, __VA_ARGS__))

/* rights.c */
enum command_kind command_kind_of(const struct session_request *request);
bool rights_allow(const struct session_caller *caller, const struct session_request *request);

/* request_check.c: whether the request makes sense, whatever state the sandbox is in. */
MUST_CHECK bool request_check(const struct session_request *request, struct error *err);

/* client.c */

/* Takes the listener's next connection, or returns NULL. */
struct client *client_accept(struct server *server, int listener);
void client_free(struct server *server, struct client *client);

/* None of these waits: what the socket has no room for goes to the outbox. */
void client_send(struct client *client, enum session_kind kind, const void *bytes, size_t length);
void client_flush(struct client *client);
void client_answer(struct client *client, const struct session_end *end);

void client_join(struct client *client, struct command *command);
void client_part(struct client *client);

/* lifetime.c */

/* Milliseconds on a clock that stands still while the sandbox is paused or held. */
int64_t lifetime_clock(const struct server *server);
bool lifetime_is_frozen(const struct server *server);

/* Keeps the sandbox frozen, whatever pauses and resumptions come, until as many calls have released it. */
MUST_CHECK bool lifetime_hold(struct server *server, struct error *err);
void lifetime_release(struct server *server);

uint64_t lifetime_left(const struct server *server);
struct session_record lifetime_record(struct arena *arena, const struct server *server);

/* Each of these saves the record. */
MUST_CHECK bool lifetime_begin(struct server *server, const struct session_settings *settings,
                               struct error *err);
MUST_CHECK bool lifetime_set_timeout(struct server *server, uint64_t timeout_ms, struct error *err);
MUST_CHECK bool lifetime_pause(struct server *server, struct error *err);
MUST_CHECK bool lifetime_resume(struct server *server, uint64_t least_ms, struct error *err);
MUST_CHECK bool lifetime_save(struct server *server, struct error *err);
struct bytes lifetime_describe(struct arena *arena, const struct server *server);

/* Whether the sandbox can work now. It resumes one that resumes on traffic. */
MUST_CHECK bool lifetime_wake(struct server *server, struct session_end *end);

/* Ends or pauses the sandbox, if its timeout has come. */
void lifetime_check(struct server *server);

/* snapshot_take.c. A byte is sent to `copied`, unless that is -1, once the sandbox may write again. On
 * success `err` says what was left out, and is empty if nothing was. */
MUST_CHECK bool snapshot_take(struct arena *arena, const struct server *server,
                              const struct snapshot_order *order, int copied,
                              struct snapshot_summary *summary, struct error *err);
MUST_CHECK bool recipe_describe(struct arena *arena, const struct server *server, bool as_parked,
                                struct bytes *text, struct error *err);

/* snapshots.c. snapshots_order only puts the client in line, and snapshots_advance starts the next copier. */
MUST_CHECK bool snapshots_order(struct client *client, const struct session_request *request,
                                struct error *err);
void snapshots_advance(struct server *server);
void snapshots_hear(struct server *server);
void snapshots_end(struct server *server);

/* reviews.c */
MUST_CHECK bool reviews_start(struct server *server, struct client *client,
                              const struct session_request *request, struct session_end *end);
void reviews_hear(struct server *server, struct reviewer *reviewer);
void reviews_end(struct server *server);

/* metrics.c */
void metrics_note_activity(struct server *server);
struct bytes metrics_describe(struct arena *arena, struct server *server);

/* denials.c: tells each command that runs what the gateway has denied since the last call. */
void denials_hear(struct server *server);

/* command_audit.c */
MUST_CHECK bool command_record_start(struct server *server, struct command *command, const char *code_sha256,
                                     struct error *err);
MUST_CHECK bool command_record_end(struct server *server, struct command *command, struct outcome *outcome,
                                   struct error *err);

/* command_kill.c */
bool command_is_stopped(const struct command *command);
void command_signal(struct server *server, struct command *command, int signal, bool to_group);

/* Each kills the command's process group. The first reason that is given becomes its ending. */
void command_stop(struct server *server, struct command *command, struct stated_ending ending);
void command_stop_at_cap(struct server *server, struct command *command, enum limit limit);

/* command_input.c */
void command_take_input(struct server *server, struct command *command, const char *bytes, size_t length);
void command_flush_input(struct server *server, struct command *command);
void command_close_input(struct server *server, struct command *command);

/* command_output.c. `stream` is 0 for stdout and 1 for stderr. It returns how much it has read. */
size_t command_read_output(struct server *server, struct command *command, int stream);

/* Reads what the pipes hold now, whether or not the clients have room. */
void command_read_rest(struct server *server, struct command *command);

/* Passes on what was held back because a secret might have followed. */
void command_release_held(struct server *server, struct command *command);
void command_show_echo(struct server *server, struct command *command);

bool command_holds_output(const struct command *command);
bool command_has_room(const struct command *command);
void command_give_backlog(struct command *command, struct client *client);

/* disk_full.c. disk_note_end comes before a command's ending is named, and disk_explain_end after. */
MUST_CHECK bool disk_admits(struct server *server, const struct session_request *request,
                            struct session_end *end);
void disk_note_end(struct server *server, struct command *command);
void disk_explain_end(const struct server *server, struct command *command);
void disk_explain_if_full(const struct server *server, struct session_end *end);

/* command_end.c */
void command_end(struct server *server, struct command *command);

/* Records the end of a command whose sandbox is ending. Its clients are told later. */
void command_abandon(struct server *server, struct command *command);

/* cell.c */
MUST_CHECK bool cell_queue(struct server *server, struct command *command, struct client *client,
                           const struct session_request *request, struct session_end *end);
void cell_advance(struct server *server, struct command *command);

/* For the client whose turn it is, which either interrupts its cell or has finished with it. */
void cell_hear(struct server *server, struct client *client, bool has_finished);

/* command.c. `client` is NULL for an operation that the warden needs itself. */
MUST_CHECK bool command_start(struct server *server, struct client *client, struct arena *arena,
                              const struct session_request *request, struct session_end *end);

/* Acts on its deadlines and on closed output. Returns when to call it again, on the clock of lifetime_clock.
 */
int64_t command_advance(struct server *server, struct command *command);
void command_free(struct server *server, struct command *command);

enum { KEPT_MS = 30000 };

/* A context is kept, also when it has died, until it is removed or replaced, or fails to start. */
bool command_is_listed_context(const struct command *command);

/* Frees the ended commands that have been kept for long enough. */
void commands_forget(struct server *server);
struct command *command_find(struct server *server, const struct session_request *request);

/* context.c */
MUST_CHECK bool context_start(struct server *server, struct client *client,
                              const struct session_request *request, struct session_end *end);
MUST_CHECK bool context_retire(struct server *server, const char *id, struct session_end *end);
struct bytes contexts_describe(struct arena *arena, const struct server *server);
MUST_CHECK bool context_take_cell(struct server *server, struct client *client,
                                  const struct session_request *request, struct session_end *end);

/* disk_restraint.c */
void restraint_advance(struct server *server);

/* reports.c: reads what the agent says. */
void reports_hear(struct server *server);

/* forwards.c */
MUST_CHECK bool forward_remove(struct server *server, uint32_t host_port, struct error *err);
void forward_accept(struct server *server, const struct forward *forward);

/* asks.c. A request for a process takes the arena, in which the request lies. */
void ask_serve(struct server *server, struct client *client, struct arena *arena,
               const struct session_request *request);

/* client_read.c */
bool client_is_read(const struct client *client);
void client_read(struct server *server, struct client *client);
