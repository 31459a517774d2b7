#include "cmd/api/tenants.h"

#include "base/needed.h"
#include "libcontainer-c/protocol/service.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

/* It exists while something is held for it. */
struct account {
    TAILQ_ENTRY(account) link;
    uint64_t tenant;
    size_t held_bytes;
    bool is_in_line; /* one of its threads has a ticket, and its others wait for that one's turn to end */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static TAILQ_HEAD(, account) accounts = TAILQ_HEAD_INITIALIZER(accounts);
static uint64_t next_ticket, served_ticket;

/* Takes the lock, until close_account. */
static struct account *open_account(uint64_t tenant)
{
    struct account *account = NULL;

    pthread_mutex_lock(&lock);
    TAILQ_FOREACH (account, &accounts, link)
        if (account->tenant == tenant)
            return account;
    account = needed(malloc(sizeof *account));
    *account = (struct account){.tenant = tenant};
    TAILQ_INSERT_TAIL(&accounts, account, link);
    return account;
}

static void close_account(struct account **account)
{
    if ((*account)->held_bytes == 0) {
        TAILQ_REMOVE(&accounts, *account, link);
        free(*account);
    }
    pthread_mutex_unlock(&lock);
}

#define OPEN_ACCOUNT CLEANUP(close_account) struct account *

static bool has_room(const struct account *account, size_t bytes)
{
    return bytes == 0 || account->held_bytes + bytes <= MAX_TENANT_BYTES;
}

bool tenant_has_room(uint64_t tenant, size_t bytes)
{
    OPEN_ACCOUNT account = open_account(tenant);

    return has_room(account, bytes);
}

bool tenant_hold(uint64_t tenant, size_t bytes)
{
    OPEN_ACCOUNT account = open_account(tenant);

    if (!has_room(account, bytes))
        return false;
    account->held_bytes += bytes;
    return true;
}

void tenant_hold_anyway(uint64_t tenant, size_t bytes)
{
    OPEN_ACCOUNT account = open_account(tenant);

    account->held_bytes += bytes;
}

void tenant_release(uint64_t tenant, size_t bytes)
{
    OPEN_ACCOUNT account = open_account(tenant);

    account->held_bytes -= bytes;
}

void tenant_take_turn(uint64_t tenant)
{
    OPEN_ACCOUNT account = open_account(tenant);

    while (account->is_in_line)
        pthread_cond_wait(&turn_ended, &lock);
    account->is_in_line = true;

    const uint64_t ticket = next_ticket++;
    while (ticket != served_ticket)
        pthread_cond_wait(&turn_ended, &lock);
}

void tenant_end_turn(uint64_t tenant)
{
    OPEN_ACCOUNT account = open_account(tenant);

    account->is_in_line = false;
    served_ticket++;
    pthread_cond_broadcast(&turn_ended);
}
