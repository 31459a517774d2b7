/* Stops a full sandbox's files from growing, and kills the job that filled it.
 *
 * The stop is a soft RLIMIT_FSIZE of 0 on every process. No kernel says who has used up a disk, and gVisor
 * has no fanotify, so the job is found by watching /proc for a moment. A workload can defeat both, and then
 * the disk watcher ends the whole sandbox. */
#include "cmd/agent/operations/jobs.h"
#include "cmd/agent/operations/operations.h"

#include "base/clock.h"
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
    MIN_LOOKS = 8,
    MAX_LOOKS = 100,
    LOOK_GAP_MS = 10,
    FRESH_SECONDS =
        1, /* a file that was written no longer than this before an overrun is taken to be growing */
    YOUNG_SECONDS = 5,
    LARGE_BYTES = 1 << 20,
    MANY_FILES = 3,
    BUSY_PERCENT = 20,
    PATIENT_OVERRUNS = 3,
};

/* The sums over a job's processes at one look. */
struct tally {
    uint64_t written, user_time, system_time;
    bool runs, waits_for_disk;
};

/* A job that was there at the first look after an overrun. */
struct suspect {
    pid_t job;
    uint64_t start_time;
    struct tally first, last;
    int last_look;
    int64_t times_running, times_waiting; /* at how many looks */
    uint64_t largest_file;                /* of those that it has open for writing, and that are fresh */
    LIST(ino_t) files;                    /* all of those */
    uint64_t new_files;                   /* how many of them it opened after the first look */
};

/* What has been seen since the last overrun. */
struct search {
    struct arena arena;
    int proc;
    int looks;
    int overruns; /* how many have come since a job was last killed */
    time_t began;
    int64_t began_ms;
    uint64_t began_ticks;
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
    LIST_PUSH(&search->arena, suspect->files, file->st_ino);
    suspect->new_files += search->looks > 0;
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
            file.st_mtime >= search->began - FRESH_SECONDS && !is_in_memory(search->proc, link) &&
            (read_figure(search->proc, details, "flags:", 8) & O_ACCMODE) != O_RDONLY)
            note_file(search, suspect, &file);
    }
}

/* A job that starts after an overrun cannot have caused it, and is likely to be deleting files. */
static struct suspect *find_suspect(struct search *search, pid_t job)
{
    FOR_EACH (suspect, search->suspects)
        if (suspect->job == job)
            return suspect;
    if (search->looks > 0)
        return NULL;
    LIST_PUSH(&search->arena, search->suspects, (struct suspect){.job = job});
    return &search->suspects.items[search->suspects.count - 1];
}

static void count_once(bool is_so, bool *was_counted, int64_t *count)
{
    *count += is_so && !*was_counted;
    *was_counted |= is_so;
}

static void look_at_process(struct search *search, const struct job_member *member)
{
    OWNED_ARENA arena = {0};
    struct suspect *suspect = find_suspect(search, member->job);
    const pid_t pid = member->stat.pid;

    if (!suspect)
        return;
    if (suspect->last_look != search->looks)
        suspect->last = (struct tally){0};
    suspect->last_look = search->looks;
    suspect->last.written += read_figure(search->proc, arena_format(&arena, "%d/io", pid), "wchar:", 10);
    suspect->last.system_time += member->stat.system_time;
    suspect->last.user_time += member->stat.user_time;
    count_once(member->stat.state == 'R', &suspect->last.runs, &suspect->times_running);
    count_once(member->stat.state == 'D', &suspect->last.waits_for_disk, &suspect->times_waiting);
    if (search->looks == 0)
        suspect->first = suspect->last;
    if (pid == member->job)
        suspect->start_time = member->stat.start_time;
    look_at_files(search, suspect, pid);
}

static int await_input(int timeout_ms)
{
    struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};

    return poll(&input, 1, timeout_ms) > 0 ? input.revents : 0;
}

/* A process is looked at before it is stopped, which may kill it. Each look also stops the children that were
 * forked during the one before. Returns false if the sandbox has room again. That is checked after the
 * listing, so that a command that was started since then is never stopped. */
static bool look_and_stop(struct search *search)
{
    OWNED_ARENA arena = {0};
    const job_member_list all = jobs_list(&arena, search->proc);

    if (await_input(0) & POLLHUP)
        return false;
    FOR_EACH (member, all) {
        if (jobs_become_owner(member)) {
            look_at_process(search, member);
            set_file_size_limit(member->stat.pid, true);
        }
        jobs_become_root();
    }
    search->looks++;
    return true;
}

static void let_go(int proc)
{
    OWNED_ARENA arena = {0};
    const job_member_list all = jobs_list(&arena, proc);

    FOR_EACH (member, all) {
        if (jobs_become_owner(member))
            set_file_size_limit(member->stat.pid, false);
        jobs_become_root();
    }
}

