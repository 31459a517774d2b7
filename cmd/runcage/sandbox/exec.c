/* `sandbox exec` and `sandbox attach`: asking for a command, and telling the caller how it ended. */
#include "base/fd.h"
#include "base/log.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/runcage/sandbox/attachment.h"
#include "libcontainer-c/session/capture.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

/* Docker's statuses, of which the last two are also a shell's. */
enum { OWN_FAILURE = 125, CANNOT_EXECUTE = 126, NOT_FOUND = 127, SIGNALED = 128 };

#define IGNORED_INPUT \
    "the command did not get the waiting input (to pass it on: -i; if it is not meant to: </dev/null)"

struct exec_flags {
    bool interactive, terminal, both, detach, json;
    string_list timeout, user, cwd, env;
};

/* A command, from the request for it to its end. */
struct command {
    struct session_request request;
    struct attachment attachment;
    struct attachment_result result;
};

static bool describe_process(const struct call *call, struct session_request *request, struct error *err)
{
    const struct exec_flags *flags = call->flags;
    const char *cwd = flags->cwd.count > 0 ? last_value(flags->cwd) : ".";
    const char *term = getenv("TERM");

    *request = (struct session_request){
        .ask = ASK_RUN,
        .args = {call->operands.items + 1, call->operands.count - 1, 0},
        .user = last_value(flags->user),
        .cwd = cwd,
        .has_stdin = flags->interactive || flags->both,
        .terminal = flags->terminal || flags->both,
        .detached = flags->detach,
        .unattached = flags->detach,
        .leaves_background = !flags->detach,
    };
    if (request->terminal) {
        attachment_measure_terminal(request);
        LIST_PUSH(call->arena, request->env,
                  arena_format(call->arena, "TERM=%s", text_is_empty(term) ? "xterm" : term));
    }
    LIST_PUSH_ALL(call->arena, request->env, flags->env);
    return (*request->args.items[0] || fail(err, "the command's name is empty")) &&
           (*cwd || fail(err, "--cwd: the path is empty")) &&
           (!request->user || *request->user || fail(err, "--user: the name is empty")) &&
           once_check_variables(flags->env, err) &&
           timeout_parse(last_value(flags->timeout), &request->timeout_ms, err);
}

static bool fail_as_told(struct call *call, const struct command *command, struct error *err)
{
    const struct session_end *end = &command->result.end;

    if (end->status == SESSION_NO_PROGRAM)
        call->failure_status = end->error.code == ERROR_PROGRAM_NOT_FOUND ? NOT_FOUND : CANNOT_EXECUTE;
    return client_fail(call, command->attachment.id, end, err);
}

static bool resolve_directory(const struct call *call, struct command *command, struct error *err)
{
    const char *cwd = command->request.cwd;
    struct session_record record;

    if (!cwd || *cwd == '~' || *cwd == '/')
        return true;
    if (!lasting_read(call->arena, &call->runtime, command->attachment.id, &record, err))
        return false;

    const char *start = record.workdir ? record.workdir : WORKSPACE;
    command->request.cwd = text_equal(cwd, ".") ? start : path_resolve(call->arena, start, cwd);
    return true;
}

/* Returns the connection once the warden has reported the command as started, or -1. */
static int begin(struct call *call, struct command *command, struct error *err)
{
    struct attachment *attachment = &command->attachment;

    attachment->call = call;
    attachment->id = client_find(call, call->operands.items[0], err);
    attachment->sends_input = command->request.has_stdin;

    OWNED_FD connection = attachment->id && resolve_directory(call, command, err)
                              ? client_begin(call, attachment->id, &command->request, err)
                              : -1;
    struct session_message message;

    if (connection < 0)
        return -1;
    session_receive(connection, &message);
    if (message.kind == SESSION_STARTED) {
        attachment->pid = message.pid;
        attachment->terminal = message.terminal;
        attachment->connection = connection;
        return fd_take(&connection);
    }
    if (message.kind != SESSION_END || message.end.status == SESSION_DONE)
        return fail_fd(err, "the sandbox's warden did not report the command's start");
    command->result.end = message.end;
    fail_as_told(call, command, err);
    return -1;
}

static int status_of(const struct session_end *end)
{
    return end->signal != 0 ? SIGNALED + end->signal : end->exit_code;
}

/* What did not arrive whole, though the command ran. */
static string_list list_losses(struct arena *arena, const struct attachment_result *result)
{
    string_list losses = {0};

    if (result->read_error != 0)
        LIST_PUSH(arena, losses,
                  arena_format(arena, "stdin: it could not be read: %s", strerror(result->read_error)));
    if (result->end.dropped_bytes > 0)
        LIST_PUSH(arena, losses,
                  arena_format(arena, "output: %llu bytes were dropped while nobody was attached",
                               (unsigned long long)result->end.dropped_bytes));
    return losses;
}

