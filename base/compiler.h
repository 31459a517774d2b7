/* Compiler attributes and array macros that the whole project uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))
#define CLEANUP(destructor) __attribute__((cleanup(destructor)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define FOR_EACH_IN_ARRAY(item, array) \
    for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT_OF(array); item++)
