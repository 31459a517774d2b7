/* The documents that the runtime and the image helper exchange. */
#include "libcontainer-c/protocol/image.h"

#define LOGIN(key, member) MEMBER(struct registry_login, key, member, &schema_string, OPTIONAL)
const struct schema registry_login_schema = {
    OBJECT_OF(struct registry_login, LOGIN("username", username), LOGIN("password", password),
              LOGIN("identityToken", identity_token), LOGIN("registryToken", registry_token))};

static const struct name job_kinds[] = {
    NAMED(JOB_LOG_IN), NAMED(JOB_FETCH), NAMED(JOB_READ), NAMED(JOB_UNPACK), {0}};

#define JOB(member, schema) MEMBER(struct image_job, #member, member, schema, OPTIONAL)
const struct schema image_job_schema = {OBJECT_OF(
    struct image_job, JOB(kind, ENUM_OF(job_kinds)), JOB(name, &schema_string), JOB(max_bytes, &schema_u64),
    JOB(max_files, &schema_u64), JOB(environment, &schema_strings), JOB(login, &registry_login_schema),
    JOB(plain_http, &schema_bool), JOB(for_tenant, &schema_bool), JOB(deny, &schema_strings),
    JOB(private_ranges, &schema_strings), JOB(ca_file, &schema_string), JOB(proxy, &schema_string),
    JOB(is_directory, &schema_bool), JOB(tree, &schema_string), JOB(first_id, &schema_u32))};

static const struct schema layer_schema = {OBJECT_OF(
    struct described_layer, MEMBER(struct described_layer, "diffId", diff_id, &schema_string, OPTIONAL))};

#define DESCRIBED(member, schema) MEMBER(struct image_description, #member, member, schema, OPTIONAL)
const struct schema image_description_schema = {OBJECT_OF(
    struct image_description, DESCRIBED(digest, &schema_string), DESCRIBED(layers, LIST_OF(&layer_schema)),
    DESCRIBED(env, &schema_strings), DESCRIBED(workdir, &schema_string), DESCRIBED(user, &schema_string))};
