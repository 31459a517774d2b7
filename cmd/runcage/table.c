#include "cmd/runcage/table.h"

#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { GAP = 3, LEAST_FOLDED_WIDTH = 40 };

void table_add(struct table *table, struct table_row row)
{
    for (size_t column = 0; column < MAX_COLUMNS && row.cells[column]; column++) {
        char *cell = arena_strdup(table->arena, row.cells[column]);

        text_make_printable(cell);
        row.cells[column] = cell;
    }
    LIST_PUSH(table->arena, table->rows, row);
}

static void print_folded(const char *text, size_t margin, size_t wrap_at)
{
    const size_t room = wrap_at > margin + LEAST_FOLDED_WIDTH ? wrap_at - margin : LEAST_FOLDED_WIDTH;

    while (wrap_at > 0 && strlen(text) > room) {
        const char *space = memrchr(text, ' ', room + 1);

        space = space ? space : strchr(text, ' ');
        if (!space)
            break;
        printf("%.*s\n%*s", (int)(space - text), text, (int)margin, "");
        text = space + 1;
    }
    printf("%s\n", text);
}

void table_print(const struct table *table)
{
    size_t widths[MAX_COLUMNS] = {0};

    FOR_EACH (row, table->rows)
        for (size_t column = 0; column < MAX_COLUMNS && row->cells[column]; column++)
            widths[column] = MAX(widths[column], MAX(strlen(row->cells[column]) + GAP, table->least_width));
    FOR_EACH (row, table->rows) {
        size_t margin = strlen(table->indent);
        size_t column = 0;

        printf("%s", table->indent);
        for (; column + 1 < MAX_COLUMNS && row->cells[column + 1]; column++) {
            printf("%-*s", (int)widths[column], row->cells[column]);
            margin += widths[column];
        }
        print_folded(row->cells[column] ? row->cells[column] : "", margin, table->wrap_at);
    }
}
