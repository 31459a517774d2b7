/* Finds the caller's Docker credentials for one registry, in config.json or through a credential helper. */
#include "base/fd.h"
#include "base/log.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "cmd/image/channel.h"
#include "cmd/image/jobs.h"
#include "libcontainer-c/linux/program.h"
#include "spec/image_reference.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <nettle/base64.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define DOCKER_HUB "https://index.docker.io/v1/"

enum { MAX_CONFIG_BYTES = 1 << 20 };

/* Docker is written in Go, which ignores the case of a key and takes the last of several. */
static const struct json *member_of(const struct json *object, const char *key)
{
    const struct json *found = NULL;

    if (object && object->type == JSON_OBJECT)
        JSON_FOR_EACH (member, object)
            if (strcasecmp(member->key, key) == 0)
                found = member;
    return found;
}

static const char *text_of(const struct json *value)
{
    return value && value->type == JSON_STRING && value->text[0] ? value->text : NULL;
}

/* A key may be a URL, and Docker Hub has several names. */
static bool names_registry(const char *key, const char *registry)
{
    static const char *const hub[] = {"docker.io", "index.docker.io", "registry-1.docker.io"};
    OWNED_ARENA arena = {0};
    const char *start = strstr(key, "://") ? strstr(key, "://") + 3 : key;
    const char *host = arena_strndup(&arena, start, strcspn(start, "/"));

    return text_equal(registry, "docker.io") ? strings_contain(STRINGS_OF(hub), host)
                                             : strcasecmp(host, registry) == 0;
}

/* An exact key wins over a URL. */
static const struct json *entry_for(const struct json *object, const char *registry)
{
    const struct json *exact = member_of(object, text_equal(registry, "docker.io") ? DOCKER_HUB : registry);

    if (!exact && object && object->type == JSON_OBJECT)
        JSON_FOR_EACH (member, object)
            if (names_registry(member->key, registry))
                return member;
    return exact;
}

static bool has_login(const struct registry_login *login)
{
    return login->password || login->identity_token || login->registry_token;
}

static bool decode_auth(struct arena *arena, const char *auth, struct registry_login *login,
                        struct error *err)
{
    size_t length = strlen(auth);
    char *text = arena_alloc(arena, length + 1, 1);
    struct base64_decode_ctx decoder;

    base64_decode_init(&decoder);
    if (!base64_decode_update(&decoder, &length, (uint8_t *)text, length, auth) ||
        !base64_decode_final(&decoder) || !strchr(text, ':'))
        return fail(err, "\"auth\" is not USER:PASSWORD in base64");
    login->username = strsep(&text, ":");
    login->password = text;
    return true;
}

/* Returns the helper's exit status, or -1. Unlike runcage's own programs, it needs the caller's environment.
 */
