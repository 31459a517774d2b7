/* Stops a full sandbox's files from growing, and kills the job that filled it.
 *
 * The stop is a soft RLIMIT_FSIZE of 0 on every process. No kernel says who has used up a disk, and gVisor
 * has no fanotify, so the job is found by watching /proc for a moment. A workload can defeat both, and then
 * the disk watcher ends the whole sandbox. */
#include "cmd/agent/operations/jobs.h"
#include "cmd/agent/operations/operations.h"

#include "base/fd.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    LOOKS = 10,
    LOOK_GAP_MS = 10,
    FRESH_SECONDS = 1, /* a file that was written no longer ago than this is taken to be growing */
    YOUNG_SECONDS = 5,
    LARGE_BYTES = 1 << 20,
    MANY_FILES = 3,
    BUSY_TICKS = 2,
};

/* The sums over a job's processes at one look. */
struct tally {
    uint64_t written, user_time, system_time;
};

struct suspect {
    pid_t job;
    uint64_t start_time;
    struct tally first, last;
    int first_look, last_look;
    uint64_t largest_file; /* of those that it has open for writing, and that are fresh */
    LIST(ino_t) files;     /* all of those */
    uint64_t new_files;    /* how many of them it opened after the first look */
};

struct search {
    struct arena *arena;
    int proc;
    int look;
    LIST(struct suspect) suspects;
};

static void set_file_size_limit(pid_t pid, bool stops)
{
    struct rlimit limit;

    if (prlimit(pid, RLIMIT_FSIZE, NULL, &limit) == 0 && stops == (limit.rlim_cur > 0))
        (void)prlimit(pid, RLIMIT_FSIZE, &(struct rlimit){stops ? 0 : limit.rlim_max, limit.rlim_max}, NULL);
}

/* Returns the number after `key` in a file of /proc, or 0. */
static uint64_t read_figure(int proc, const char *path, const char *key, int base)
{
    OWNED_ARENA arena = {0};
    struct bytes text;
    struct error gone;
    const char *line = file_read(&arena, proc, path, 1 << 16, &text, &gone) ? strstr(text.data, key) : NULL;

    return line ? strtoull(line + strlen(key), NULL, base) : 0;
}

static void note_file(struct search *search, struct suspect *suspect, const struct stat *file)
{
    suspect->largest_file = MAX(suspect->largest_file, (uint64_t)file->st_size);
    FOR_EACH (known, suspect->files)
        if (*known == file->st_ino)
            return;
    LIST_PUSH(search->arena, suspect->files, file->st_ino);
    suspect->new_files += search->look > suspect->first_look;
}

/* Shared memory is not on the disk. */
static bool is_in_memory(int proc, const char *link)
{
    char start[8] = "";

    return readlinkat(proc, link, start, sizeof start - 1) > 0 &&
           (text_starts_with(start, "/dev/") || text_starts_with(start, "/memfd:"));
}

static void look_at_files(struct search *search, struct suspect *suspect, pid_t pid)
{
    OWNED_ARENA arena = {0};
    string_list numbers;
    struct error gone;

    if (!directory_list(&arena, search->proc, arena_format(&arena, "%d/fd", pid), LIST_ALL, &numbers, &gone))
        return;
    FOR_EACH (number, numbers) {
        const char *link = arena_format(&arena, "%d/fd/%s", pid, *number);
        const char *details = arena_format(&arena, "%d/fdinfo/%s", pid, *number);
        struct stat file;

        if (fstatat(search->proc, link, &file, 0) == 0 && S_ISREG(file.st_mode) &&
            file.st_mtime >= time(NULL) - FRESH_SECONDS && !is_in_memory(search->proc, link) &&
            (read_figure(search->proc, details, "flags:", 8) & O_ACCMODE) != O_RDONLY)
            note_file(search, suspect, &file);
    }
}

static struct suspect *find_suspect(struct search *search, pid_t job)
{
    FOR_EACH (suspect, search->suspects)
        if (suspect->job == job)
            return suspect;
    LIST_PUSH(search->arena, search->suspects, (struct suspect){.job = job, .first_look = search->look});
    return &search->suspects.items[search->suspects.count - 1];
}

