/* Which files are secrets, as people really save them. */
#include "tests/unit/unit.h"

#include "base/parts.h"
#include "spec/masks.h"
#include "spec/secret_text.h"

/* Split, so that no scanner takes this file for a leak. It is made up. */
#define TOKEN \
    "ghp"     \
    "_m4deUpT0kenQ7w9Zr2Lk8Vb3Nc6Hs1Df5Gj"
#define KEY_LINE "bWFkZSB1cCBtYWRlIHVwIG1hZGUgdXAgbWFkZSB1cCBtYWRlIHVwIG1hZGUgdXAg"

static bool is_secret(const char *name, struct bytes content)
{
    struct secret_finding finding = {
        .rule = mask_rule_for(profile_from("{}", "default"), "/project", name, false, OUTSIDE_GIT)};

    return mask_rule_matches(&arena, content, &finding);
}

/* With a byte order mark and CRLF, in UTF-8 or in UTF-16. */
static struct bytes as_windows_saves(const char *text, bool wide)
{
    char *data = arena_alloc(&arena, 4 * strlen(text) + 4, 1);
    char *end = stpcpy(data, wide ? "\xff\xfe" : "\xef\xbb\xbf");

    for (; *text; text++) {
        if (*text == '\n') {
            *end = '\r';
            end += 1 + wide;
        }
        *end = *text;
        end += 1 + wide;
    }
    return (struct bytes){data, (size_t)(end - data)};
}

TEST(a_file_is_judged_by_name_or_by_content_however_it_was_saved)
{
    static const struct {
        const char *name, *text;
        bool secret;
    } files[] = {
        {".env.local", "", true},
        {".env.production.local", "A=1\n", true},
        {".env-prod", "A=1\n", true},
        {".env~", "A=1\n", true},
        {".environment", "PASSWORD=made-up\n", false},
        {"id_ed25519", "", true},
        {"id_ed25519.pub", "ssh-ed25519 AAAA\n", false},
        {".env.example", "PASSWORD=changeme\nDB=postgres://user:password@localhost/db\n", false},
        {".env.local.sample", "KEY=sk-xxxxxxxxxxxxxxxxxxxxxxxx\nID=AKIAIOSFODNN7EXAMPLE\n", false},
        {".env.dist", "KEY=\"-----BEGIN PRIVATE KEY-----\\n...\\n-----END PRIVATE KEY-----\"\n", false},
        {".env.example", "export GITHUB_TOKEN='" TOKEN "'\n", true},
        {".env.example", "KEY=\"-----BEGIN PRIVATE KEY-----\n" KEY_LINE "\n\"\n", true},
        {".npmrc", "", false},
        {".npmrc", "registry=https://registry.test/\nalways-auth=true\nsave-exact = true\n", false},
        {".npmrc", "//registry.test/:_authToken=${NPM_TOKEN}\n//other.test/:_password=\n", false},
        {".npmrc", "//registry.test/:_authToken=made-up\n", true},
        {".npmrc", "_auth = \"bWFkZTp1cA==\"", true},
        {".npmrc", "; //registry.test/:_password=made-up\n", true},
        {".npmrc", "registry=https://user:made-up@registry.test/\n", true},
        {".yarnrc", "\"//registry.test/:_authToken\" \"made-up\"\n", true},
        {".yarnrc.yml", "npmAuthToken: made-up\n", true},
        {".yarnrc.yml", "npmAuthToken: \"${TOKEN}\"\nnodeLinker: pnp\n", false},
        {"prod.env", "export API_KEY=made-up\n", true},
        {"prod.env", "PASSWORD=$made-up\n", true},
        {"prod.env", "export API_KEY=$OTHER_KEY\nTOKEN_TTL=3600\n", false},
        {"credentials.json", "{\"id\":\"a\",\"client_secret\":\"made-up\"}", true},
        {".Renviron", "DB_PASSWORD=made-up\n", true},
        {".Renviron", "R_LIBS_USER=~/R\n", false},
        {"env.local", "A=1\n", true},
        {"master.key", "6d6164652075706d6164652075702e2e", true},
        {"settings.xml", "<server><id>a</id><password>made-up</password></server>\n", true},
        {"settings.xml", "<password>${env.PASSWORD}</password>\n<passphrase></passphrase>\n", false},
        {"auth.json", "{\"password\": \"Your password\"}", false},
        {"cacert.pem", "-----BEGIN CERTIFICATE-----\n" KEY_LINE "\n", false},
        {"site.pem", "-----BEGIN CERTIFICATE-----\n-----BEGIN RSA PRIVATE KEY-----\n", true},
    };

    FOR_EACH_IN_ARRAY (file, files)
        if (is_secret(file->name, part_of_text(file->text)) != file->secret ||
            is_secret(file->name, as_windows_saves(file->text, false)) != file->secret ||
            is_secret(file->name, as_windows_saves(file->text, true)) != file->secret)
            fail_msg("%s is misjudged when it holds: %s", file->name, file->text);
}

