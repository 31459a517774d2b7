/* What the unit tests share. */
#pragma once

#include "spec/enforce.h"
#include "spec/policy.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

/* cmocka has a macro of this name too, which no test uses. */
#undef fail
#include <cmocka.h>

/* Emptied after each test. */
extern struct arena arena;
extern struct error err;

struct suite {
    const struct CMUnitTest *tests;
    size_t count;
};

int free_arena(void **state);

#define TEST(name) static void name(void **state __attribute__((unused)))
#define CASE(name) cmocka_unit_test_teardown(name, free_arena)
#define SUITE(name, ...)                                           \
    static const struct CMUnitTest name##_tests[] = {__VA_ARGS__}; \
    const struct suite name##_suite = {name##_tests, COUNT_OF(name##_tests)}

#define assert_says(text, part)                                \
    do {                                                       \
        if (!strstr(text, part))                               \
            fail_msg("expected \"%s\" in \"%s\"", part, text); \
    } while (0)

/* JSON written with single quotes, to spare the backslashes. */
struct bytes json_from(const char *text);

const struct profile *profile_from(const char *profiles, const char *name);
const char *config_text(const struct config *config);
const char *plan_text(const struct plan *plan);

/* Facts as they would be on an ordinary host where every source is a directory. */
struct facts plain_facts(struct config *config);

/* A reproducible random number below `bound`. RUNCAGE_TEST_SEED picks another sequence. */
uint64_t pick(uint64_t bound);
#define PICK(...) ((const char *[]){__VA_ARGS__})[pick(COUNT_OF(((const char *[]){__VA_ARGS__})))]
