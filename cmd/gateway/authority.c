/* Makes and uses a sandbox's certificate authority, with OpenSSL. */
#include "cmd/gateway/authority.h"

#include "base/text.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>

/* Nothing renews the authority, so it must outlast any pod. The long life is harmless, because only its own
 * sandbox ever trusts it. */
enum { AUTHORITY_DAYS = 3650, LEAF_DAYS = 30 };

struct extension {
    int id;
    const char *value;
};

struct certificate_request {
    const char *common_name;
    EVP_PKEY *key;
    int days;
    struct extension extensions[6]; /* the list ends at the first entry without a value */
};

bool fail_openssl(struct error *err, const char *what)
{
    const char *reason = ERR_reason_error_string(ERR_get_error());

    ERR_clear_error();
    return fail(err, "%s: %s", what, reason ? reason : "no reason given");
}

EVP_PKEY *key_generate(void)
{
    return EVP_EC_gen("P-256");
}

static bool describe(X509 *certificate, const struct certificate_request *request)
{
    uint64_t serial = 0;

    return RAND_bytes((unsigned char *)&serial, sizeof serial) == 1 &&
           ASN1_INTEGER_set_uint64(X509_get_serialNumber(certificate), serial | 1) &&
           X509_set_version(certificate, X509_VERSION_3) && X509_set_pubkey(certificate, request->key) &&
           X509_time_adj_ex(X509_getm_notBefore(certificate), -1, 0, NULL) &&
           X509_time_adj_ex(X509_getm_notAfter(certificate), request->days, 0, NULL) &&
           X509_NAME_add_entry_by_NID(X509_get_subject_name(certificate), NID_commonName, MBSTRING_ASC,
                                      (const unsigned char *)request->common_name, -1, -1, 0);
}

static bool extend(X509 *certificate, X509 *issuer, const struct certificate_request *request)
{
    X509V3_CTX context = {0};
    bool added = true;

    X509V3_set_ctx(&context, issuer, certificate, NULL, NULL, 0);
    FOR_EACH_IN_ARRAY (wanted, request->extensions) {
        if (!wanted->value || !added)
            break;

        X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &context, wanted->id, wanted->value);
        added = extension && X509_add_ext(certificate, extension, -1);
        X509_EXTENSION_free(extension);
    }
    return added;
}

/* If the authority has no certificate yet, the result is self-signed. */
static X509 *sign(const struct authority *authority, const struct certificate_request *request)
{
    X509 *certificate = X509_new();
    X509 *issuer = authority->certificate ? authority->certificate : certificate;

    if (certificate && describe(certificate, request) &&
        X509_set_issuer_name(certificate, X509_get_subject_name(issuer)) &&
        extend(certificate, issuer, request) && X509_sign(certificate, authority->key, EVP_sha256()))
        return certificate;
    X509_free(certificate);
    return NULL;
}

/* Strict verifiers, such as Python's since 3.13, insist on the key usage and on both key identifiers. */
bool authority_print_new(FILE *to, struct error *err)
{
    struct authority authority = {.key = key_generate()};
    const struct certificate_request request = {"runcage sandbox authority",
                                                authority.key,
                                                AUTHORITY_DAYS,
                                                {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                                                 {NID_key_usage, "critical,keyCertSign,cRLSign"},
                                                 {NID_subject_key_identifier, "hash"}}};

    authority.certificate = authority.key ? sign(&authority, &request) : NULL;

    const bool printed = authority.certificate &&
                         PEM_write_PrivateKey(to, authority.key, NULL, NULL, 0, NULL, NULL) &&
                         PEM_write_X509(to, authority.certificate) && fflush(to) == 0;
    X509_free(authority.certificate);
    EVP_PKEY_free(authority.key);
    return printed || fail_openssl(err, "make a certificate authority");
}

bool authority_parse(const char *pem, struct authority *authority, struct error *err)
{
    BIO *text = BIO_new_mem_buf(pem, -1);

    authority->key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, NULL) : NULL;
    authority->certificate = authority->key ? PEM_read_bio_X509(text, NULL, NULL, NULL) : NULL;
    BIO_free(text);
    return authority->certificate || fail_openssl(err, "read the certificate authority");
}

X509 *authority_certify(const struct authority *authority, EVP_PKEY *key, const struct host_name *host)
{
    char name[sizeof "DNS:" + sizeof host->text];
    const struct certificate_request request = {"runcage gateway",
                                                key,
                                                LEAF_DAYS,
                                                {{NID_basic_constraints, "critical,CA:FALSE"},
                                                 {NID_key_usage, "critical,digitalSignature"},
                                                 {NID_ext_key_usage, "serverAuth"},
                                                 {NID_subject_key_identifier, "hash"},
                                                 {NID_authority_key_identifier, "keyid:always"},
                                                 {NID_subject_alt_name, name}}};

    /* A valid host name has no comma, so it cannot smuggle a second name into the extension's list. */
    text_format(name, sizeof name, "DNS:%s", host->text);
    return sign(authority, &request);
}
