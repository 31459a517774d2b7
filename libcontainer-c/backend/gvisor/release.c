/* Which runsc there is, and whether it will do. */
#include "libcontainer-c/backend/gvisor/gvisor.h"

#include "base/path.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Debian 12's 20221219 rejects a flag that GNU ls and stat pass to every stat call, and has no --directfs. */
#define OLDEST_RELEASE "20230807"
#define SENTRY "gvisor_sentry"
#define DIGITS "0123456789"

enum { DATE_DIGITS = 8 };

static const char *find(const struct gvisor_settings *settings, struct stat *file, struct error *err)
{
    static const char *const usual[] = {"/usr/local/bin/runsc", "/usr/bin/runsc", NULL};
    const char *path = settings->path ? settings->path : first_existing(usual);

    if (!path)
        fail(err, "runsc is in neither /usr/local/bin nor /usr/bin: install it, or say where it is");
    else if (stat(path, file) < 0 || !S_ISREG(file->st_mode) || access(path, X_OK) < 0)
        fail(err, "runsc is not at %s, or is no program", path);
    else if (check_only_root_can_change(path, file, err))
        return path;
    return NULL;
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

/* Until the summer of 2026 runsc registered for a memory barrier each time that it was loaded. Since then
 * only its KVM platform does. A release on the wrong side of this date merely starts more slowly. */
bool runsc_waits_for_barrier(const char *version)
{
    return release_number(version) < release_number("20260810");
}

/* Releases since July 2026 start gVisor's kernel, the sentry, and other programs from gvisor-bin beside the
 * real runsc. Those are trusted as much as runsc is, and its version does not say which sentry ran, so that
 * is added. */
static bool examine_sidecars(struct arena *arena, const char *runsc, const char *cache, const char **version,
                             struct error *err)
{
    char real[PATH_MAX];
    struct stat status;
    string_list names;

    if (!realpath(runsc, real))
        return fail_errno(err, "resolve %s", runsc);

    const char *directory = arena_format(arena, "%s/gvisor-bin", path_parent(arena, real));
    if (stat(directory, &status) < 0)
        return errno == ENOENT || fail_errno(err, "examine %s", directory);
    if (!check_owner_and_mode(directory, &status, err) ||
        !directory_list(arena, AT_FDCWD, directory, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names) {
        const char *path = arena_format(arena, "%s/%s", directory, *name);

        if (!check_only_root_can_change(path, &status, err))
            return false;
        if (!text_equal(*name, SENTRY))
            continue;

        const char *hash = program_sha256(arena, path, &status, cache, err);
        if (!hash)
            return false;
        *version = arena_format(arena, "%s, " SENTRY " sha256:%s", *version, hash);
    }
    return true;
}

bool runsc_examine(struct arena *arena, struct gvisor_settings *settings, const char *cache,
                   const char **version, struct error *err)
{
    struct stat file;

    settings->path = find(settings, &file, err);
    *version =
        settings->path ? program_version(arena, settings->path, &file, "runsc version ", cache, err) : NULL;
    if (!*version)
        return fail(err, "%s (gvisor.path)", arena_strdup(arena, err->message));
    if (release_number(*version) == 0)
        return fail(err, "%s says \"%s\", which is no release of runsc (gvisor.path)", settings->path,
                    *version);
    if (release_number(*version) < release_number(OLDEST_RELEASE))
        return fail(err,
                    "runsc %s is older than " OLDEST_RELEASE ", and ordinary programs such as ls fail on it: "
                    "put a current release in /usr/local/bin, or on Debian 12 enable backports and run "
                    "\"apt-get install runsc/bookworm-backports\" (gvisor.path)",
                    *version);
    if (settings->min_version && release_number(*version) < release_number(settings->min_version))
        return fail(err, "runsc %s is older than %s (gvisor.minVersion)", *version, settings->min_version);
    return examine_sidecars(arena, settings->path, cache, version, err) ||
           fail(err, "%s (gvisor.path)", arena_strdup(arena, err->message));
}