/* Fails if the command's end is not known, and otherwise sets the exit status. */
static bool conclude(struct call *call, const struct command *command, struct error *err)
{
    const struct attachment_result *result = &command->result;

    if (result->ending == ATTACHMENT_LEFT)
        return true;

    /* A reader that goes away, as in `| head`, ends a command quietly outside a sandbox too. */
    if (result->ending == ATTACHMENT_UNWRITABLE) {
        call->exit_status = SIGNALED + SIGPIPE;
        return result->write_error == EPIPE || fail(err, "incomplete: %s: it could not be written: %s",
                                                    result->unwritable, strerror(result->write_error));
    }
    if (result->end.status != SESSION_DONE)
        return fail_as_told(call, command, err);
    call->exit_status = status_of(&result->end);
    if (call->exit_status == 0 && list_losses(call->arena, result).count > 0)
        call->exit_status = OWN_FAILURE;
    if (result->end.signal == SIGINT)
        call->interrupt = result->interrupt;
    return true;
}

static bool input_is_waiting(void)
{
    int waiting = 0;

    return !isatty(STDIN_FILENO) && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0;
}

/* This is asked when the command has ended, since a program that writes to the pipe may be slow to start. */
static bool input_was_ignored(const struct command *command)
{
    return command->attachment.owns_command && !command->request.has_stdin && input_is_waiting();
}

/* The reason for the ending comes last, where a caller that shows only the last line finds it. */
static string_list list_remarks(struct arena *arena, const struct command *command)
{
    const struct session_end *end = &command->result.end;
    const string_list losses = list_losses(arena, &command->result);
    string_list remarks = {0};

    if (input_was_ignored(command))
        LIST_PUSH(arena, remarks, "warning: " IGNORED_INPUT);
    if (end->left_background)
        LIST_PUSH(arena, remarks,
                  "warning: a background process still holds the command's output, and what it writes is "
                  "discarded (to keep it: >FILE 2>&1, or --detach)");
    FOR_EACH (loss, losses)
        LIST_PUSH(arena, remarks, arena_format(arena, "incomplete: %s", *loss));
    if (*end->denied)
        LIST_PUSH(arena, remarks,
                  arena_format(arena, "denied %s (to allow a host: runcage sandbox create --allow HOST:PORT)",
                               end->denied));
    if (*end->error.message && end->status == SESSION_DONE)
        LIST_PUSH(arena, remarks,
                  arena_format(arena, "%s%s%s", text_equal(end->ending, "exited") ? "" : "stopped: ",
                               end->error.message, *end->key ? arena_format(arena, " (%s)", end->key) : ""));
    return remarks;
}

static void print_remarks(struct arena *arena, const struct command *command)
{
    const struct attachment_result *result = &command->result;
    const string_list remarks = list_remarks(arena, command);

    if (result->mid_line && (remarks.count > 0 || result->end.status != SESSION_DONE))
        (void)fputc('\n', stderr);
    FOR_EACH (remark, remarks)
        log_error("%s", *remark);
}

static bool run_streaming(struct call *call, struct command *command, struct error *err)
{
    OWNED_FD connection = begin(call, command, err);

    command->attachment.output = STDOUT_FILENO;
    command->attachment.errors = STDERR_FILENO;
    if (connection < 0 || !attachment_run(&command->attachment, &command->result, err))
        return false;
    print_remarks(call->arena, command);
    return conclude(call, command, err);
}

static const char *or_null(const char *text)
{
    return *text ? text : NULL;
}

static struct bytes describe_end(const struct call *call, const struct command *command, bool ran)
{
    const struct session_end *end = &command->result.end;
    struct json_writer *writer = json_begin(call->arena, JSON_ONE_LINE);
    char *rest = arena_strdup(call->arena, end->denied);
    string_list denied = {0};

    for (const char *host = NULL; (host = strsep(&rest, ", "));)
        if (*host)
            LIST_PUSH(call->arena, denied, host);
    json_open_object(writer, NULL);
    json_put_string(writer, "sandbox", command->attachment.id);
    json_put_u64(writer, "pid", command->attachment.pid);
    json_put_i64(writer, "exitCode", ran ? status_of(end) : call->failure_status);
    json_put_i64(writer, "signal", end->signal);
    json_put_string(writer, "ending", or_null(end->ending));
    json_put_string(writer, "reason", ran ? or_null(end->error.message) : NULL);
    json_put_string(writer, "key", or_null(end->key));
    json_put_bool(writer, "timedOut", end->timed_out);
    json_put_bool(writer, "leftBackground", end->left_background);
    json_put_strings(writer, "denied", denied);
    json_put_strings(writer, "incomplete", list_losses(call->arena, &command->result));
    json_close_object(writer);
    return json_end(writer);
}

