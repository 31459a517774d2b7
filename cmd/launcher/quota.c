#include "cmd/launcher/quota.h"

#include "base/fd.h"
#include "libcontainer-c/state/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOCK_FILE KEY_STORE "/tenants.lock"

/* A tenant's bytes: the gate, a place for each creation under way, and then the idempotency keys, by their
 * hash. Two tenants or keys that come to the same bytes only wait for each other. */
enum { GATE = 0, FIRST_PLACE = 1, PLACES = 64, FIRST_NAME = 1 << 16, TENANT_BITS = 17 };

static bool lock(const struct quota *quota, int command, short type, int64_t first, int64_t count)
{
    struct flock range = {type, .l_start = quota->start + first, .l_len = count};

    return TEMP_FAILURE_RETRY(fcntl(quota->file, command, &range)) == 0;
}

bool quota_open(struct quota *quota, uint64_t tenant, struct error *err)
{
    quota->start = (int64_t)(tenant % (UINT64_C(1) << 40) << TENANT_BITS);
    quota->file = open(LOCK_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return quota->file >= 0 || fail_errno(err, "open " LOCK_FILE);
}

/* Closing would not be enough while a process that was forked meanwhile still has the file open. */
void quota_close(struct quota *quota)
{
    if (quota->file >= 0)
        (void)lock(quota, F_OFD_SETLK, F_UNLCK, 0, 1 << TENANT_BITS);
    fd_close(&quota->file);
}

bool quota_lock_name(const struct quota *quota, const char *idempotency_key, struct error *err)
{
    struct digest hash = digest_of(idempotency_key, strlen(idempotency_key));

    hash.hex[4] = '\0';
    return lock(quota, F_OFD_SETLKW, F_WRLCK, FIRST_NAME + strtol(hash.hex, NULL, 16), 1) ||
           fail_errno(err, "lock " LOCK_FILE);
}

bool quota_begin(const struct quota *quota, uint64_t *reserved, struct error *err)
{
    if (!lock(quota, F_OFD_SETLKW, F_WRLCK, GATE, 1))
        return fail_errno(err, "lock " LOCK_FILE);
    *reserved = 0;
    for (int place = FIRST_PLACE; place < FIRST_PLACE + PLACES; place++) {
        struct flock holder = {F_WRLCK, .l_start = quota->start + place, .l_len = 1};

        if (fcntl(quota->file, F_OFD_GETLK, &holder) < 0)
            return fail_errno(err, "examine " LOCK_FILE);
        *reserved += holder.l_type != F_UNLCK;
    }
    return true;
}

bool quota_await_others(const struct quota *quota, struct error *err)
{
    return (lock(quota, F_OFD_SETLKW, F_WRLCK, FIRST_PLACE, PLACES) &&
            lock(quota, F_OFD_SETLK, F_UNLCK, FIRST_PLACE, PLACES)) ||
           fail_errno(err, "lock " LOCK_FILE);
}

/* If all places are taken, this waits for the last. */
bool quota_reserve(const struct quota *quota, struct error *err)
{
    int place = FIRST_PLACE;

    while (place < PLACES && !lock(quota, F_OFD_SETLK, F_WRLCK, place, 1))
        place++;
    return (lock(quota, F_OFD_SETLKW, F_WRLCK, place, 1) && lock(quota, F_OFD_SETLK, F_UNLCK, GATE, 1)) ||
           fail_errno(err, "lock " LOCK_FILE);
}
