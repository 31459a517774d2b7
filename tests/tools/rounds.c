/* Times commands in alternating rounds, so that a change in the machine's load hits all alike.
 *   rounds COUNT -- NAME COMMAND... [; COMMAND...] -- NAME ...
 * With IDLE_MS in the environment, the machine rests that long before each.
 * Prints, for each, its name, then the median and the 99th percentile in milliseconds. */
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CONTESTANTS = 8, MAX_STEPS = 8, MAX_ROUNDS = 5000, WARM_UP_ROUNDS = 3 };

struct contestant {
    const char *name;
    char **steps[MAX_STEPS + 1];
    double times[MAX_ROUNDS];
};

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static double time_once(const struct contestant *contestant, const posix_spawn_file_actions_t *quiet)
{
    const double start = now_ms();

    for (char **const *step = contestant->steps; *step; step++) {
        pid_t pid = 0;
        int status = 0;

        if (!**step || posix_spawn(&pid, **step, quiet, NULL, *step, environ) != 0 ||
            waitpid(pid, &status, 0) < 0 || status != 0) {
            (void)fprintf(stderr, "rounds: %s failed\n", contestant->name);
            exit(1);
        }
    }
    return now_ms() - start;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static size_t parse(char **words, struct contestant *contestants)
{
    size_t count = 0;

    for (size_t steps = 0; *words; words++) {
        if (strcmp(*words, "--") == 0 && words[1] && count < MAX_CONTESTANTS) {
            contestants[count++] = (struct contestant){.name = words[1], .steps = {words + 2}};
            steps = 1;
            *words = NULL;
        } else if (strcmp(*words, ";") == 0 && count > 0 && steps < MAX_STEPS) {
            contestants[count - 1].steps[steps++] = words + 1;
            *words = NULL;
        }
    }
    return count;
}

int main(int argc, char **argv)
{
    static struct contestant contestants[MAX_CONTESTANTS];
    const long rounds = argc > 2 ? strtol(argv[1], NULL, 10) : 0;
    const char *idle = getenv("IDLE_MS");
    const long idle_ms = idle ? strtol(idle, NULL, 10) : 0;
    posix_spawn_file_actions_t quiet;

    if (rounds < 1 || rounds > MAX_ROUNDS)
        return 2;

    const size_t count = parse(argv + 2, contestants);
    posix_spawn_file_actions_init(&quiet);
    posix_spawn_file_actions_addopen(&quiet, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

    /* The order alternates, because each run leaves the kernel some clean-up that the next one pays for. */
    for (long round = -WARM_UP_ROUNDS; round < rounds; round++) {
        for (size_t i = 0; i < count; i++) {
            struct contestant *contestant = &contestants[(round & 1 ? count - i : i) % count];

            if (idle_ms > 0)
                usleep((useconds_t)idle_ms * 1000);
            contestant->times[round < 0 ? 0 : round] = time_once(contestant, &quiet);
        }
    }
    for (size_t i = 0; i < count; i++) {
        qsort(contestants[i].times, (size_t)rounds, sizeof(double), compare);
        printf("%s %.2f %.2f\n", contestants[i].name, contestants[i].times[rounds / 2],
               contestants[i].times[rounds * 99 / 100]);
    }
    return 0;
}