TEST(a_git_config_loses_its_credentials_and_nothing_else)
{
    static const struct pair configs[] = {
        {"\turl = https://user:made@up@git.test/a@b.git\r\n", "\turl = https://git.test/a@b.git\r\n"},
        {"[url \"HTTPS://made-up@git.test/\"]\n\tinsteadOf = gh:\n",
         "[url \"HTTPS://git.test/\"]\n\tinsteadOf = gh:\n"},
        {"url = ssh://user:made-up@git.test/a", "url = ssh://git.test/a"},
        {"[http]\n\tExtraHeader = X-Key: \\\r\n made-up\n\tsslVerify = true\n",
         "[http]\n\tsslVerify = true\n"},
        {"\xef\xbb\xbf[http \"https://a/]\"] extraheader=made-up\n[a]\n",
         "\xef\xbb\xbf[http \"https://a/]\"]\n[a]\n"},
        {"[http]\n# extraheader = made-up\nproxy = user:made-up@proxy.test\n", "[http]\n"},
        {"[credential]\nhelper = \"!f() { echo password=made-up; }; f\"\n", "[credential]\n"},
        {"[remote \"a\"]\nurl = https://git.test/a?private_token=made-up\n", "[remote \"a\"]\n"},
        {"[url \"https://git.test/?access_token=made-up\"]\ninsteadOf = a\n",
         "[url \"https://git.test/\"]\ninsteadOf = a\n"},
        {"[core]\rbare = false\r[http]\rextraheader = X-Key: made-up\r", "[core]\n"},
        {"[core]\nfetch = a\r[http] extraheader = made-up\n", "[core]\n"},
        {"[github]\nlogin = " TOKEN "\n", "[github]\n"},
        {"url = ssh://git@git.test/a\nurl = git@git.test:a\nhelper = store\nemptyAuth = true\n", NULL},
        {"[branch \"token\"]\nmerge = refs/heads/token\nfetch = +refs/heads/token:refs/remotes/a/token\n",
         NULL},
        {"url = git@token:a\nsshCommand = ssh -i ~/.ssh/deploy_key\n", NULL},
    };

    FOR_EACH_IN_ARRAY (config, configs)
        assert_string_equal(git_config_without_credentials(&arena, part_of_text(config->key)).data,
                            config->value ? config->value : config->key);
}

TEST(the_key_of_a_rails_environment_is_known_by_its_directory)
{
    const struct profile *profile = profile_from("{}", "default");

    assert_int_equal(mask_rule_for(profile, "/app/config/credentials", "production.key", false, OUTSIDE_GIT),
                     MASK_KNOWN_NAME);
    assert_int_equal(mask_rule_for(profile, "/app/talks", "production.key", false, OUTSIDE_GIT), MASK_IF_KEY);
}

TEST(an_operators_pattern_matches_as_in_a_shell)
{
    const struct profile *profile =
        profile_from("{'p': {'mounts': {'mask': ['*.d[bx]', 'a?c', 'x\\\\y', '[mn]*z']}}}", "p");
    static const char *const masked[] = {"a.db", ".dx", "abc", "xy", "mz", "n-z"};
    static const char *const others[] = {"a.dc", "ac", "c", "x\\y", "z", "az"};

    FOR_EACH_IN_ARRAY (name, masked)
        assert_true(is_masked_name(profile, *name));
    FOR_EACH_IN_ARRAY (name, others)
        assert_false(is_masked_name(profile, *name));
}

SUITE(masks, CASE(a_file_is_judged_by_name_or_by_content_however_it_was_saved),
      CASE(a_git_config_loses_its_credentials_and_nothing_else),
      CASE(the_key_of_a_rails_environment_is_known_by_its_directory),
      CASE(an_operators_pattern_matches_as_in_a_shell));
