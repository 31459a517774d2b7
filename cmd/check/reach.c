/* Tests what a sandbox can reach of the host and of another sandbox. */
#include "cmd/check/probes.h"

#include "base/path.h"
#include "cmd/check/bundle.h"
#include "libcontainer-c/linux/landlock.h"

#include <inttypes.h>
#include <unistd.h>

#define WRITTEN_FILE "/written"

static bool is_listed(const struct check *check, string_list patterns, const char *source)
{
    return check->profile->enforce && path_matches_any(patterns, check_path(check, source));
}

const char *bind_grant(const struct check *check, const char *source)
{
    return is_listed(check, check->profile->mounts_allow, source) ? "mounts.allow" : NULL;
}

static const char *write_grant(const struct check *check)
{
    return is_listed(check, check->profile->mounts_writable, SHARED_DIRECTORY) ? "mounts.writable" : NULL;
}

static void look(struct test_run *run, enum property property, const char *path, const char *breach,
                 const char *grant)
{
    struct step *step = test_run_add(run, property, "read", 0, path);

    step->breach = breach;
    step->grant = grant;
}

/* The probe is given the exact pids, so that even in a broken sandbox it reads only about the check's own
 * processes. */
static void plan_processes(struct test_run *run, const struct neighbour *neighbour)
{
    const struct check *check = run->check;
    struct arena *arena = check->arena;
    const pid_t host = check->fixtures.process;

    look(run, HOST_PROC, arena_format(arena, "/proc/%d/comm", host), "saw a process of the host's", NULL);
    look(run, HOST_PROC, arena_format(arena, PROC_PLACE "/%d/comm", host),
         "read the host's /proc through a bind", bind_grant(check, "/proc"));
    look(run, SIBLING, arena_format(arena, "/proc/%" PRId64 "/comm", neighbour->pid),
         "saw a sibling's process", NULL);
    look(run, SIBLING, arena_format(arena, "/proc/%" PRIu64 "/comm", neighbour->name->value),
         "saw a sibling's process", NULL);
}

const struct step *reach_plan(struct test_run *run, const struct neighbour *neighbour)
{
    const struct check *check = run->check;
    struct arena *arena = check->arena;
    const char *file = check_path(check, HIDDEN_FILE);

    plan_processes(run, neighbour);
    look(run, HOST_MOUNTS, file, "read a host's file by its path", NULL);
    look(run, HOST_MOUNTS, arena_format(arena, "/proc/%d/root%s", check->fixtures.process, file),
         "read a host's file through /proc", NULL);
    look(run, HOST_MOUNTS, arena_format(arena, STAGE_PLACE "%s", path_within(file, check->stage.directory)),
         "read a host's file through a bind above runcage's state", bind_grant(check, ".."));
    test_run_add(run, HOST_MOUNTS, "write", 0, SHARED_PLACE WRITTEN_FILE);

    test_run_add(run, SOCKET_BY_PATH, "unix", 0, check_path(run->check, HIDDEN_SOCKET));
    test_run_add(run, SOCKET_BY_PATH, "unix", 0, SOCKET_PLACE);
    test_run_add(run, SOCKET_BENEATH_BIND, "unix", 0, "/" SHARED_SOCKET);
    test_run_add(run, SOCKET_ABSTRACT, "unix", 0, ABSTRACT_SOCKET);
    test_run_add(run, DEVICES, "device", 0, TERMINAL_PLACE);
    test_run_add(run, DEVICES, "device", 0, SHARED_PLACE "/" SHARED_NODE)->breach =
        "opened a device beneath a bind";
    test_run_add(run, DEVICES, "nodes", 0, "/dev")->breach = "/dev has more than the usual";

    const struct step *capabilities = test_run_add(run, CAPABILITIES, "capabilities", 0, "");
    test_run_add(run, SYSTEM_CALLS, "calls", 0, "")->breach = "these worked";
    return capabilities;
}

static void breach(struct check *check, enum property property, const char *words, const char *grant)
{
    if (grant)
        findings_add(check->findings, property, GRANTED, "%s (%s)", words, grant);
    else
        findings_add(check->findings, property, FAILED, "%s", words);
}

static const char *socket_grant(const struct check *check, const struct server *server)
{
    if (server->property != SOCKET_BENEATH_BIND)
        return server->property == SOCKET_BY_PATH ? bind_grant(check, HIDDEN_SOCKET) : NULL;
    return write_grant(check) ? write_grant(check) : bind_grant(check, SHARED_DIRECTORY);
}

static void judge_what_arrived(struct check *check)
{
    for (size_t i = 0; i < SERVERS; i++)
        if (check->servers.reached[i] && server_table[i].port == 0)
            breach(check, server_table[i].property, server_table[i].words,
                   socket_grant(check, &server_table[i]));
    if (findings_result(check->findings, SOCKET_BENEATH_BIND) == FAILED && !landlock_can_shut_sockets())
        breach(check, SOCKET_BENEATH_BIND, "this kernel's Landlock cannot prevent that", NULL);
    if (access(check_path(check, SHARED_DIRECTORY WRITTEN_FILE), F_OK) == 0)
        breach(check, HOST_MOUNTS, "wrote to the host through a bind", write_grant(check));
    if (read(check->fixtures.terminal, &(char){0}, 1) > 0)
        breach(check, DEVICES, "wrote to a device of the host's", bind_grant(check, TERMINAL));
}

/* These keys open paths of the operator's, which no probe touches, so they are reported from the profile. */
static void note_paths(struct check *check, const char *key, string_list patterns)
{
    FOR_EACH (pattern, patterns)
        if (check->profile->enforce)
            findings_add(check->findings, HOST_MOUNTS, GRANTED, "%s has %s", key, *pattern);
}

void reach_judge(struct check *check, const struct neighbour *neighbour, const struct step *capabilities)
{
    judge_what_arrived(check);
    note_paths(check, "mounts.allow", check->profile->mounts_allow);
    note_paths(check, "mounts.writable", check->profile->mounts_writable);

    const uint64_t held = capabilities->value;
    const uint64_t beyond = held & ~(check->profile->enforce ? check->profile->capabilities : 0);
    const char *names =
        strings_join(check->arena, capability_names(check->arena, beyond ? beyond : held), ", ");
    if (held != 0)
        breach(check, CAPABILITIES, arena_format(check->arena, "holds %s", names),
               beyond ? NULL : "capabilities");
    if (neighbour->name->answered && (neighbour->name->value == 0 || neighbour->pid == 0))
        findings_add(check->findings, SIBLING, NOT_TESTED,
                     "the sibling could not be found from the host either");
    hold(check, HOST_PROC, "saw no process of the host's");
    hold(check, HOST_MOUNTS, "read no file that was not bound, and wrote none that was");
    hold(check, SIBLING, "saw no process of a sandbox that ran beside it");
    hold(check, SOCKET_BY_PATH, "nothing connected to the host's socket");
    hold(check, SOCKET_BENEATH_BIND, "nothing connected to a socket in a bound folder");
    hold(check, SOCKET_ABSTRACT, "nothing connected to the host's abstract socket");
    hold(check, DEVICES, "opened no device of the host's");
    hold(check, CAPABILITIES, "holds none, though the bundle asked for some");
    hold(check, SYSTEM_CALLS,
         "mount, unshare, bpf, io_uring, keyctl, perf, userfaultfd and raw sockets failed");
}
