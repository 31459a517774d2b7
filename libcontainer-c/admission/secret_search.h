/* Walks a directory that is to be bound or copied, and gathers the facts that its masks follow from. */
#pragma once

#include "libcontainer-c/admission/own_files.h"
#include "spec/masks.h"

struct search_directory {
    const char *path; /* within the source; "" for its top */
    unsigned depth;
    enum git_place place;
    bool only_observed; /* it is masked as a whole, or can hold no secret */
    uint32_t tag;       /* that of its entry */
};

struct search_entry {
    const char *name;
    unsigned type;   /* S_IFDIR and so on */
    uint32_t tag;    /* the observer's own */
    bool is_guarded; /* the observer has found it to be a guarded file */
};

typedef LIST(struct search_entry) search_entry_list;

/* An observer is shown each listing before the search judges it, and may change it. The search then lists
 * every directory, also those in which it looks for nothing. */
struct search_observer {
    bool (*listed)(void *context, const struct search_directory *directory, int fd,
                   search_entry_list *entries, struct error *err);
    void *context;
};

/* One search serves all of a sandbox's binds, or all of its inputs, so that its limits bound them
 * together. */
struct secret_search {
    struct arena *arena;
    const struct profile *profile;
    unsigned max_depth; /* how many levels below the top to search; a git directory is searched to its end */
    guarded_files guarded; /* guarded files to look for as well, at the cost of a stat for each entry */
    uint64_t names_left, directories_left, bytes_left;
    size_t repository_bytes_read;
    bool exhausted;

    /* These may be left zero. */
    struct search_observer observer;
    struct search_directory top;  /* the place and the tag of the source's top directory */
    const int *top_git_directory; /* as in repositories_examine */
};

/* `source` is a file or directory, and `path` its real path. When a limit is reached, the top directory is
 * still searched, and the rest is a gap in the findings. Only the host's own trouble is a failure. */
MUST_CHECK bool secret_search_run(struct secret_search *search, int source, const char *path,
                                  struct secret_findings *findings, struct error *err);

/* Adds the findings to the facts of each bind that the verdict keeps and masks. Sets `*found` if there are
 * any. */
MUST_CHECK bool secret_search_binds(struct admission *admission, bool *found, struct error *err);
