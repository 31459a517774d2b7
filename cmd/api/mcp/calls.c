#include "cmd/api/mcp/calls.h"

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <unistd.h>

#define CALL_URI "runcage://call/"

enum { MAX_STREAM_BYTES = 16 << 20, PROGRESS_EVERY_MS = 5000 };

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_moved = PTHREAD_COND_INITIALIZER;

static bool is_finished(struct call *call)
{
    pthread_mutex_lock(&call->lock);

    const bool finished = call->is_finished;
    pthread_mutex_unlock(&call->lock);
    return finished;
}

static void forget_asker(struct call *call)
{
    arena_free(&call->asker_arena);
    call->asker = (struct asker){0};
    call->is_first_asker = false;
}

static void release(struct call *call)
{
    forget_asker(call);
    for (enum stream stream = 0; stream < STREAMS; stream++) {
        fd_close(&call->files[stream]);
        free(call->streams[stream].data);
    }
    fd_close(&call->stop);
    arena_free(&call->arena);
    reply_free(&call->reply);
    call->number = 0;
}

static int64_t next_progress(const struct call *call)
{
    return clock_now_ms() + (int64_t)MIN(call->calls->facts->answer_within_ms / 4 + 1, PROGRESS_EVERY_MS);
}

static void await(struct call *call, const struct asker *asker)
{
    struct arena *arena = &call->asker_arena;

    call->asker = *asker;
    call->asker.id = arena_strdup(arena, asker->id);
    call->asker.progress_token = asker->progress_token ? arena_strdup(arena, asker->progress_token) : NULL;
    call->answer_at_ms = clock_now_ms() + (int64_t)call->calls->facts->answer_within_ms;
    call->progress_at_ms = asker->progress_token ? next_progress(call) : NEVER;
}

/* If no slot is free, the oldest result that nobody has come back for makes room. */
static struct call *find_slot(struct calls *calls)
{
    struct call *oldest = NULL;

    FOR_EACH_IN_ARRAY (call, calls->slots) {
        if (call->number == 0)
            return call;
        if (!call->asker.id && is_finished(call) && (!oldest || call->number < oldest->number))
            oldest = call;
    }
    if (oldest)
        release(oldest);
    return oldest;
}

struct call *call_begin(struct calls *calls, const struct asker *asker, struct error *err)
{
    struct call *call = find_slot(calls);

