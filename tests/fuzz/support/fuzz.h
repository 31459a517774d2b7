/* What the fuzz targets share. A target is tests/fuzz/NAME.c, which defines fuzz_one, and the seeds in
 * tests/fuzz/corpus/NAME. */
#pragma once

#include "base/parts.h"
#include "base/text.h"
#include "spec/json.h"

#include <string.h>

/* `input` is followed by a NUL, and by nothing that may be read. The arena is freed afterwards. */
void fuzz_one(struct arena *arena, struct bytes input);

/* For whichever call failed last. */
extern struct error err;

/* An invariant. Its breach is a finding, as a sanitizer's report is. */
#define require(condition) ((condition) ? (void)0 : breach(__FILE__, __LINE__, #condition))
#define require_same(a, b) require_same_at(__FILE__, __LINE__, a, b)

_Noreturn void breach(const char *file, int line, const char *condition);
void require_same_at(const char *file, int line, struct bytes a, struct bytes b);

/* A copy that ends where its allocation does. */
struct bytes exact_copy(struct arena *arena, const void *data, size_t length);

/* An input may be several documents, with a line "---" between them. After the last come empty ones. */
struct bytes next_section(struct arena *arena, struct bytes *rest);

/* Cuts bytes into pieces as a stream might, at places that follow from the bytes. */
part_list split_up(struct arena *arena, struct bytes whole);

/* Paths in a directory of this process's own. */
const char *scratch_path(struct arena *arena, const char *name);
const char *scratch_write(struct arena *arena, const char *name, struct bytes content);

/* What is printed to stdout between these two. */
void printing_begin(void);
struct bytes printing_end(struct arena *arena);

/* Whether a terminal would act on nothing in it but the ends of lines, and tabs. */
bool is_harmless_text(struct bytes text);

/* For a target that reads JSON: most changes then leave the syntax whole. */
size_t mutate_json(uint8_t *data, size_t size, size_t most, unsigned seed);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed);

#define MUTATE_AS_JSON                                                                     \
    size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed) \
    {                                                                                      \
        return mutate_json(data, size, most, seed);                                        \
    }