static int run_credential_helper(const char *program, int input, int output)
{
    const pid_t pid = fork();
    int status = 0;

    if (pid == 0) {
        if (program_place_descriptors((const int[]){input, output, STDERR_FILENO}, 3, &(struct error){0}))
            execlp(program, program, "get", NULL);
        _exit(127);
    }
    return pid > 0 && waitpid(pid, &status, 0) == pid && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

/* A helper that fails must not keep anyone from a public image, so that is only a warning. */
static bool ask_credential_helper(struct arena *arena, const char *name, const char *registry,
                                  struct registry_login *login, struct error *err)
{
    const char *program = arena_format(arena, "docker-credential-%s", name);
    char *server = arena_strdup(arena, text_equal(registry, "docker.io") ? DOCKER_HUB : registry);
    OWNED_FD input = file_in_memory("server", (struct bytes){server, strlen(server)}, err);
    OWNED_FD output = memfd_create("login", MFD_CLOEXEC);
    const int status = strchr(name, '/') ? 127 : run_credential_helper(program, input, output);
    const struct json *answer;
    struct bytes text;

    if (input < 0 || lseek(output, 0, SEEK_SET) < 0)
        return fail_errno(err, "run %s", program);
    if (!file_read_fd(arena, output, program, MAX_CONFIG_BYTES, &text, err))
        return false;
    if (status == 0 && json_parse(arena, program, text, JSON_WITH_REPEATS, &answer, err)) {
        login->username = text_of(member_of(answer, "Username"));
        *(text_equal(login->username, "<token>") ? &login->identity_token : &login->password) =
            text_of(member_of(answer, "Secret"));
    } else if (!strstr(text.data, "credentials not found")) {
        log_notice("%s %s, so its credentials are not used", program,
                   status == 127 ? "is not in PATH" : "failed");
    }
    return true;
}

static bool read_entry(struct arena *arena, const struct json *entry, struct registry_login *login,
                       struct error *err)
{
    const char *auth = text_of(member_of(entry, "auth"));

    *login = (struct registry_login){
        text_of(member_of(entry, "username")), text_of(member_of(entry, "password")),
        text_of(member_of(entry, "identitytoken")), text_of(member_of(entry, "registrytoken"))};
    return !auth || decode_auth(arena, auth, login, err);
}

/* The parser's own message could quote a password. */
static bool look_in(struct arena *arena, const char *directory, const char *registry,
                    struct registry_login *login, struct error *err)
{
    const char *path = path_resolve(arena, directory, "config.json");
    const struct json *config;
    struct bytes text;

    if (!file_read(arena, AT_FDCWD, path, MAX_CONFIG_BYTES, &text, err)) {
        if (err->code == EACCES)
            log_notice("%s, so its credentials are not used", err->message);
        return err->code == ENOENT || err->code == ENOTDIR || err->code == EACCES;
    }
    text = json_without_mark(text);
    if (strspn(text.data, " \t\r\n") == text.length)
        return true;
    if (!json_parse(arena, path, text, JSON_WITH_REPEATS, &config, err) || config->type != JSON_OBJECT)
        return fail(err, "%s is not valid JSON, or holds no object", path);

    /* An empty name for one registry turns the general helper off. */
    const struct json *own = entry_for(member_of(config, "credHelpers"), registry);
    const char *helper = text_of(own ? own : member_of(config, "credsStore"));
    if (helper && !ask_credential_helper(arena, helper, registry, login, err))
        return false;
    return has_login(login) ||
           read_entry(arena, entry_for(member_of(config, "auths"), registry), login, err) ||
           fail_within(err, "%s", path);
}

static bool look_in_home(struct arena *arena, const char *home, const char *registry,
                         struct registry_login *login, struct error *err)
{
    return text_is_empty(home) || look_in(arena, path_resolve(arena, home, ".docker"), registry, login, err);
}

static bool become(uid_t uid, struct error *err)
{
    const struct passwd *user = getpwuid(uid);

    if (!user)
        return fail(err, "SUDO_UID is %u, and there is no such user", uid);
    return (setenv("HOME", user->pw_dir, 1) == 0 && initgroups(user->pw_name, user->pw_gid) == 0 &&
            setgid(user->pw_gid) == 0 && setuid(uid) == 0) ||
           fail_errno(err, "become user %u", uid);
}

/* Under sudo, root's own login comes first. The user's file can name a program, so it is read as that user.
 */
static bool find_login(struct arena *arena, const char *registry, struct registry_login *login,
                       struct error *err)
{
    const char *chosen = getenv("DOCKER_CONFIG"), *sudo = getenv("SUDO_UID");
    uint64_t uid = 0;

    if (geteuid() == 0 && sudo && number_parse_u64(sudo, &uid) && uid > 0 && uid < UINT32_MAX) {
        const struct passwd *root = text_is_empty(chosen) ? getpwuid(0) : NULL;

        if (root && !look_in_home(arena, root->pw_dir, registry, login, err))
            return false;
        if (has_login(login))
            return true;
        if (!become((uid_t)uid, err))
            return false;
    }
    return text_is_empty(chosen) ? look_in_home(arena, getenv("HOME"), registry, login, err)
                                 : look_in(arena, chosen, registry, login, err);
}

bool job_log_in(struct arena *arena, const struct image_job *job, struct error *err)
{
    struct image_reference reference;
    struct registry_login login = {0};

    return image_reference_parse(arena, job->name, &reference, err) &&
           find_login(arena, reference.registry, &login, err) &&
           channel_finish(schema_format(arena, &registry_login_schema, &login), NULL, err);
}