    if (!call) {
        fail(err, QUEUE_IS_FULL);
        return NULL;
    }
    *call = (struct call){.number = ++calls->count,
                          .calls = calls,
                          .started_ms = clock_now_ms(),
                          .is_first_asker = true,
                          .files = {-1, -1},
                          .stop = -1,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    await(call, asker);
    return call;
}

static void set_place(struct call *call, uint32_t number)
{
    pthread_mutex_lock(&queue_lock);
    call->calls->queue[call - call->calls->slots] = number;
    pthread_cond_broadcast(&queue_moved);
    pthread_mutex_unlock(&queue_lock);
}

void call_join_queue(struct call *call)
{
    set_place(call, call->number);
}

void call_leave_queue(struct call *call)
{
    set_place(call, 0);
}

/* Calls that join later have higher numbers, so one pass is enough. */
void call_await_turn(struct call *call)
{
    pthread_mutex_lock(&queue_lock);
    FOR_EACH_IN_ARRAY (number, call->calls->queue)
        while (*number != 0 && *number < call->number)
            pthread_cond_wait(&queue_moved, &queue_lock);
    pthread_mutex_unlock(&queue_lock);
}

/* The main thread may reuse the slot as soon as the lock is free. */
void call_finish(struct call *call)
{
    const int wake = call->calls->wake;

    call_leave_queue(call);
    pthread_mutex_lock(&call->lock);
    call->is_finished = true;
    pthread_mutex_unlock(&call->lock);
    (void)eventfd_write(wake, 1);
}

static void *run_thread(void *argument)
{
    struct call *call = argument;

    call->work(call);
    call_finish(call);
    return NULL;
}

void call_start_thread(struct call *call, void (*work)(struct call *call), const struct json *arguments)
{
    pthread_t thread;

    call->work = work;
    call->arguments = arguments;
    call->stop = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (call->stop >= 0 && pthread_create(&thread, NULL, run_thread, call) == 0) {
        pthread_detach(thread);
        return;
    }
    call_note(call, FAILURE, "The server could not start a thread for this call.");
    call_finish(call);
}

/* A stream that grows too long keeps its start and its end. */
void call_add_output(struct call *call, enum stream stream, struct bytes bytes)
{
    enum { HEAD_BYTES = MAX_STREAM_BYTES / 2, TAIL_BYTES = MAX_STREAM_BYTES / 4 };
    struct buffer *buffer = &call->streams[stream];

    if (bytes.length == 0)
        return;
    pthread_mutex_lock(&call->lock);
    buffer_add(buffer, bytes.data, bytes.length);
    if (buffer->length > MAX_STREAM_BYTES) {
        memmove(buffer->data + HEAD_BYTES, buffer->data + buffer->length - TAIL_BYTES, TAIL_BYTES + 1);
        call->dropped_bytes += buffer->length - HEAD_BYTES - TAIL_BYTES;
        buffer->length = HEAD_BYTES + TAIL_BYTES;
    }
    pthread_mutex_unlock(&call->lock);
}

void call_end_line(struct call *call, enum stream stream)
{
    struct buffer *buffer = &call->streams[stream];

    pthread_mutex_lock(&call->lock);
    if (buffer->length > 0 && buffer->data[buffer->length - 1] != '\n')
        buffer_add(buffer, "\n", 1);
    pthread_mutex_unlock(&call->lock);
}

void call_add_file(struct call *call, const char *name, struct bytes content)
{
    pthread_mutex_lock(&call->lock);
    reply_add_file(&call->reply, name, content);
    pthread_mutex_unlock(&call->lock);
}

void call_note(struct call *call, enum note_kind kind, const char *format, ...)
{
    char note[2 * sizeof(struct error)];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    pthread_mutex_lock(&call->lock);
    reply_note(&call->reply, "%s", note);
    call->reply.failed |= kind == FAILURE;
    pthread_mutex_unlock(&call->lock);
}

/* The warden's result has all of the output again, so nothing is lost if a read fails here. */
static void read_new_output(struct call *call, enum stream stream)
{
    char chunk[65536];
    struct stat status;

    if (call->files[stream] < 0 || fstat(call->files[stream], &status) < 0)
        return;
    for (size_t *shown = &call->shown_bytes[stream]; *shown < (size_t)status.st_size;) {
        const ssize_t got = pread(call->files[stream], chunk, sizeof chunk, (off_t)*shown);

        if (got <= 0)
            break;
        call_add_output(call, stream, (struct bytes){chunk, (size_t)got});
        *shown += (size_t)got;
    }
}

/* Takes all that has come since the last answer, and returns whether that is the end. */
static bool take_reply(struct call *call, struct reply *reply)
{
    pthread_mutex_lock(&call->lock);

    const struct bytes output = buffer_take(&call->streams[STREAM_OUTPUT]);
    const struct bytes errors = buffer_take(&call->streams[STREAM_ERRORS]);
    const size_t dropped = call->dropped_bytes;
    const bool finished = call->is_finished;
    *reply = call->reply;
    call->reply = (struct reply){0};
    call->dropped_bytes = 0;
    pthread_mutex_unlock(&call->lock);

    if (dropped > 0) {
        reply->failed = true;
        reply_note(reply, "%zu bytes from the middle of the output are lost: write so much to a file.",
                   dropped);
    }
    reply_set_output(reply, output, errors);
    free(output.data);
    free(errors.data);
    return finished;
}

static void answer(struct call *call)
{
    const bool is_run_code = !call->calls->facts->is_session;
    OWNED_REPLY reply = {0};

    for (enum stream stream = 0; stream < STREAMS && !is_finished(call); stream++)
        read_new_output(call, stream);

    const bool finished = take_reply(call, &reply);
    if (!finished) {
        /* The result of run_code is an error unless its program has exited with status 0. */
        reply.failed |= is_run_code;
        reply.unfinished = arena_format(&reply.arena, CALL_URI "%" PRIu32, call->number);
        reply_note(
            &reply, "It is still running. To wait for the rest, call %s\"%s\"}.",
            is_run_code ? "run_code with just {\"fetch\": " : "fetch with {\"uri\": ", reply.unfinished);
    }
    reply_send(&reply, &call->asker, is_run_code);
    (finished ? release : forget_asker)(call);
}

static void stop_call(struct call *call)
{
    const struct api_request request = {API_CANCEL, .id = (uint32_t)(call - call->calls->slots)};

    if (call->work)
        (void)eventfd_write(call->stop, 1);
    else if (!is_finished(call))
        service_send(call->calls->channel, &request, sizeof request, -1);
}

static struct call *find_call(struct calls *calls, const char *uri)
{
    uint64_t number = 0;

