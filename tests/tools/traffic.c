/* Both ends of the egress benchmark. A client asks for a number of bytes, and the server sends them.
 *   traffic serve ADDRESS PORT
 *   traffic bulk ADDRESS PORT MIB       prints MiB per second
 *   traffic connect ADDRESS PORT COUNT  prints the median milliseconds to connect and get one byte
 *   traffic hold ADDRESS PORT COUNT     opens all, then uses each, and prints how many worked */
#include <arpa/inet.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { MAX_CONNECTIONS = 10000, BLOCK_BYTES = 1 << 17 };

/* It starts with a NUL, so that the gateway sees at once that this is neither TLS nor HTTP. */
struct request {
    uint64_t zero, bytes;
};

static struct sockaddr_in address = {.sin_family = AF_INET};
static char block[BLOCK_BYTES];
static int fds[MAX_CONNECTIONS];

static double now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void *serve_client(void *context)
{
    const int fd = *(int *)context;

    for (struct request request; recv(fd, &request, sizeof request, MSG_WAITALL) == sizeof request;)
        for (ssize_t sent = 0; request.bytes > 0; request.bytes -= (size_t)sent)
            if ((sent = write(fd, block, request.bytes < sizeof block ? request.bytes : sizeof block)) <= 0)
                break;
    close(fd);
    return NULL;
}

static bool serve(void)
{
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    pthread_t thread;

    if (bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, MAX_CONNECTIONS) < 0)
        return false;
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0 && fd < MAX_CONNECTIONS; pthread_detach(thread)) {
        fds[fd] = fd;
        if (pthread_create(&thread, NULL, serve_client, &fds[fd]) != 0)
            break;
    }
    return false;
}

static bool fetch(int fd, uint64_t bytes)
{
    if (write(fd, &(struct request){.bytes = bytes}, sizeof(struct request)) != sizeof(struct request))
        return false;
    for (ssize_t got = 0; bytes > 0; bytes -= (size_t)got)
        if ((got = read(fd, block, sizeof block)) <= 0)
            return false;
    return true;
}

/* A connection that has been to the server and back, or -1. */
static int dial(void)
{
    const int fd = socket(AF_INET, SOCK_STREAM, 0);

    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0 && fetch(fd, 1))
        return fd;
    close(fd);
    return -1;
}

static bool bulk(long mebibytes)
{
    const int fd = dial();
    const double start = now_ms();

    return fetch(fd, (uint64_t)mebibytes << 20) &&
           printf("%.0f\n", (double)mebibytes * 1e3 / (now_ms() - start)) > 0;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool time_connections(long count)
{
    static double times[MAX_CONNECTIONS];

    for (long i = 0; i < count; i++) {
        const double start = now_ms();

        if (close(dial()) < 0)
            return false;
        times[i] = now_ms() - start;
    }
    qsort(times, (size_t)count, sizeof *times, compare);
    return printf("%.3f\n", times[count / 2]) > 0;
}

static bool hold(long count)
{
    long worked = 0;

    for (long i = 0; i < count; i++)
        fds[i] = dial();
    for (long i = 0; i < count; i++)
        worked += fetch(fds[i], 1 << 16);
    return printf("%ld\n", worked) > 0;
}

int main(int argc, char **argv)
{
    const long count = argc > 4 ? strtol(argv[4], NULL, 10) : 1;

    if (argc < 4 || inet_pton(AF_INET, argv[2], &address.sin_addr) != 1 || count < 1 ||
        count > MAX_CONNECTIONS)
        return 2;
    address.sin_port = htons((uint16_t)strtol(argv[3], NULL, 10));
    (void)signal(SIGPIPE, SIG_IGN);
    if (strcmp(argv[1], "serve") == 0)
        return !serve();
    if (strcmp(argv[1], "bulk") == 0)
        return !bulk(count);
    return !(strcmp(argv[1], "hold") == 0 ? hold(count) : time_connections(count));
}
