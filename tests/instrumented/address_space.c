/* Linked into the sanitized gateway, which limits its own address space. AddressSanitizer needs terabytes. */
#include <sys/resource.h>

int __real_setrlimit(int resource, const struct rlimit *limit);
int __wrap_setrlimit(int resource, const struct rlimit *limit);

int __wrap_setrlimit(int resource, const struct rlimit *limit)
{
    return resource == RLIMIT_AS ? 0 : __real_setrlimit(resource, limit);
}
