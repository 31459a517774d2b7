/* Searches a directory tree for files that may hold secrets, breadth first and within limits. */
#include "libcontainer-c/admission/secret_search.h"

#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/admission/repositories.h"
#include "libcontainer-c/linux/rootfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum { MAX_BIND_NAMES = 1000000, MAX_BIND_DIRECTORIES = 100000, MAX_BIND_BYTES = 256 << 20 };

/* Only the start of a possible key file is read, because large files such as Keynote presentations are named
 * *.key too. */
enum { MAX_FILE_BYTES = 16 << 20, MAX_KEY_BYTES = 1 << 20 };

struct walk {
    struct secret_search *search;
    int root;
    const char *root_path;
    struct secret_findings *findings;
    LIST(struct search_directory) queue;
    string_list work_trees; /* the directories that have a .git */
};

static const char *join(struct arena *arena, const char *directory, const char *name)
{
    return arena_format(arena, "%s%s%s", directory, *directory ? "/" : "", name);
}

static bool has_entry(int directory, const char *name)
{
    return faccessat(directory, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* Returns whether the file's content is a secret. A file that cannot be read, or is too large to, is taken to
 * be one. */
static bool judge_content(struct secret_search *search, int fd, struct secret_finding *finding)
{
    OWNED_ARENA arena = {0};
    struct stat status;
    const bool opened = fd >= 0 && fstat(fd, &status) == 0;
    const size_t size = !opened                        ? 0
                        : finding->rule == MASK_IF_KEY ? MIN((size_t)status.st_size, MAX_KEY_BYTES)
                                                       : (size_t)status.st_size;
    const bool affordable = opened && size <= MIN(MAX_FILE_BYTES, search->bytes_left);
    const struct bytes content = {arena_alloc(&arena, affordable ? size + 1 : 1, 1), size};

    if (!affordable || TEMP_FAILURE_RETRY(read(fd, content.data, size)) != (ssize_t)size) {
        finding->rule = MASK_UNREAD;
        return true;
    }
    search->bytes_left -= size;
    if (!mask_rule_matches(&arena, content, finding))
        return false;
    if (finding->cleaned.data)
        finding->cleaned.data = memcpy(arena_alloc(search->arena, finding->cleaned.length + 1, 1),
                                       finding->cleaned.data, finding->cleaned.length);
    return true;
}

static bool add_finding(struct walk *walk, struct secret_finding finding, unsigned type, struct error *err)
{
    if (mask_rule_reads_content(finding.rule)) {
        if (type != S_IFREG)
            return true;
        err->code = 0;

        OWNED_FD fd = *finding.path ? rootfs_read_regular(walk->root, finding.path, err)
                                    : open(fd_link(walk->root).path, O_RDONLY | O_CLOEXEC);
        if (fd < 0 && errno_is_trouble(err->code))
            return false;
        if ((fd < 0 && err->code == ENOENT) || !judge_content(walk->search, fd, &finding))
            return true;
    }
    finding.is_directory = type == S_IFDIR;
    LIST_PUSH(walk->search->arena, walk->findings->files, finding);
    return true;
}

/* Adds every symlink that resolving an absolute path passes through, up to the kernel's own limit of 40. */
static void list_links(struct arena *arena, const char *path, string_list *links)
{
    for (; !text_equal(path, "/") && links->count < 40; path = path_parent(arena, path)) {
        const char *link = fd_real_path(arena, path, O_NOFOLLOW);
        char target[PATH_MAX] = "";

        if (!link || strings_contain(*links, link) || readlink(link, target, sizeof target - 1) < 0)
            continue;
        LIST_PUSH(arena, *links, link);
        list_links(arena, path_resolve(arena, path_parent(arena, link), target), links);
    }
}

/* For a link such as `.env -> config/local`, the target is what must be masked. The link is followed as on
 * the host, since an absolute link may lead into the directory too. A target outside the directory is not
 * visible in the sandbox, and is ignored. */
static bool add_link_target(struct walk *walk, const char *link, enum mask_rule rule, struct error *err)
{
    struct arena *arena = walk->search->arena;
    OWNED_FD target = openat(walk->root, link, O_PATH | O_CLOEXEC);
    const char *real_path = target < 0 ? NULL : fd_path(arena, target);
    struct stat status;

    if (target < 0)
        return !errno_is_trouble(errno) || fail_errno(err, "follow %s", link);
    if (!real_path || fstat(target, &status) < 0)
        return fail_errno(err, "examine %s", link);

    const char *rest = path_within(real_path, walk->root_path);
    const bool is_template =
        mask_rule_for(walk->search->profile, "", path_leaf(real_path), false, OUTSIDE_GIT) == MASK_IF_TOKEN;
    if (text_is_empty(rest))
        return true;

    struct secret_finding finding = {
        .path = rest + 1, .link = link, .rule = is_template ? MASK_IF_TOKEN : rule};
    string_list links = {0};

    LIST_PUSH(arena, finding.links, link);
    list_links(arena, path_resolve(arena, walk->root_path, link), &links);
    FOR_EACH (path, links)
        if (!text_is_empty(rest = path_within(*path, walk->root_path)))
            LIST_PUSH(arena, finding.links, rest + 1);
    return add_finding(walk, finding, status.st_mode & S_IFMT, err);
}

static bool is_guarded(const struct walk *walk, int directory, const char *name)
{
    struct stat status;

    return walk->search->guarded.count > 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           guarded_files_describe(walk->search->guarded, &status);
}

/* `python -m venv .env` is common, and makes a directory that holds no secret. */
static bool is_virtual_environment(int directory, const struct search_entry *entry)
{
    return entry->type == S_IFDIR && text_equal(entry->name, ".env") &&
           (has_entry(directory, ".env/pyvenv.cfg") || has_entry(directory, ".env/conda-meta"));
}

static void enqueue(struct walk *walk, const struct search_directory *parent, int fd,
                    const struct search_entry *entry, bool is_masked)
{
    const char *name = entry->name;
    struct search_directory inner = {.depth = parent->depth + 1, .place = parent->place, .tag = entry->tag};

    if (parent->place == OUTSIDE_GIT && text_equal(name, ".git"))
        inner.place = IN_GIT_DIRECTORY;
    if (parent->place == IN_GIT_DIRECTORY && text_equal(name, "logs") && !has_entry(fd, "logs/config"))
        inner.place = IN_GIT_LOGS;

    /* `objects` and `refs` are the bulk of a repository and hold no settings, so they are skipped. */
    const bool is_bulk = parent->place == IN_GIT_DIRECTORY &&
                         (text_equal(name, "objects") || text_equal(name, "refs")) && has_entry(fd, "HEAD");
    inner.only_observed = parent->only_observed || is_bulk || is_masked;
    if ((inner.only_observed && !walk->search->observer.listed) ||
        (inner.place == OUTSIDE_GIT && inner.depth > walk->search->max_depth))
        return;
    inner.path = join(walk->search->arena, parent->path, name);
    LIST_PUSH(walk->search->arena, walk->queue, inner);
}

static bool examine_entry(struct walk *walk, const struct search_directory *directory, int fd,
                          const char *real_path, const struct search_entry *entry, struct error *err)
{
    struct arena *arena = walk->search->arena;
    const enum mask_rule rule = entry->is_guarded || is_guarded(walk, fd, entry->name) ? MASK_GUARDED
                                : directory->only_observed || is_virtual_environment(fd, entry)
                                    ? MASK_NOTHING
                                    : mask_rule_for(walk->search->profile, real_path, entry->name,
                                                    entry->type == S_IFDIR, directory->place);

    if (text_equal(entry->name, ".git"))
        LIST_PUSH(arena, walk->work_trees, directory->path);
    if (rule != MASK_GUARDED && entry->type == S_IFDIR)
        enqueue(walk, directory, fd, entry, rule != MASK_NOTHING);
    if (rule == MASK_NOTHING)
        return true;

    const char *path = join(arena, directory->path, entry->name);
    return entry->type == S_IFLNK
               ? add_link_target(walk, path, rule, err)
               : add_finding(walk, (struct secret_finding){.path = path, .rule = rule}, entry->type, err);
}

static void close_listing(DIR **listing)
{
    if (*listing)
        closedir(*listing);
}

/* Stops early if the limit is reached, but never in the top directory. A failure's cause is left in errno. */
static bool read_entries(struct arena *arena, struct secret_search *search, DIR *listing, bool is_top,
                         search_entry_list *entries)
{
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        struct stat status = {.st_mode = DTTOIF(entry->d_type)};

        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        search->exhausted |= search->names_left == 0;
        if (search->exhausted && !is_top)
            return true;
        search->names_left -= search->names_left > 0;
        if (entry->d_type == DT_UNKNOWN &&
            fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 && errno != ENOENT)
            return false;
        LIST_PUSH(arena, *entries,
                  (struct search_entry){.name = arena_strdup(arena, entry->d_name),
                                        .type = status.st_mode & S_IFMT});
    }
    return errno == 0;
}

/* Recognises a git directory by its entries, because a bare repository, or the source itself, can have any
 * name. */
static bool is_git_directory(search_entry_list entries)
{
    unsigned signs = 0;

    FOR_EACH (entry, entries)
        signs += text_equal(entry->name, entry->type == S_IFDIR ? "objects" : "HEAD");
    return signs == 2;
}

/* Records a directory that could not be listed as a gap in the findings. One that is gone, or that may not
 * even be entered, holds nothing that a workload could read, and is no gap. */
static bool note_unlisted(struct walk *walk, const char *path, struct error *err)
{
    struct arena *arena = walk->search->arena;
    const int cause = errno;

    if (errno_is_trouble(cause))
        return fail_errno(err, "list %s/%s", walk->root_path, path);
    if (cause == EACCES ? faccessat(walk->root, path, X_OK, AT_EACCESS) == 0 : cause != ENOENT)
        LIST_PUSH(arena, walk->findings->gaps,
                  (struct pair){path, arena_format(arena, "it could not be listed (%s)", strerror(cause))});
    return true;
}

static bool search_directory(struct walk *walk, struct search_directory directory, struct error *err)
{
    OWNED_ARENA arena = {0};
    OWNED_FD opened = rootfs_open_listing(walk->root, *directory.path ? directory.path : ".");
    CLEANUP(close_listing) DIR *listing = opened < 0 ? NULL : fdopendir(opened);
    const int fd = listing ? fd_take(&opened) : -1;
    search_entry_list entries = {0};

    if (!listing || !read_entries(&arena, walk->search, listing, directory.depth == 0, &entries))
        return note_unlisted(walk, directory.path, err);
    if (directory.place == OUTSIDE_GIT && is_git_directory(entries))
        directory.place = IN_GIT_DIRECTORY;

    const struct search_observer observer = walk->search->observer;
    if (observer.listed && !observer.listed(observer.context, &directory, fd, &entries, err))
        return false;

    const char *real_path = *directory.path ? join(&arena, walk->root_path, directory.path) : walk->root_path;
    FOR_EACH (entry, entries)
        if (!examine_entry(walk, &directory, fd, real_path, entry, err))
            return false;
    return true;
}

/* The search is breadth first, so that a limit cuts off the deepest directories, and not those that sort
 * last. */
static bool search_tree(struct walk *walk, struct error *err)
{
    struct secret_search *search = walk->search;

    search->top.path = "";
    LIST_PUSH(search->arena, walk->queue, search->top);
    for (size_t next = 0; next < walk->queue.count; next++) {
        const struct search_directory directory = walk->queue.items[next];

        search->exhausted |= next > 0 && search->directories_left == 0;
        search->directories_left -= search->directories_left > 0;
        if ((next == 0 || !search->exhausted) && !search_directory(walk, directory, err))
            return false;
        if (next > 0 && search->exhausted) {
            LIST_PUSH(search->arena, walk->findings->gaps,
                      (struct pair){directory.path,
                                    arena_format(search->arena,
                                                 "the binds hold more than %d names or %d folders; nor were "
                                                 "other folders of this depth or deeper",
                                                 MAX_BIND_NAMES, MAX_BIND_DIRECTORIES)});
            break;
        }
    }
    return true;
}

static int compare_findings(const void *a, const void *b)
{
    const struct secret_finding *first = a;
    const struct secret_finding *second = b;
    const int order = strcmp(first->path, second->path);

    return order ? order : (int)first->rule - (int)second->rule;
}

/* Several symlinks can lead to one file. Only the finding with the strictest rule is kept. */
static void sort_findings(struct secret_findings *findings)
{
    struct secret_finding *items = findings->files.items;
    size_t kept = 0;

    if (findings->files.count < 2)
        return;
    qsort(items, findings->files.count, sizeof *items, compare_findings);
    FOR_EACH (finding, findings->files)
        if (kept == 0 || !text_equal(items[kept - 1].path, finding->path))
            items[kept++] = *finding;
    findings->files.count = kept;
}

bool secret_search_run(struct secret_search *search, int source, const char *path,
                       struct secret_findings *findings, struct error *err)
{
    struct walk walk = {.search = search, .root = source, .root_path = path, .findings = findings};
    struct stat status;

    if (fstat(source, &status) < 0)
        return fail_errno(err, "stat %s", path);
    if (!S_ISDIR(status.st_mode)) {
        const char *directory = path_parent(search->arena, path);
        const enum mask_rule rule =
            mask_rule_for(search->profile, directory, path_leaf(path), false,
                          text_equal(path_leaf(directory), ".git") ? IN_GIT_DIRECTORY : OUTSIDE_GIT);

        return rule == MASK_NOTHING || add_finding(&walk, (struct secret_finding){.path = "", .rule = rule},
                                                   status.st_mode & S_IFMT, err);
    }
    if (!search_tree(&walk, err))
        return false;
    sort_findings(findings);
    return repositories_examine(search->arena, source, search->top_git_directory, walk.work_trees,
                                &search->repository_bytes_read, findings, err);
}

bool secret_search_binds(struct admission *admission, bool *found, struct error *err)
{
    struct secret_search search = {
        .arena = admission->arena,
        .profile = admission->profile,
        .max_depth = BIND_SEARCH_DEPTH,
        .names_left = MAX_BIND_NAMES,
        .directories_left = MAX_BIND_DIRECTORIES,
        .bytes_left = MAX_BIND_BYTES,
    };

    *found = false;
    FOR_EACH (mount, admission->verdict.plan.sandbox.config.mounts) {
        if (!mount->masks_apply || admission->handles.sources.items[mount->fact] < 0)
            continue;

        struct source_facts *source = &admission->facts.sources.items[mount->fact];
        if (!secret_search_run(&search, admission->handles.sources.items[mount->fact],
                               source->self.names.items[0], &source->findings, err))
            return fail_within(err, "search mount %s for secrets", mount->destination);
        *found |= source->findings.files.count + source->findings.gaps.count > 0;
    }
    return true;
}
