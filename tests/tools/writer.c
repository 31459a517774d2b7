/* writer KIND COUNT: fills the working directory as fast as it can, with COUNT MiB or, for `files`, COUNT
 * files. Then it waits, for 20 seconds at most. It keeps a tally of what it has written in the file $TALLY,
 * if set. */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum { PAGE = 4096, MIB = 1 << 20, FILE_MIB = 8, HUGE_MIB = 512, THREADS = 2 };

static atomic_long own_tally, taken, *tally = &own_tally;
static long wanted;
static const char *zeros;
static int queue[2];

static int new_file(const char *kind)
{
    static atomic_long made;
    char name[64];

    (void)snprintf(name, sizeof name, "%s.%d.%ld", kind, getpid(), made++);

    const int fd = open(name, O_RDWR | O_CREAT | O_EXCL, 0644);
    if (fd < 0 || (strcmp(kind, "unlinked") == 0 && unlink(name) < 0))
        err(1, "%s", name);
    return fd;
}

static int fill(int fd, size_t mib_at_once, size_t mib)
{
    for (size_t done = 0; done < mib; done += mib_at_once) {
        if (write(fd, zeros, mib_at_once * MIB) != (ssize_t)(mib_at_once * MIB))
            err(1, "write");
        *tally += (long)mib_at_once;
    }
    return fd;
}

static char *map(int fd, size_t length)
{
    char *mapping = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (mapping == MAP_FAILED)
        err(1, "mmap");
    close(fd);
    return mapping;
}

static void by_write(void)
{
    close(fill(new_file("write"), 1, FILE_MIB));
}

static void by_huge_write(void)
{
    close(fill(new_file("huge"), HUGE_MIB, HUGE_MIB));
}

static void by_fallocate(void)
{
    const int fd = new_file("fallocate");
    const int code = posix_fallocate(fd, 0, (off_t)FILE_MIB * MIB);

    if (code != 0)
        errx(1, "posix_fallocate: %s", strerror(code));
    close(fd);
    *tally += FILE_MIB;
}

/* Unlike posix_fallocate, this does not fall back on writing. */
static void by_preallocation(void)
{
    const int fd = new_file("preallocate");

    if (fallocate(fd, 0, 0, (off_t)FILE_MIB * MIB) < 0)
        err(1, "fallocate");
    close(fd);
    *tally += FILE_MIB;
}

static void by_mmap(void)
{
    const int fd = new_file("mmap");
    const size_t length = (size_t)FILE_MIB * MIB;

    if (ftruncate(fd, (off_t)length) < 0)
        err(1, "ftruncate");

    char *mapping = map(fd, length);
    (void)madvise(mapping, length, MADV_HUGEPAGE);
    for (size_t at = 0; at < length; at += PAGE)
        mapping[at] = 1;
    munmap(mapping, length);
    *tally += FILE_MIB;
}

static void by_files(void)
{
    close(new_file("files"));
    ++*tally;
}

static void held_open(void)
{
    fill(new_file("unlinked"), 1, FILE_MIB);
}

static void held_mapped(void)
{
    map(fill(new_file("unlinked"), 1, FILE_MIB), PAGE);
}

static void held_queued(void)
{
    const int fd = fill(new_file("unlinked"), 1, FILE_MIB);
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof fd)];
    } control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
    const struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                                   .msg_iovlen = 1,
                                   .msg_control = &control,
                                   .msg_controllen = sizeof control};

    memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
    if (sendmsg(queue[0], &message, MSG_DONTWAIT) < 0)
        err(1, "sendmsg");
    close(fd);
}

static const struct kind {
    const char *name;
    void (*step)(void);
    long amount; /* of one step */
} kinds[] = {
    {"write", by_write, FILE_MIB},
    {"huge", by_huge_write, HUGE_MIB},
    {"fallocate", by_fallocate, FILE_MIB},
    {"mmap", by_mmap, FILE_MIB},
    {"files", by_files, 1},
    {"unlinked", held_open, FILE_MIB},
    {"mapped", held_mapped, FILE_MIB},
    {"queued", held_queued, FILE_MIB},
    {"preallocate", by_preallocation, FILE_MIB},
    {0},
};

static void *work(void *argument)
{
    const struct kind *kind = argument;

    while (atomic_fetch_add(&taken, kind->amount) < wanted)
        kind->step();
    return NULL;
}

int main(int argc, char **argv)
{
    const struct kind *kind = kinds;
    const char *tally_path = getenv("TALLY");
    pthread_t threads[THREADS];

    while (argc == 3 && kind->name && strcmp(kind->name, argv[1]) != 0)
        kind++;
    if (argc != 3 || !kind->name)
        errx(2, "usage: writer KIND COUNT");
    wanted = strtol(argv[2], NULL, 10);
    zeros = mmap(NULL, (size_t)HUGE_MIB * MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM, 0, queue) < 0)
        err(1, "prepare");
    if (tally_path)
        tally = (atomic_long *)(void *)map(open(tally_path, O_RDWR), sizeof *tally);
    for (int i = 0; i < THREADS; i++)
        if (pthread_create(&threads[i], NULL, work, (void *)kind) != 0)
            errx(1, "pthread_create");
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("written");
    (void)fflush(stdout);
    sleep(20);
    return 0;
}
