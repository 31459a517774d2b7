/* Which runsc there is, and whether it will do. */
#include "libcontainer-c/backend/gvisor/deputy.h"

#include "base/parts.h"
#include "base/text.h"
#include "libcontainer-c/linux/cache.h"
#include "libcontainer-c/linux/program.h"
#include "libcontainer-c/linux/user_namespace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The first that has every flag that runcage gives it. */
#define OLDEST_RELEASE "20221219"
#define DIGITS "0123456789"

enum { DATE_DIGITS = 8, VERSION_PATIENCE_MS = 10000 };

/* Never by PATH, which is the engine's to set. */
static const char *find(const struct gvisor_settings *settings, struct stat *file, struct error *err)
{
    static const char *const usual[] = {"/usr/local/bin/runsc", "/usr/bin/runsc"};
    const bool runtime_owns_host = geteuid() == 0 && in_hosts_user_namespace();
    const char *path = settings->path;

    FOR_EACH_IN_ARRAY (place, usual)
        if (!path && access(*place, F_OK) == 0)
            path = *place;
    if (!path)
        fail(err, "runsc is in neither /usr/local/bin nor /usr/bin: install it, or say where it is");
    else if (stat(path, file) < 0 || !S_ISREG(file->st_mode) || access(path, X_OK) < 0)
        fail(err, "runsc is not at %s, or is no program", path);
    else if ((file->st_mode & (S_IWGRP | S_IWOTH)) || (file->st_uid != 0 && runtime_owns_host))
        fail(err, "%s can be changed by others than root, and would run as root", path);
    else
        return path;
    return NULL;
}

/* To ask takes a tenth of the time that runsc needs to boot, so the answer is kept for that very file. */
static const char *ask_version(struct arena *arena, const char *path, const struct stat *file,
                               const char *cache, struct error *err)
{
    const char *identity = arena_format(arena, "runsc %s %ju %ju %jd %jd.%ld", path, (uintmax_t)file->st_dev,
                                        (uintmax_t)file->st_ino, (intmax_t)file->st_size,
                                        (intmax_t)file->st_ctim.tv_sec, file->st_ctim.tv_nsec);
    const struct digest key = digest_of(identity, strlen(identity));
    struct bytes said;

    if (cache_get(arena, cache, &key, &said))
        return arena_strndup(arena, said.data, said.length);
    if (!program_ask(arena, (const char *const[]){path, "--version", NULL}, VERSION_PATIENCE_MS, &said, err))
        return NULL;

    const char *rest =
        said.data + (text_starts_with(said.data, "runsc version ") ? strlen("runsc version ") : 0);
    char *version = arena_format(arena, "%.80s", arena_strndup(arena, rest, strcspn(rest, "\n")));
    text_make_printable(version);
    cache_put(cache, &key, part_of_text(version));
    return version;
}

/* "release-20240212.0" and Debian's "0.0~20221219.0" both hold a date and a serial number. */
static uint64_t release_number(const char *text)
{
    while (*text && strspn(text, DIGITS) != DATE_DIGITS) {
        text += strspn(text, DIGITS);
        text += strcspn(text, DIGITS);
    }

    uint64_t date = 0;
    uint64_t serial = 0;
    for (size_t i = 0; *text && i < DATE_DIGITS; i++)
        date = date * 10 + (uint64_t)(text[i] - '0');
    for (size_t i = DATE_DIGITS + 1;
         date && text[DATE_DIGITS] == '.' && text[i] >= '0' && text[i] <= '9' && serial < 1000; i++)
        serial = serial * 10 + (uint64_t)(text[i] - '0');
    return date * 10000 + serial;
}

bool runsc_examine(struct arena *arena, struct gvisor_settings *settings, const char *cache,
                   const char **version, struct error *err)
{
    const bool asks_more =
        settings->min_version && release_number(settings->min_version) > release_number(OLDEST_RELEASE);
    const char *oldest = asks_more ? settings->min_version : OLDEST_RELEASE;
    struct stat file;

    settings->path = find(settings, &file, err);
    *version = settings->path ? ask_version(arena, settings->path, &file, cache, err) : NULL;
    if (!*version)
        return fail(err, "%s (gvisor.path)", arena_strdup(arena, err->message));
    if (release_number(*version) == 0)
        return fail(err, "%s says \"%s\", which is no release of runsc (gvisor.path)", settings->path,
                    *version);
    return release_number(*version) >= release_number(oldest) ||
           fail(err, "runsc %s is older than %s (gvisor.minVersion)", *version, oldest);
}