/* The object is printed after a failure too, as by `once --json`. limits.output bounds what is held. */
static bool run_captured(struct call *call, struct command *command, struct error *err)
{
    OWNED_FD output = memfd_create("stdout", MFD_CLOEXEC);
    OWNED_FD errors = memfd_create("stderr", MFD_CLOEXEC);

    if (output < 0 || errors < 0)
        return fail_errno(err, "capture the output");
    command->attachment.output = output;
    command->attachment.errors = errors;

    OWNED_FD connection = begin(call, command, err);
    bool ran = connection >= 0 && attachment_run(&command->attachment, &command->result, err) &&
               conclude(call, command, err);

    if (input_was_ignored(command))
        log_notice(IGNORED_INPUT);
    printf("{");
    ran = capture_print_members(stdout, &(struct capture){describe_end(call, command, ran), output, errors},
                                ran, err);
    printf("}\n");
    return ran;
}

static bool run_detached(struct call *call, struct command *command, struct error *err)
{
    const struct exec_flags *flags = call->flags;
    OWNED_FD connection = begin(call, command, err);

    if (connection < 0)
        return false;
    if (input_is_waiting())
        log_notice("a detached command does not get the waiting input (to pass it on: start it with -i, and "
                   "use sandbox attach -i)");
    if (flags->json)
        printf("{\"sandbox\":\"%s\",\"pid\":%u}\n", command->attachment.id, command->attachment.pid);
    else
        printf("%u\n", command->attachment.pid);
    return true;
}

static bool exec(struct call *call, struct error *err)
{
    const struct exec_flags *flags = call->flags;
    struct command command = {.attachment.owns_command = true};

    return describe_process(call, &command.request, err) &&
           (flags->detach ? run_detached
            : flags->json ? run_captured
                          : run_streaming)(call, &command, err);
}

static bool attach(struct call *call, struct error *err)
{
    const struct exec_flags *flags = call->flags;
    struct command command = {.request = {.ask = ASK_ATTACH, .has_stdin = flags->interactive}};

    return pid_parse(call->operands.items[1], &command.request.pid, err) &&
           run_streaming(call, &command, err);
}

#define THIS struct exec_flags

static const struct flag exec_flags[] = {
    FLAG(THIS, "interactive", "i", NULL, "pass standard input on to the command", interactive),
    FLAG(THIS, "tty", "t", NULL, "give the command a terminal", terminal),
    FLAG(THIS, "it", "ti", NULL, NULL, both), /* Docker's users write the two switches as one word. */
    FLAG(THIS, "detach", "d", NULL, "print the command's pid, and leave it running", detach),
    REPEATED_FLAG(THIS, "timeout", NULL, "TIME", "kill the command's process group after this long", timeout),
    REPEATED_FLAG(THIS, "user", "u", "USER[:GROUP]",
                  "a name or a number (default: the image's USER, or root)", user),
    REPEATED_FLAG(THIS, "cwd", "w", "DIR",
                  "the working directory (default: the image's WORKDIR, or " WORKSPACE ")", cwd),
    REPEATED_FLAG(THIS, "env", "e", "NAME=VALUE", "set a variable", env),
    FLAG(THIS, "json", NULL, NULL, "print one object: how the command ended, with stdout and stderr", json),
    {0},
};

const struct verb verb_sandbox_exec = {
    .name = "sandbox exec",
    .operands = "ID -- COMMAND...",
    .summary = "run a command in a sandbox",
    .least_operands = 2,
    .max_operands = ANY_NUMBER,
    .flags = exec_flags,
    .flags_size = sizeof(THIS),
    .flag_order = FLAGS_AROUND_FIRST,
    .failure_status = OWN_FAILURE,
    .takes_global_flags = true,
    .run = exec,
};

static const struct flag attach_flags[] = {
    FLAG(THIS, "interactive", "i", NULL,
         "pass standard input on; if the command has a terminal, Ctrl-] leaves", interactive),
    {0},
};

const struct verb verb_sandbox_attach = {
    .name = "sandbox attach",
    .operands = "ID PID",
    .summary = "show a detached command's output, and wait for its end",
    .least_operands = 2,
    .max_operands = 2,
    .flags = attach_flags,
    .flags_size = sizeof(THIS),
    .failure_status = OWN_FAILURE,
    .takes_global_flags = true,
    .run = attach,
};