/* Each of these weighs one kind of evidence against a job, and returns 0 if there is none. */
typedef uint64_t evidence(const struct search *search, const struct suspect *suspect);

static uint64_t writes_large_file(const struct search *search, const struct suspect *suspect)
{
    (void)search;
    return suspect->largest_file >= LARGE_BYTES ? suspect->largest_file : 0;
}

static uint64_t writes_many_files(const struct search *search, const struct suspect *suspect)
{
    (void)search;
    return suspect->new_files >= MANY_FILES ? suspect->new_files : 0;
}

static uint64_t ticks_in(int64_t ms)
{
    return (uint64_t)(ms * sysconf(_SC_CLK_TCK) / 1000);
}

/* The figure includes writes to pipes and sockets. A job whose figure still rises can only be making those.
 */
static uint64_t has_just_written(const struct search *search, const struct suspect *suspect)
{
    const bool is_young = suspect->start_time + ticks_in(YOUNG_SECONDS * 1000L) >= search->began_ticks;
    const bool is_quiet = suspect->last.written < suspect->first.written + LARGE_BYTES / 256;

    return is_young && is_quiet && suspect->last.written >= LARGE_BYTES ? suspect->last.written : 0;
}

/* Making directories, links or empty files shows only in the share of its time that a job spends in the
 * kernel or waits for the disk. The states that were seen give that share however busy the host is, but only
 * for a process's main thread. */
static uint64_t keeps_kernel_busy(const struct search *search, const struct suspect *suspect)
{
    const int64_t system = MAX((int64_t)(suspect->last.system_time - suspect->first.system_time), 0);
    const int64_t user = MAX((int64_t)(suspect->last.user_time - suspect->first.user_time), 0);
    const int64_t by_states =
        (100 * suspect->times_waiting + 100 * suspect->times_running * system / MAX(system + user, 1)) /
        search->looks;
    const int64_t by_clock = 100 * system / ((int64_t)ticks_in(clock_now_ms() - search->began_ms) + 1);
    const int64_t percent = MAX(by_states, by_clock);

    /* If the growth goes on, the whole sandbox is ended. So the longer it does, the less will do. */
    return percent >= BUSY_PERCENT / (1 + search->overruns / PATIENT_OVERRUNS) ? (uint64_t)percent : 0;
}

/* Returns whether there was such evidence against any job. The search is then over, so that what the job
 * wrote before it died is not held against another. */
static bool kill_likeliest(struct search *search, evidence *weigh)
{
    uint64_t heaviest = 0;
    pid_t job = 0;

    FOR_EACH (suspect, search->suspects) {
        const uint64_t weight = suspect->last_look == search->looks - 1 ? weigh(search, suspect) : 0;

        job = weight > heaviest ? suspect->job : job;
        heaviest = MAX(heaviest, weight);
    }
    if (job == 0)
        return false;
    jobs_kill(search->proc, job);
    search->suspects.count = 0;
    search->overruns = 0;
    return true;
}

/* Looks until there is a culprit or more input. */
static void search_anew(struct search *search, bool passed_bytes)
{
    const int64_t now_ms = clock_now_ms();
    struct timespec uptime = {0};

    (void)clock_gettime(CLOCK_BOOTTIME, &uptime);
    arena_free(&search->arena);
    *search = (struct search){.proc = search->proc,
                              .overruns = search->overruns + 1,
                              .began = time(NULL),
                              .began_ms = now_ms,
                              .began_ticks = ticks_in(uptime.tv_sec * 1000)};
    while (look_and_stop(search) && search->looks < MAX_LOOKS) {
        if (search->looks < MIN_LOOKS) {
            (void)poll(NULL, 0, LOOK_GAP_MS);
            continue;
        }
        if ((passed_bytes && kill_likeliest(search, writes_large_file)) ||
            kill_likeliest(search, writes_many_files) ||
            (passed_bytes && kill_likeliest(search, has_just_written)) || await_input(LOOK_GAP_MS))
            return;
    }
}

/* A second overrun shows that the sandbox has grown since the first, although it was restrained. Only then
 * will the weakest evidence do. */
bool operate_restrain(const struct operation *operation, struct error *err)
{
    OWNED_FD proc = open("/proc", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct search search = {.proc = proc};
    char overruns[256];

    (void)operation;
    if (proc < 0)
        return fail_errno(err, "open /proc");
    for (ssize_t count; (count = read(STDIN_FILENO, overruns, sizeof overruns)) > 0;)
        if (search.suspects.count == 0 || !look_and_stop(&search) ||
            !kill_likeliest(&search, keeps_kernel_busy))
            search_anew(&search, overruns[count - 1] == OVERRUN_BYTES);
    arena_free(&search.arena);

    /* The second round finds the children that were forked during the first. */
    let_go(proc);
    let_go(proc);
    return true;
}
