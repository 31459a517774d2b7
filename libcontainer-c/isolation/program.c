/* Finds the workload's program, and computes the receipt's hash of the code that the program is given. */
#include "libcontainer-c/isolation/setup.h"

#include "base/fd.h"
#include "base/path.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

enum { MAX_HASHED_BYTES = 64 << 20, BLOCK_BYTES = 16384, MAX_LINKS = 40 };

/* Returns the path at the end of a chain of symlinks, or NULL if `path` is not a symlink. */
static const char *follow_links(struct arena *arena, const char *path)
{
    const char *last = NULL;

    for (int links = 0; links < MAX_LINKS; links++) {
        char *target = arena_alloc(arena, PATH_MAX, 1);

        if (readlink(path, target, PATH_MAX - 1) < 0)
            break;
        last = path = path_resolve(arena, path_parent(arena, path), target);
    }
    return last;
}

/* The messages are runc's, because engines match on them to choose between the exit codes 126 and 127. */
static bool check_executable(const char *path, struct error *err)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return fail_errno(err, "exec: \"%s\": stat %s", path, path);
    if (S_ISDIR(status.st_mode))
        return fail(err, "exec: \"%s\": is a directory: permission denied", path);
    if (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0 && (errno == EACCES || !(status.st_mode & 0111)))
        return fail(err, "exec: \"%s\": permission denied%s", path,
                    status.st_mode & 0111
                        ? ""
                        : " (it has no execute bit; chmod +x it, or put its interpreter in the command)");
    return true;
}

const char *program_find(struct arena *arena, const char *name, string_list env, struct error *err)
{
    const char *search = environment_find(env, "PATH");
    char *rest = arena_strdup(arena, search ? search : DEFAULT_PATH);

    if (strchr(name, '/')) {
        if (check_executable(name, err))
            return name;

        const bool denied = err->code == 0 || err->code == EACCES;
        const char *target = err->code == ENOENT ? follow_links(arena, name) : NULL;
        if (target)
            fail(err, "%s (it is a link to %s, which is not in the container)", err->message, target);
        err->code = denied ? ERROR_PROGRAM_NOT_EXECUTABLE : ERROR_PROGRAM_NOT_FOUND;
        return NULL;
    }
    for (const char *directory; (directory = strsep(&rest, ":"));) {
        const char *path = path_resolve(arena, *directory ? directory : ".", name);

        if (check_executable(path, err))
            return path;
    }
    fail(err, "exec: \"%s\": executable file not found in $PATH", name);
    err->code = ERROR_PROGRAM_NOT_FOUND;
    return NULL;
}

/* An ELF file is skipped: it belongs to the image, and hashing it would cost more than the rest of the
 * start. */
static void hash_script(struct hasher *code, int fd, uint64_t *budget)
{
    OWNED_ARENA arena = {0};
    struct hasher content = hasher_begin();
    char magic[SELFMAG] = "";
    struct stat status;

    if (pread(fd, magic, sizeof magic, 0) < 0 || memcmp(magic, ELFMAG, SELFMAG) == 0 ||
        fstat(fd, &status) < 0)
        return;
    if ((uint64_t)status.st_size > *budget) {
        hasher_add(code, "file:too-large\n", strlen("file:too-large\n"));
        return;
    }

    /* A buffer on the stack would count against the workload's memory limit even when no script is hashed. */
    char *block = arena_alloc(&arena, BLOCK_BYTES, 1);
    for (ssize_t got; (got = read(fd, block, BLOCK_BYTES)) > 0 && (uint64_t)got <= *budget;) {
        hasher_add(&content, block, (size_t)got);
        *budget -= (uint64_t)got;
    }
    hasher_add(code, "file:", strlen("file:"));
    hasher_add(code, hasher_end(&content).hex, 2 * (size_t)SHA256_DIGEST_SIZE);
    hasher_add(code, "\n", 1);
}

/* docs/audit.md defines this hash so that readers can recompute it. It must therefore never change. */
struct digest program_hash_code(const char *program, string_list args, const char *cwd,
                                script_opener *open_script)
{
    OWNED_FD root = open("/", O_PATH | O_CLOEXEC);
    struct hasher code = hasher_begin();
    uint64_t budget = MAX_HASHED_BYTES;

    FOR_EACH (arg, args) {
        OWNED_ARENA arena = {0};
        const char *path = arg == args.items ? program : *arg;
        struct error no_file;
        OWNED_FD fd = *path && strlen(path) < PATH_MAX
                          ? open_script(root, path_resolve(&arena, cwd, path), &no_file)
                          : -1;

        hasher_add_text(&code, *arg);
        if (fd >= 0)
            hash_script(&code, fd, &budget);
    }
    return hasher_end(&code);
}
