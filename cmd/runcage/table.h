/* Text in aligned columns. Cells may come from a bundle, so control characters never get through. */
#pragma once

#include "base/arena.h"

enum { MAX_COLUMNS = 11 };

struct table_row {
    const char *cells[MAX_COLUMNS];
};

struct table {
    struct arena *arena;
    const char *indent;
    size_t least_width; /* the least width of a column, including the gap after it */
    size_t wrap_at;     /* the last column is folded between words at this width; 0 for never */
    LIST(struct table_row) rows;
};

#define TABLE_ADD(table, ...) table_add(table, (struct table_row){{__VA_ARGS__}})

void table_add(struct table *table, struct table_row row);
void table_print(const struct table *table);
