#include "cmd/api/interpreter/interpreter.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "cmd/api/interpreter/cell_reader.h"
#include "libcontainer-c/protocol/cell.h"

#include <inttypes.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#define refuse(end, its_status, ...) \
    (*(end) = (struct session_end){.status = (its_status)}, fail(&(end)->error, __VA_ARGS__))

static bool name_language(const char **language, struct session_end *end)
{
    static const struct pair aliases[] = {{"py", "python"},       {"python3", "python"}, {"js", "javascript"},
                                          {"node", "javascript"}, {"sh", "bash"},        {"shell", "bash"}};
    const char *name = text_is_empty(*language) ? DEFAULT_LANGUAGE : *language;
    char lower[16];

    text_format(lower, sizeof lower, "%s", name);
    for (char *letter = lower; *letter; letter++)
        *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);

    const struct language *found = language_named(lower);
    FOR_EACH_IN_ARRAY (alias, aliases)
        if (text_equal(alias->key, lower))
            found = language_named(alias->value);
    if (!found)
        return refuse(end, SESSION_INVALID, "runcage has no contexts for \"%.40s\", only for " LANGUAGE_NAMES,
                      name);
    *language = found->name;
    return true;
}

static bool draw_random(void *bytes, size_t length, struct session_end *end)
{
    return getrandom(bytes, length, 0) == (ssize_t)length ||
           refuse(end, SESSION_FAILED, "there are no random bytes for an ID");
}

static bool call(const struct interpreter *interpreter, const struct session_request *question,
                 struct bytes *answer, struct session_end *end)
{
    OWNED_FD warden = interpreter->open(interpreter->caller, end);

    return warden >= 0 && session_call(interpreter->arena, warden, question, answer, end);
}

/* Does nothing to a context that is alive. Without a language, it only revives one that has died. */
static bool start(const struct interpreter *interpreter, const struct context *context,
                  struct session_end *end)
{
    const char *language = context->language;
    const struct session_request question = {ASK_CONTEXT_START, .tag = context->id,
                                             .args = {&language, language != NULL, 0},
                                             .user = interpreter->user, .cwd = context->cwd};

    if (call(interpreter, &question, NULL, end))
        return true;
    if (end->status == SESSION_NO_PROGRAM && language)
        refuse(end, SESSION_NO_PROGRAM, "a %s context needs the program %s, which the sandbox lacks",
               language, language_named(language)->program);
    return false;
}

