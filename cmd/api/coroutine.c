#include "cmd/api/coroutine.h"

#include "base/needed.h"

#include <sys/mman.h>

/* Only the pages that are touched use memory. The guard below them makes an overflow a crash. */
enum { STACK_BYTES = 1 << 20, GUARD_BYTES = 1 << 16 };

/* makecontext can portably pass only int arguments. */
static _Thread_local struct coroutine *starting;

static void enter(void)
{
    struct coroutine *coroutine = starting;

    coroutine->function(coroutine->argument);
    coroutine->function = NULL;
}

/* Returns NULL if there is no memory. */
static char *map_stack(void)
{
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);

    return stack != MAP_FAILED && mprotect(stack, GUARD_BYTES, PROT_NONE) == 0 ? stack : NULL;
}

void coroutine_start(struct coroutine *coroutine, void (*function)(void *argument), void *argument)
{
    if (!coroutine->stack)
        coroutine->stack = needed(map_stack());
    coroutine->function = function;
    coroutine->argument = argument;
    (void)getcontext(&coroutine->inside);
    coroutine->inside.uc_stack =
        (stack_t){.ss_sp = coroutine->stack + GUARD_BYTES, .ss_size = STACK_BYTES - GUARD_BYTES};
    coroutine->inside.uc_link = &coroutine->outside;
    makecontext(&coroutine->inside, enter, 0);
    starting = coroutine;
    coroutine_resume(coroutine);
}

void coroutine_resume(struct coroutine *coroutine)
{
    if (coroutine_is_running(coroutine))
        (void)swapcontext(&coroutine->outside, &coroutine->inside);
}

void coroutine_yield(struct coroutine *coroutine)
{
    (void)swapcontext(&coroutine->inside, &coroutine->outside);
}

bool coroutine_is_running(const struct coroutine *coroutine)
{
    return coroutine->function != NULL;
}

void coroutine_free(struct coroutine *coroutine)
{
    if (coroutine->stack)
        (void)munmap(coroutine->stack, STACK_BYTES);
    coroutine->stack = NULL;
}
