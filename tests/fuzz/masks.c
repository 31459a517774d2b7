/* The files that the search for secrets reads: settings, and git's config, logs and index. */
#include "tests/fuzz/support/fuzz.h"

#include "spec/masks.h"

static void mark_index(struct arena *arena, struct bytes input)
{
    struct git_index index = {.content = input};
    struct git_index marked = {.content = {arena_alloc(arena, input.length + 1, 1), input.length}};

    if (!git_index_parse(arena, &index))
        return;
    memcpy(marked.content.data, input.data, input.length);
    FOR_EACH (entry, index.entries) {
        (void)git_entry_holds(&index, entry, (struct bytes){input.data, 0});
        git_index_assume_unchanged(marked.content, git_index_find(&index, entry->name, false));
    }
    git_index_assume_unchanged(marked.content, git_index_find(&index, "api", true));
    git_index_seal(&index, marked.content);
    require(git_index_parse(arena, &marked) && marked.entries.count == index.entries.count);
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    for (enum mask_rule rule = MASK_GIT_CONFIG; rule <= MASK_IF_KEY; rule++) {
        struct secret_finding finding = {.rule = rule};
        const bool secret = mask_rule_matches(arena, input, &finding);

        require(finding.cleaned.length <= input.length);
        if (finding.cleaned.data && !secret)
            require_same(finding.cleaned, input);
    }
    mark_index(arena, input);
}
