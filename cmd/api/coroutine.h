/* A function that runs on a stack of its own, in its caller's thread, and that can be left and re-entered.
 *
 * libmicrohttpd calls back for each piece of a request's body and of a response. A route runs as a coroutine
 * so that it can instead ask for the next piece, like any blocking code. */
#pragma once

#include "base/compiler.h"

#include <ucontext.h>

/* Start with all zeros. The stack is kept for the next function. */
struct coroutine {
    ucontext_t inside, outside;
    char *stack;
    void (*function)(void *argument); /* NULL once it has returned */
    void *argument;
};

/* Both run the function until it yields or returns. coroutine_resume does nothing if it has returned. */
void coroutine_start(struct coroutine *coroutine, void (*function)(void *argument), void *argument);
void coroutine_resume(struct coroutine *coroutine);

void coroutine_yield(struct coroutine *coroutine);
bool coroutine_is_running(const struct coroutine *coroutine);

/* The function must have returned. */
void coroutine_free(struct coroutine *coroutine);
