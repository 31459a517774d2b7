/* Copies the public part of the host's /etc. That every user may read a file does not make it public:
 * pip.conf and Maven's settings.xml hold tokens, and machine-id and fstab identify the host. So a file is
 * copied only if it matches a pattern here, or is still exactly what its package installed. */
#include "libcontainer-c/admission/host_base/snapshot.h"

#include "base/digest.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/text.h"
#include "libcontainer-c/linux/rootfs.h"
#include "spec/secret_text.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <nettle/base16.h>
#include <nettle/md5.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PACKAGE_DATABASE "/var/lib/dpkg/status"

enum { MAX_FILE_BYTES = 16 << 20, MAX_DATABASE_BYTES = 256 << 20, MAX_DEPTH = 16 };

/* Files that are generated on each host or adapted to it, and so differ from their package's, but that are
 * not meant to hold credentials. */
static const char *const public_patterns[] = {
    /* the system and its loader */
    "/etc/{os-release,lsb-release,debian_version,*-release,alternatives,ld.so.cache,ld.so.conf,ld.so.conf.d}",
    "/etc/{shells,login.defs,pam.d,terminfo,inputrc,manpath.config,man_db.conf}",
    /* names, zones and languages */
    "/etc/{services,protocols,rpc,networks,ethertypes,netconfig,gai.conf,host.conf}",
    "/etc/{mime.types,mailcap,magic,magic.mime,localtime,timezone,locale.alias,locale.conf,papersize}",
    /* trust roots */
    "/etc/ssl/{certs,cert.pem,openssl.cnf}",
    "/etc/pki/{ca-trust,java,tls/certs,tls/cert.pem,tls/openssl.cnf}",
    "/etc/{ca-certificates/extracted,crypto-policies,gnutls}",
    /* languages and their tools */
    "/etc/{java,java-*,python3,python3.*,perl,R,mono,erlang,fpc*.cfg,gnucobol,octave*,julia}",
    "/etc/{maven/m2.conf,maven/logging,php/*/cli,php/*/mods-available}",
    /* documents and pictures */
    "/etc/{fonts,matplotlibrc,texmf,groff,xml,sgml,ghostscript,ImageMagick-*,libreoffice,libpaper.d}",
};

static bool others_may_enter(struct arena *arena, const char *directory)
{
    struct stat status;

    return text_equal(directory, "/") || (stat(directory, &status) == 0 && (status.st_mode & S_IXOTH) &&
                                          others_may_enter(arena, path_parent(arena, directory)));
}

/* Leaves `content->data` NULL unless it is a regular file that every user may read. */
static bool read_if_readable(const struct snapshot *snapshot, const char *path, struct bytes *content,
                             mode_t *mode, struct error *err)
{
    OWNED_FD file = open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    *content = (struct bytes){0};
    if (file < 0 || fstat(file, &status) < 0)
        return !errno_is_trouble(errno) || fail_errno(err, "open %s", path);
    *mode = status.st_mode & 0755;
    return !S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH) || status.st_size > MAX_FILE_BYTES ||
           guarded_files_describe(snapshot->guarded, &status) ||
           file_read_fd(snapshot->arena, file, path, MAX_FILE_BYTES, content, err);
}

/* An administrator may have added a password even to a public file, so lines that look like one are dropped.
 * Certificate bundles are exempt, because some of their base64 may look like a token, and so are binary
 * files. */
static struct bytes without_secret_lines(struct arena *arena, struct bytes content)
{
    if (strstr(content.data, "-----BEGIN CERTIFICATE") || strlen(content.data) < content.length)
        return content;

    struct bytes kept = {arena_alloc(arena, content.length + 1, 1), 0};
    for (char *start = content.data; *start;) {
        const size_t length = strcspn(start, "\n");
        const struct bytes line = {start, length + (start[length] == '\n')};

        if (!holds_secret_setting(line)) {
            memcpy(kept.data + kept.length, line.data, line.length);
            kept.length += line.length;
        }
        start += line.length;
    }
    return kept;
}

/* Symlinks are not watched. One can change only by being replaced, which changes its directory, and each
 * watched path costs every start a system call. /etc has hundreds of links. */
static bool copy_tree(struct snapshot *snapshot, const char *source, const char *path, unsigned depth,
                      struct error *err)
{
    struct stat status;
    string_list names;

    if (lstat(source, &status) == 0 && S_ISLNK(status.st_mode)) {
        char target[PATH_MAX] = "";

        if (readlink(source, target, sizeof target - 1) < 0)
            return fail_errno(err, "read the link %s", source);
        return snapshot_put_link(snapshot, path, target, err);
    }
    if (!snapshot_watch(snapshot, source, &status, err))
        return false;
    if (S_ISREG(status.st_mode)) {
        struct bytes content;
        mode_t mode = 0;
        return read_if_readable(snapshot, source, &content, &mode, err) &&
               (!content.data || holds_private_key(content) ||
                snapshot_put_file(snapshot, path, without_secret_lines(snapshot->arena, content), mode, err));
    }
    if (!S_ISDIR(status.st_mode) || (status.st_mode & (S_IROTH | S_IXOTH)) != (S_IROTH | S_IXOTH) ||
        guarded_files_describe(snapshot->guarded, &status) || depth > MAX_DEPTH)
        return true;