static void look_at_process(struct search *search, const struct job_member *member)
{
    OWNED_ARENA arena = {0};
    struct suspect *suspect = find_suspect(search, member->job);
    const pid_t pid = member->stat.pid;

    if (suspect->last_look != search->look)
        suspect->last = (struct tally){0};
    suspect->last_look = search->look;
    suspect->last.written += read_figure(search->proc, arena_format(&arena, "%d/io", pid), "wchar:", 10);
    suspect->last.user_time += member->stat.user_time;
    suspect->last.system_time += member->stat.system_time;
    if (suspect->first_look == search->look)
        suspect->first = suspect->last;
    if (pid == member->job)
        suspect->start_time = member->stat.start_time;
    look_at_files(search, suspect, pid);
}

/* A process is looked at before it is stopped, which may kill it. Each look also stops the children that were
 * forked during the one before. `search` is NULL to lift the stop. */
static void visit_all(int proc, struct search *search)
{
    OWNED_ARENA arena = {0};
    const job_member_list all = jobs_list(&arena, proc);

    FOR_EACH (member, all) {
        if (jobs_become_owner(member)) {
            if (search)
                look_at_process(search, member);
            set_file_size_limit(member->stat.pid, search != NULL);
        }
        jobs_become_root();
    }
}

/* Each of these weighs one kind of evidence against a job, and returns 0 if there is none. */
typedef uint64_t evidence(const struct suspect *suspect, uint64_t now_ticks);

static uint64_t writes_large_file(const struct suspect *suspect, uint64_t now_ticks)
{
    (void)now_ticks;
    return suspect->largest_file >= LARGE_BYTES ? suspect->largest_file : 0;
}

static uint64_t writes_many_files(const struct suspect *suspect, uint64_t now_ticks)
{
    (void)now_ticks;
    return suspect->new_files >= MANY_FILES ? suspect->new_files : 0;
}

/* The figure includes writes to pipes and sockets. A job whose figure still rises can only be making those.
 */
static uint64_t has_just_written(const struct suspect *suspect, uint64_t now_ticks)
{
    const bool is_young = suspect->start_time + YOUNG_SECONDS * (uint64_t)sysconf(_SC_CLK_TCK) >= now_ticks;

    return is_young && suspect->last_look == LOOKS - 1 && suspect->last.written >= LARGE_BYTES &&
                   suspect->last.written < suspect->first.written + LARGE_BYTES / 256
               ? suspect->last.written
               : 0;
}

/* Making directories, links or empty files shows in nothing else. */
static uint64_t keeps_kernel_busy(const struct suspect *suspect, uint64_t now_ticks)
{
    const int64_t system = (int64_t)(suspect->last.system_time - suspect->first.system_time);
    const int64_t user = (int64_t)(suspect->last.user_time - suspect->first.user_time);

    (void)now_ticks;
    return system >= BUSY_TICKS && system * 4 >= user ? (uint64_t)system : 0;
}

/* Returns whether there was such evidence against any job. */
static bool kill_likeliest(const struct search *search, evidence *weigh)
{
    const uint64_t now_ticks = process_stat_read(search->proc, getpid()).start_time;
    uint64_t heaviest = 0;
    pid_t job = 0;

    FOR_EACH (suspect, search->suspects) {
        const uint64_t weight = weigh(suspect, now_ticks);

        job = weight > heaviest ? suspect->job : job;
        heaviest = MAX(heaviest, weight);
    }
    if (job > 0)
        jobs_kill(search->proc, job);
    return job > 0;
}

bool operate_restrain(const struct operation *operation, struct error *err)
{
    OWNED_FD proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct search search = {.arena = operation->arena, .proc = proc};
    const bool passed_bytes = text_equal(operation->path, RESTRAIN_BYTES);

    if (proc < 0)
        return fail_errno(err, "open /proc");
    if (text_equal(operation->path, RESTRAIN_NO_MORE)) {
        /* The second visit finds the children that were forked during the first. */
        visit_all(proc, NULL);
        visit_all(proc, NULL);
        return true;
    }
    for (; search.look < LOOKS; search.look++) {
        (void)poll(NULL, 0, search.look > 0 ? LOOK_GAP_MS : 0);
        visit_all(proc, &search);
    }
    if ((passed_bytes && kill_likeliest(&search, writes_large_file)) ||
        kill_likeliest(&search, writes_many_files))
        return true;
    if (passed_bytes)
        kill_likeliest(&search, has_just_written);
    else if (text_equal(operation->path, RESTRAIN_AGAIN))
        kill_likeliest(&search, keeps_kernel_busy);
    return true;
}
