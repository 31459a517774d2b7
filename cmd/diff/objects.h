/* Decompresses git's object files, so that their content can be searched. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Writes what a loose object or a pack holds to stdout. A delta is written as it is stored. Returns false if
 * the file is neither, or holds more than MAX_INFLATED_BYTES. */
bool objects_inflate(const char *file, size_t length);
