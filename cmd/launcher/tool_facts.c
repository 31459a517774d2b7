/* What the api program is told of the profile and the base, so that it can describe the tool of `mcp`. */
#include "cmd/launcher/launcher.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/image.h"
#include "libcontainer-c/linux/rootfs.h"

#include <fcntl.h>
#include <string.h>

/* The base of `once` has the host's /usr alone, so a link that leads out of that leads nowhere. */
static bool is_in_base(struct arena *arena, int file, bool is_hosts)
{
    const char *path = fd_path(arena, file);

    return path && (!is_hosts || path_within(path, "/usr"));
}

static bool root_has(int root, bool is_hosts, const char *search_path, const char *name)
{
    OWNED_ARENA arena = {0};
    char *rest = arena_strdup(&arena, search_path);

    for (const char *directory; (directory = strsep(&rest, ":"));) {
        struct error absent;
        struct stat status;
        OWNED_FD program = rootfs_open(root, path_resolve(&arena, directory, name), &absent);

        if (program >= 0 && is_in_base(&arena, program, is_hosts) && fstat(program, &status) == 0 &&
            S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return true;
    }
    return false;
}

/* Python's own search path would take starting it. These are the places that distributions and pip use. */
static void find_packages(struct arena *arena, int root, const char *search_path, bool is_hosts,
                          string_list *found)
{
    enum { FIRST_MINOR = 8, LAST_MINOR = 20 };
    static const char *const notable[] = {"IPython",     "PIL",      "bs4",        "cv2",        "docx",
                                          "duckdb",      "lxml",     "matplotlib", "networkx",   "numpy",
                                          "openpyxl",    "pandas",   "plotly",     "polars",     "pyarrow",
                                          "pytest",      "requests", "scipy",      "seaborn",    "sklearn",
                                          "statsmodels", "sympy",    "torch",      "xlsxwriter", "yaml"};
    OWNED_ARENA scratch = {0};
    string_list places = {0};
    char *rest = arena_strdup(&scratch, search_path);

    LIST_PUSH(&scratch, places, "/usr/lib/python3/dist-packages");
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        for (int minor = FIRST_MINOR; minor <= LAST_MINOR && text_ends_with(directory, "/bin"); minor++) {
            LIST_PUSH(&scratch, places,
                      arena_format(&scratch, "%s/../lib/python3.%d/site-packages", directory, minor));
            LIST_PUSH(&scratch, places,
                      arena_format(&scratch, "%s/../lib/python3.%d/dist-packages", directory, minor));
        }
    }
    FOR_EACH (place, places) {
        struct error absent;
        OWNED_FD directory = rootfs_open(root, *place, &absent);

        if (directory < 0 || !is_in_base(&scratch, directory, is_hosts))
            continue;
        FOR_EACH_IN_ARRAY (name, notable)
            if (!strings_contain(*found, *name) &&
                fstatat(directory, *name, &(struct stat){0}, AT_SYMLINK_NOFOLLOW) == 0)
                LIST_PUSH(arena, *found, *name);
    }
}

/* Only names from these lists reach the model, so an image cannot put words of its own in the description. */
static void look_at_root(struct arena *arena, int root, bool is_hosts, const char *search_path,
                         struct tool_facts *facts)
{
    static const char *const interpreters[] = {TOOL_INTERPRETERS};
    static const char *const programs[] = {"bash", "cargo", "curl", "gcc", "git",     "go",   "java",
                                           "jq",   "make",  "npm",  "pip", "Rscript", "ruby", "sqlite3"};

    FOR_EACH_IN_ARRAY (name, interpreters)
        if (!strings_contain(facts->interpreters, *name) && root_has(root, is_hosts, search_path, *name))
            LIST_PUSH(arena, facts->interpreters, *name);
    FOR_EACH_IN_ARRAY (name, programs)
        if (!strings_contain(facts->programs, *name) && root_has(root, is_hosts, search_path, *name))
            LIST_PUSH(arena, facts->programs, *name);
    find_packages(arena, root, search_path, is_hosts, &facts->python_packages);
}

static void look_at_base(struct arena *arena, const struct base *base, struct tool_facts *facts)
{
    struct image image = {.bottom = BOTTOM_HOST_BASE};
    struct error absent;
    OWNED_FD view = base->image ? image_base_open(arena, base->image, &image, &absent) : -1;
    OWNED_FD root =
        image.bottom == BOTTOM_HOST_BASE ? open(base->rootfs ? base->rootfs : "/", O_PATH | O_CLOEXEC) : -1;
    const char *images_path = environment_find(image.env, "PATH");
    const char *search_path = images_path ? images_path : DEFAULT_PATH;

    if (view >= 0)
        look_at_root(arena, view, false, search_path, facts);
    if (root >= 0)
        look_at_root(arena, root, !base->rootfs, search_path, facts);
    if (!strings_contain(facts->interpreters, "python3"))
        facts->python_packages.count = 0;
    facts->has_project |= image.project_layers.count > 0;
}

int tool_facts_write(const struct launcher *launcher, struct error *err)
{
    OWNED_ARENA arena = {0};
    const struct profile *profile = launcher->rules.profile;
    struct tool_facts facts = {.allowed_hosts = profile->network.allow,
                               .is_session = launcher->settings.session,
                               .has_project = launcher->settings.workspace != NULL,
                               .answer_within_ms = launcher->settings.answer_within_ms};

    look_at_base(&arena, &launcher->pools.items[0].base, &facts);
    if (facts.interpreters.count == 0) {
        fail(err, "the base has no python3, node or sh");
        return -1;
    }
    for (enum limit limit = 0; limit < LIMITS; limit++)
        if (profile->limits[limit] != NO_LIMIT)
            LIST_PUSH(&arena, facts.limits,
                      (struct pair){limit_key(limit)->name,
                                    arena_strdup(&arena, limit_format(limit, profile->limits[limit]).text)});

    return file_in_memory("tool's description", schema_format(&arena, &tool_facts_schema, &facts), err);
}
