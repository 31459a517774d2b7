/* Builds a gateway's configuration from the profile: its credentials, trust roots and certificate
 * authority. */
#include "libcontainer-c/egress/gateway_config.h"

#include "base/text.h"
#include "libcontainer-c/linux/own_binary.h"
#include "libcontainer-c/linux/program.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define CERTIFICATE_MARK "-----BEGIN CERTIFICATE-----"

enum { MAX_ROOTS_BYTES = 4 << 20, AUTHORITY_PATIENCE_MS = 10000 };

const char *trust_roots_read(struct arena *arena, const struct network_settings *network, struct error *err)
{
    static const char *const usual[] = {"/etc/ssl/certs/ca-certificates.crt",
                                        "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
                                        "/etc/ssl/cert.pem"};
    struct bytes hosts = {0};
    struct bytes extra = {0};

    FOR_EACH_IN_ARRAY (path, usual)
        if (!hosts.data && !file_read(arena, AT_FDCWD, *path, MAX_ROOTS_BYTES, &hosts, err) &&
            err->code != ENOENT)
            return NULL;
    if (network->ca_file) {
        if (!file_read(arena, AT_FDCWD, network->ca_file, MAX_ROOTS_BYTES, &extra, err))
            fail_within(err, "network.caFile");
        else if (strstr(extra.data, "PRIVATE KEY-----"))
            fail(err, "network.caFile: %s holds a private key, and the sandbox would see it",
                 network->ca_file);
        else if (!strstr(extra.data, CERTIFICATE_MARK))
            fail(err, "network.caFile: %s holds no certificate in PEM", network->ca_file);
        else
            return arena_format(arena, "%s\n%s\n", hosts.data ? hosts.data : "", extra.data);
        return NULL;
    }
    if (!hosts.data)
        fail(err, "the host has no trust roots to verify a server by (install ca-certificates, or set "
                  "network.caFile)");
    return hosts.data;
}

static bool add_credential(struct arena *arena, const struct secret *secret, struct bytes key,
                           struct gateway_settings *settings, struct error *err)
{
    const char *place = strstr(secret->format, "{}");

    if (!fits_in_header(key.data, key.length))
        return fail(err, "secrets.%s: %s holds more than one line of printable ASCII, which no header can",
                    secret->name, secret->file);
    LIST_PUSH(
        arena, settings->credentials,
        (struct credential){secret->name, secret->hosts, secret->header,
                            arena_format(arena, "%.*s%.*s%s", (int)(place - secret->format), secret->format,
                                         (int)key.length, key.data, place + strlen("{}"))});
    return true;
}

static bool make_authority(struct arena *arena, struct gateway_config *gateway_config, struct error *err)
{
    const char *const args[] = {gateway_config->program, GATEWAY_MAKE_AUTHORITY, NULL};
    struct bytes said;

    if (!program_ask(arena, args, AUTHORITY_PATIENCE_MS, &said, err))
        return fail_within(err, "make the execution's certificate authority");
    gateway_config->settings.authority = said.data;
    return (*gateway_config_certificate(gateway_config) &&
            !strstr(gateway_config_certificate(gateway_config), "PRIVATE KEY")) ||
           fail(err, "%s did not write a key and then a certificate", gateway_config->program);
}

bool gateway_config_build(struct arena *arena, const struct profile *profile,
                          struct gateway_config *gateway_config, struct error *err)
{
    struct gateway_settings *settings = &gateway_config->settings;

    settings->network = profile->network;
    gateway_config->program = own_helper_path(arena, GATEWAY_PROGRAM, err);
    if (!gateway_config->program || !uplink_check(&profile->network, err))
        return false;
    FOR_EACH (secret, profile->secrets)
        FOR_EACH (key, gateway_config->secrets)
            if (secret->as == SECRET_AS_HEADER && profile->network.allow.count > 0 &&
                text_equal(key->name, secret->name) &&
                !add_credential(arena, secret, key->value, settings, err))
                return false;
    if (settings->credentials.count == 0)
        return true;
    settings->trust_roots = trust_roots_read(arena, &profile->network, err);
    return settings->trust_roots && make_authority(arena, gateway_config, err);
}

const char *gateway_config_certificate(const struct gateway_config *gateway_config)
{
    const char *found = gateway_config->settings.authority
                            ? strstr(gateway_config->settings.authority, CERTIFICATE_MARK)
                            : NULL;

    return found ? found : "";
}