    if (number_parse_u64(uri + strlen(CALL_URI), &number) && number > 0)
        FOR_EACH_IN_ARRAY (call, calls->slots)
            if (call->number == number && !call->is_cancelled)
                return call;
    return NULL;
}

bool calls_fetch(struct calls *calls, const struct asker *asker, const struct fetch *fetch, struct error *err)
{
    if (!text_starts_with(fetch->uri, CALL_URI)) {
        OWNED_REPLY reply = {0};

        if (!reply_set_page(&reply, fetch->uri, fetch->offset, err))
            return false;
        reply_send(&reply, asker, !calls->facts->is_session);
        return true;
    }

    struct call *call = find_call(calls, fetch->uri);
    if (call && call->asker.id)
        answer(call);
    if (!call || call->number == 0)
        return fail(err,
                    "there is no such call: its last result has been given, or %d newer ones took its place",
                    MAX_UNANSWERED);
    await(call, asker);
    call->answer_at_ms = MIN(call->answer_at_ms, clock_now_ms() + (int64_t)fetch->wait_seconds * 1000);
    if (fetch->stop)
        stop_call(call);
    return true;
}

void calls_cancel(struct calls *calls, const char *id)
{
    FOR_EACH_IN_ARRAY (call, calls->slots) {
        if (!text_equal(call->asker.id, id))
            continue;
        if (call->is_first_asker) {
            call->is_cancelled = true;
            stop_call(call);
        }
        forget_asker(call);
    }
}

/* The progress must grow with each notification, and nothing says how much is left. So it is the time. */
static void send_progress(struct call *call)
{
    OWNED_ARENA arena = {0};
    const int64_t spent_ms = clock_now_ms() - call->started_ms;

    notification_send("notifications/progress",
                      arena_format(&arena,
                                   "{\"progressToken\":%s,\"progress\":%" PRId64
                                   ",\"message\":\"running for %" PRId64 " s\"}",
                                   call->asker.progress_token, spent_ms, spent_ms / 1000));
    call->progress_at_ms = next_progress(call);
}

int64_t calls_tend(struct calls *calls)
{
    int64_t next_ms = NEVER;

    FOR_EACH_IN_ARRAY (call, calls->slots) {
        if (call->number != 0 && call->is_cancelled && is_finished(call))
            release(call);
        if (call->asker.id && !is_finished(call) && clock_now_ms() >= call->progress_at_ms)
            send_progress(call);
        if (call->asker.id && (is_finished(call) || clock_now_ms() >= call->answer_at_ms))
            answer(call);
        if (call->asker.id)
            next_ms = MIN(next_ms, MIN(call->answer_at_ms, call->progress_at_ms));
    }
    return next_ms;
}
