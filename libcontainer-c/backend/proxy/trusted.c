/* The programs and files of the host's that a machine is made of. */
#include "libcontainer-c/backend/proxy/proxy.h"

#include "base/fd.h"
#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/linux/cache.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { VERSION_PATIENCE_MS = 10000 };

/* Never by PATH, which is the engine's to set. */
const char *first_existing(const char *const *places)
{
    while (*places && access(*places, F_OK) < 0)
        places++;
    return *places;
}

bool check_owner_and_mode(const char *path, const struct stat *file, struct error *err)
{
    const bool runtime_owns_host = geteuid() == 0 && in_hosts_user_namespace();

    return (!(file->st_mode & (S_IWGRP | S_IWOTH)) && (file->st_uid == 0 || !runtime_owns_host)) ||
           fail(err, "%s can be changed by others than root", path);
}

bool check_only_root_can_change(const char *path, struct stat *file, struct error *err)
{
    if (stat(path, file) < 0)
        return fail_errno(err, "examine %s", path);
    if (!S_ISREG(file->st_mode))
        return fail(err, "%s is not a regular file", path);
    return check_owner_and_mode(path, file, err);
}

/* The key under which a fact about that very file is cached. */
static struct digest key_for(struct arena *arena, const char *fact, const char *path, const struct stat *file)
{
    const char *identity = arena_format(
        arena, "%s%s %ju %ju %jd %jd.%ld", fact, path, (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
        (intmax_t)file->st_size, (intmax_t)file->st_ctim.tv_sec, file->st_ctim.tv_nsec);

    return digest_of(identity, strlen(identity));
}

const char *program_sha256(struct arena *arena, const char *path, const struct stat *file, const char *cache,
                           struct error *err)
{
    const struct digest key = key_for(arena, "sha256 ", path, file);
    struct bytes known;
    struct digest hash;
    uint64_t size = 0;

    if (cache_get(arena, cache, &key, &known))
        return arena_strndup(arena, known.data, known.length);

    OWNED_FD program = open(path, O_RDONLY | O_CLOEXEC);
    if (program < 0 || !digest_copy(program, -1, &size, &hash)) {
        fail_errno(err, "read %s", path);
        return NULL;
    }
    cache_put(cache, &key, part_of_text(hash.hex));
    return arena_strdup(arena, hash.hex);
}

/* To ask takes a tenth of the time of a boot, so the answer is kept for that very file. */
const char *program_version(struct arena *arena, const char *path, const struct stat *file,
                            const char *prefix, const char *cache, struct error *err)
{
    const struct digest key = key_for(arena, prefix, path, file);
    struct bytes said;

    if (cache_get(arena, cache, &key, &said))
        return arena_strndup(arena, said.data, said.length);
    if (!program_ask(arena, (const char *const[]){path, "--version", NULL}, VERSION_PATIENCE_MS, &said, err))
        return NULL;

    const char *rest = said.data + (text_starts_with(said.data, prefix) ? strlen(prefix) : 0);
    char *version = arena_format(arena, "%.80s", arena_strndup(arena, rest, strcspn(rest, "\n")));
    text_make_printable(version);
    cache_put(cache, &key, part_of_text(version));
    return version;
}
