/* Reads the sandbox's processes from its /proc, and groups them into jobs. */
#include "cmd/agent/operations/jobs.h"

#include "base/file.h"
#include "base/number.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ANCESTORS = 256 };

static int compare_pids(const void *a, const void *b)
{
    return ((const struct job_member *)a)->stat.pid - ((const struct job_member *)b)->stat.pid;
}

static pid_t find_job(job_member_list all, const struct job_member *member)
{
    for (int step = 0; step < MAX_ANCESTORS; step++) {
        const struct job_member key = {.stat.pid = member->stat.parent};
        const struct job_member *parent = bsearch(&key, all.items, all.count, sizeof key, compare_pids);

        if (!parent || parent->stat.group != member->stat.group)
            break;
        member = parent;
    }
    return member->stat.pid;
}

job_member_list jobs_list(struct arena *arena, int proc)
{
    job_member_list all = {0};
    string_list names = {0};
    struct error unlisted;

    if (!directory_list(arena, proc, ".", LIST_ALL, &names, &unlisted))
        return all;
    FOR_EACH (name, names) {
        struct stat directory;
        uint64_t pid = 0;

        if (number_parse_u64(*name, &pid) && pid != 1 && (pid_t)pid != getpid() &&
            fstatat(proc, *name, &directory, 0) == 0)
            LIST_PUSH(arena, all,
                      (struct job_member){process_stat_read(proc, (pid_t)pid), 0, directory.st_uid,
                                          directory.st_gid});
    }
    if (all.count > 1)
        qsort(all.items, all.count, sizeof *all.items, compare_pids);
    FOR_EACH (member, all)
        member->job = find_job(all, member);
    return all;
}

/* The saved IDs stay root's, which leaves the way back open. */
bool jobs_become_owner(const struct job_member *member)
{
    return setresgid(member->group, member->group, 0) == 0 && setresuid(member->user, member->user, 0) == 0;
}

void jobs_become_root(void)
{
    (void)!setresuid(0, 0, 0);
    (void)!setresgid(0, 0, 0);
}

/* The topmost process goes first, so that it starts no other in the place of one that is killed. */
void jobs_kill(int proc, pid_t job)
{
    OWNED_ARENA arena = {0};
    const job_member_list all = jobs_list(&arena, proc);

    kill(process_stat_read(proc, job).group == job ? -job : job, SIGKILL);
    FOR_EACH (member, all)
        if (member->job == job)
            kill(member->stat.pid, SIGKILL);
}