bool context_create(const struct interpreter *interpreter, struct context *context, struct session_end *end)
{
    context_list all = {0};
    uint64_t random[2];

    if (!name_language(&context->language, end) || !draw_random(random, sizeof random, end))
        return false;
    context->id = arena_format(interpreter->arena, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    if (text_is_empty(context->cwd))
        context->cwd = interpreter->cwd;
    if (!start(interpreter, context, end) || (!context->cwd && !context_list_all(interpreter, &all, end)))
        return false;

    /* Only the warden knows the sandbox's own directory. */
    FOR_EACH (listed, all)
        if (text_equal(listed->id, context->id))
            context->cwd = listed->cwd;
    return true;
}

bool context_list_all(const struct interpreter *interpreter, context_list *contexts, struct session_end *end)
{
    struct bytes packed;
    string_list words;

    *contexts = (context_list){0};
    if (!call(interpreter, &(struct session_request){.ask = ASK_CONTEXTS}, &packed, end))
        return false;
    if (!strings_unpack(interpreter->arena, packed, &words, &end->error)) {
        end->status = SESSION_FAILED;
        return false;
    }
    for (size_t i = 0; i + 2 < words.count; i += 3)
        LIST_PUSH(interpreter->arena, *contexts,
                  (struct context){words.items[i], words.items[i + 1], words.items[i + 2]});
    return true;
}

bool context_restart(const struct interpreter *interpreter, const char *id, struct session_end *end)
{
    return call(interpreter, &(struct session_request){ASK_CONTEXT_RESTART, .tag = id}, NULL, end);
}

bool context_remove(const struct interpreter *interpreter, const char *id, struct session_end *end)
{
    return call(interpreter, &(struct session_request){ASK_CONTEXT_REMOVE, .tag = id}, NULL, end);
}

/* A cell on its way through a context. */
struct run {
    const struct interpreter *interpreter;
    const struct cell *cell;
    struct context context; /* it has a language only if it is a default context */
    struct cell_reader reader;
    struct session_message *message;
    struct session_end *end;
    bool is_accepted;
};

enum outcome { CELL_ENDED, CONTEXT_DIED, RUN_FAILED };

static bool tell(struct run *run, const struct cell_event *event)
{
    const struct cell *cell = run->cell;
    bool *is_abandoned = &run->reader.is_abandoned;

    if (!run->is_accepted)
        *is_abandoned = !cell->report(cell->caller, &(struct cell_event){.kind = CELL_ACCEPTED});
    run->is_accepted = true;
    if (!*is_abandoned && event->kind != CELL_ACCEPTED)
        *is_abandoned = !cell->report(cell->caller, event);
    return !*is_abandoned || refuse(run->end, SESSION_FAILED, "the cell was abandoned");
}

/* Closing the connection is all that it takes to abandon a cell. */
static bool await_message(struct run *run, int warden)
{
    const struct cell *cell = run->cell;

    while (!run->reader.is_abandoned) {
        const enum cell_wish wish = cell->wait ? cell->wait(cell->caller, warden) : CELL_GO_ON;

        if (wish == CELL_GO_ON) {
            session_receive(warden, run->message);
            return true;
        }
        if (wish == CELL_INTERRUPT && !cell_reader_has_begun(&run->reader))
            return refuse(run->end, SESSION_INVALID,
                          "the cell was interrupted before its context was free for it");
        run->reader.is_abandoned = wish == CELL_ABANDON;

        /* If this fails the context has ended, and the next message says so. */
        if (wish == CELL_INTERRUPT)
            (void)!session_send(warden, SESSION_INPUT_END, NULL, 0);
    }
    return refuse(run->end, SESSION_FAILED, "the cell was abandoned");
}

/* The warden may know why a cell has failed. It says so once the cell's client has shut its sending side. */
static void add_causes(struct run *run, int warden)
{
    struct arena *arena = &run->reader.arena;
    struct bytes *traceback = &run->reader.error.traceback;
    const struct session_end *end = &run->message->end;

    if (shutdown(warden, SHUT_WR) < 0)
        return;
    do
        session_receive(warden, run->message);
    while (run->message->kind != SESSION_END);
    if (end->status == SESSION_DONE && *end->denied)
        *traceback = part_of_text(
            arena_format(arena, "%s\nruncage: the network policy denied %s", traceback->data, end->denied));
    if (end->status == SESSION_DONE && *end->error.message)
        *traceback =
            part_of_text(arena_format(arena, "%s\nruncage: %s", traceback->data, end->error.message));
}

static enum outcome follow(struct run *run, int warden)
{
    const struct session_message *message = run->message;

    while (!cell_reader_has_ended(&run->reader)) {
        if (!await_message(run, warden))
            return RUN_FAILED;
        if (message->kind == SESSION_END) {
            *run->end = message->end;
            return message->end.status == SESSION_DONE ? CONTEXT_DIED : RUN_FAILED;
        }
        if (message->kind != SESSION_STARTED)
            cell_reader_add(&run->reader, message->kind == SESSION_STDERR, message->payload);
        else if (!tell(run, &(struct cell_event){.kind = CELL_ACCEPTED}))
            return RUN_FAILED;
    }
    if (run->reader.error.name.data)
        add_causes(run, warden);
    return CELL_ENDED;
}

static enum outcome submit(struct run *run)
{
    const char *code = run->cell->code;
    const struct session_request question = {ASK_CELL, .tag = run->context.id, .number = run->reader.id,
                                             .args = {&code, 1, 0}, .env = run->cell->env};
    OWNED_FD warden = run->interpreter->open(run->interpreter->caller, run->end);

    if (warden < 0)
        return RUN_FAILED;
    if (session_ask(warden, &question, &run->end->error))
        return follow(run, warden);
    run->end->status = SESSION_INVALID;
    return RUN_FAILED;
}

static const char *explain_death(struct arena *arena, const struct session_end *end)
{
    const char *name = sigabbrev_np(end->signal);

    if (*end->error.message && *end->key && !strstr(end->error.message, end->key))
        return arena_format(arena, "%s (%s)", end->error.message, end->key);
    if (*end->error.message)
        return arena_strdup(arena, end->error.message);
    return end->signal && name ? arena_format(arena, "it was killed by SIG%s", name)
                               : arena_format(arena, "it exited with status %d", end->exit_code);
}

/* The context was dead before the cell got to it, so the cell can still run, in a new one. */
static enum outcome submit_again(struct run *run)
{
    struct arena *arena = run->interpreter->arena;
    const char *note = arena_format(arena, "runcage: the context had ended, and its state is lost: %s\n",
                                    explain_death(arena, run->end));

    return start(run->interpreter, &run->context, run->end) &&
                   tell(run, &(struct cell_event){CELL_STDERR, .text = part_of_text(note)})
               ? submit(run)
               : RUN_FAILED;
}

static void mourn(struct run *run)
{
    struct arena *arena = run->interpreter->arena;
    const char *cause = explain_death(arena, run->end);
    struct session_end end;
    const bool is_back = start(run->interpreter, &(struct context){.id = run->context.id}, &end);

    cell_reader_fail(&run->reader, "ContextEnded",
                     arena_format(arena, "the context has ended%s, and its state is lost: %s",
                                  is_back ? " and was started again" : "", cause));
}

static bool run_to_end(struct run *run)
{
    enum outcome outcome = submit(run);

    if (outcome == RUN_FAILED && run->end->status == SESSION_NO_PROCESS && run->context.language &&
        start(run->interpreter, &run->context, run->end))
        outcome = submit(run);
    if (outcome == CONTEXT_DIED && !cell_reader_has_begun(&run->reader))
        outcome = submit_again(run);
    if (outcome == RUN_FAILED)
        return false;
    if (outcome == CONTEXT_DIED)
        mourn(run);
    *run->end = (struct session_end){.status = SESSION_DONE};
    return !run->reader.error.name.data || tell(run, &run->reader.error);
}

bool cell_run(const struct interpreter *interpreter, const struct cell *cell, struct session_end *end)
{
    struct run run = {
        .interpreter = interpreter,
        .cell = cell,
        .context = {cell->context, NULL, interpreter->cwd},
        .reader = {.tenant = interpreter->tenant, .report = cell->report, .caller = cell->caller},
        .message = arena_alloc(interpreter->arena, 1, sizeof *run.message),
        .end = end,
    };

    if (!cell->context) {
        run.context.language = cell->language;
        if (!name_language(&run.context.language, end))
            return false;
        run.context.id = run.context.language;
    }

    const bool has_ended = draw_random(&run.reader.id, sizeof run.reader.id, end) && run_to_end(&run);
    cell_reader_free(&run.reader);
    return has_ended;
}