    OWNED_FD made = rootfs_make(snapshot->root, path, NODE_DIRECTORY, err);
    if (made < 0 || !directory_list(snapshot->arena, AT_FDCWD, source, LIST_ALL, &names, err))
        return false;
    FOR_EACH (name, names)
        if (!copy_tree(snapshot, path_resolve(snapshot->arena, source, *name),
                       path_resolve(snapshot->arena, path, *name), depth + 1, err))
            return false;
    return true;
}

/* A link into /usr or /etc stays a link, because it will still work in the sandbox, and programs read the
 * time zone's name from the link /etc/localtime. A link that leads elsewhere, as /etc/ssl/certs does on some
 * systems, is replaced by a copy of its target. */
static bool copy_listed(struct snapshot *snapshot, const char *path, struct error *err)
{
    struct arena *arena = snapshot->arena;
    char *real = arena_alloc(arena, PATH_MAX, 1);

    if (!realpath(path, real))
        return !errno_is_trouble(errno) || fail_errno(err, "resolve %s", path);

    const char *source = path_within(real, "/usr") || path_within(real, "/etc") ? path : real;
    return !others_may_enter(arena, path_parent(arena, source)) || copy_tree(snapshot, source, path, 0, err);
}

static bool copy_matches(struct snapshot *snapshot, const char *pattern, struct error *err)
{
    CLEANUP(globfree) glob_t matches = {0};

    if (glob(pattern, GLOB_BRACE, NULL, &matches) == GLOB_NOSPACE)
        return fail(err, "list %s: out of memory", pattern);
    for (size_t i = 0; i < matches.gl_pathc; i++)
        if (!copy_listed(snapshot, arena_strdup(snapshot->arena, matches.gl_pathv[i]), err))
            return false;
    return true;
}

/* MD5 is the hash that dpkg records. It is strong enough here, since it only has to show that the
 * administrator has not edited the file. */
static bool has_md5(struct bytes content, const char *expected)
{
    struct md5_ctx context;
    uint8_t sum[MD5_DIGEST_SIZE];
    char hex[BASE16_ENCODE_LENGTH(MD5_DIGEST_SIZE) + 1] = "";

    md5_init(&context);
    md5_update(&context, content.length, (const uint8_t *)content.data);
    hash_finish(&nettle_md5, &context, sum);
    base16_encode_update(hex, sizeof sum, sum);
    return text_equal(hex, expected);
}

/* `entry` is "PATH MD5", perhaps with flags after it. */
static bool copy_if_as_packaged(const struct snapshot *snapshot, char *entry, struct error *err)
{
    const char *path = strsep(&entry, " ");
    const char *md5 = strsep(&entry, " ");
    struct bytes content;
    mode_t mode = 0;

    if (!md5 || !others_may_enter(snapshot->arena, path_parent(snapshot->arena, path)))
        return true;
    return read_if_readable(snapshot, path, &content, &mode, err) &&
           (!content.data || !has_md5(content, md5) || snapshot_put_file(snapshot, path, content, mode, err));
}

/* Copies dpkg's conffiles that are unchanged. They are not watched: if one is edited later, the copy still
 * holds only what the package installed, which is safe. */
static bool copy_packaged(struct snapshot *snapshot, struct error *err)
{
    struct stat status;
    struct bytes database;
    bool in_conffiles = false;

    if (!snapshot_watch(snapshot, PACKAGE_DATABASE, &status, err))
        return false;
    if (status.st_mode == 0)
        return true;
    if (!file_read(snapshot->arena, AT_FDCWD, PACKAGE_DATABASE, MAX_DATABASE_BYTES, &database, err))
        return false;
    for (char *line; (line = strsep(&database.data, "\n"));) {
        if (line[0] != ' ')
            in_conffiles = text_equal(line, "Conffiles:");
        else if (in_conffiles && text_starts_with(line, " /etc/") &&
                 !copy_if_as_packaged(snapshot, line + 1, err))
            return false;
    }
    return true;
}

bool snapshot_add_public_etc(struct snapshot *snapshot, struct error *err)
{
    /* These directories are watched, so that a new file that matches a pattern leads to a new copy. */
    static const char *const parents[] = {"/etc", "/etc/ssl", "/etc/pki", "/etc/pki/tls"};
    struct stat status;

    FOR_EACH_IN_ARRAY (parent, parents)
        if (!snapshot_watch(snapshot, *parent, &status, err))
            return false;

    /* Packaged files come first and are not overwritten, so that they stay whole even if a line looks like a
     * password. */
    if (!copy_packaged(snapshot, err))
        return false;
    FOR_EACH_IN_ARRAY (pattern, public_patterns)
        if (!copy_matches(snapshot, *pattern, err))
            return false;
    return true;
}
