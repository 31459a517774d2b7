/* The small parsers. Each is given every input. */
#include "tests/fuzz/support/service.h"

#include "base/excerpt.h"
#include "base/fd.h"
#include "base/path.h"
#include "base/signals.h"
#include "cmd/api/mcp/message.h"
#include "cmd/gateway/rules.h"
#include "cmd/runcage/flags.h"
#include "libcontainer-c/egress/gateway_config.h"
#include "libcontainer-c/linux/passwd.h"
#include "libcontainer-c/protocol/command.h"
#include "libcontainer-c/protocol/process_spec.h"
#include "libcontainer-c/session/service_settings.h"
#include "libcontainer-c/warden/redactor.h"

#include <fcntl.h>
#include <signal.h>

static void read_numbers(const char *text)
{
    struct bit_set set;
    uint64_t value = 0, again = 0;
    int64_t integer = 0;

    for (enum unit unit = UNIT_COUNT; unit <= UNIT_CPUS; unit++)
        if (quantity_parse(text, unit, &value))
            require(quantity_parse(quantity_format(value, unit).text, unit, &again) && again == value);
    if (number_parse_i64(text, &integer) && *text != '-')
        require(number_parse_u64(text, &value) && value == (uint64_t)integer);
    if (bit_set_parse(text, &set))
        require(!text[strspn(text, "0123456789-, ")]);
    require(signal_from_name(text) >= -1 && signal_from_name(text) < NSIG);
}

static void read_addresses(struct bytes input)
{
    const char *text = input.data;
    struct address address, again;
    struct network_rule rule;
    struct endpoint resolver;
    struct host_name name, same;

    if (address_parse_any_form(text, &address))
        require(address_parse(address_format(&address).text, &again) &&
                memcmp(&address, &again, sizeof again) == 0);
    if (host_name_parse(text, input.length, &name))
        require(host_name_parse(name.text, strlen(name.text), &same) && text_equal(name.text, same.text) &&
                !address_parse_any_form(name.text, &address));
    if (rule_parse(text, &rule, &err))
        require(rule.port > 0 &&
                (rule.kind == RULE_RANGE ? rule_covers_address(&rule, &rule.range.first)
                                         : rule_covers_name(&rule, &rule.name) == (rule.kind == RULE_NAME)));
    if (proxy_parse(text, &rule, &err))
        require(rule.port > 0 && rule.kind != RULE_WILDCARD);
    if (resolver_parse(text, &resolver, &err))
        require(resolver.port > 0);
}

static void read_paths(struct arena *arena, struct bytes input)
{
    const char *clean = path_clean(arena, next_section(arena, &input).data);
    const char *other = path_clean(arena, input.data);

    require(*clean == '/' && !strstr(clean, "//") && !strstr(arena_format(arena, "%s/", clean), "/../"));
    require(text_equal(path_clean(arena, clean), clean) && path_within(clean, path_parent(arena, clean)));
    if (path_matches(clean, other) && !strpbrk(clean, "*?[\\"))
        require(path_within(other, clean));
}

static struct bytes rewrite(struct arena *arena, const struct json *root)
{
    struct json_writer *writer = json_begin(arena, JSON_ONE_LINE);

    json_put_tree(writer, NULL, root);
    return json_end(writer);
}

static void read_json(struct arena *arena, struct bytes input)
{
    const struct json *root = NULL;

    if (!json_parse(arena, "input", input, JSON_LENIENT, &root, &err))
        return;

    const struct bytes written = rewrite(arena, root);
    require(json_parse(arena, "written", written, JSON_STRICT, &root, &err));
    require_same(written, rewrite(arena, root));
}

static void show_output(struct arena *arena, struct bytes input)
{
    const struct json *root = NULL;

    require(is_harmless_text(part_of_text(excerpt_of(arena, input, 32).text)));
    printing_begin();
    json_print_string(stdout, input);

    const struct bytes printed = printing_end(arena);
    require(is_harmless_text(printed));
    if (strlen(input.data) == input.length && text_is_utf8(input.data, input.length))
        require(json_parse(arena, "printed", printed, JSON_STRICT, &root, &err) &&
                text_equal(root->text, input.data));
}

static struct bytes redact(struct arena *arena, part_list pieces, granted_list secrets)
{
    struct stream stream = NO_STREAM;
    struct redactor redactor = {0};

    FOR_EACH (piece, pieces) {
        stream_append(arena, &stream, piece->data, piece->length);
        redactor_filter(arena, &redactor, secrets, &stream, piece->length,
                        piece == &pieces.items[pieces.count - 1]);
    }
    return (struct bytes){stream.buffer, stream.end};
}

/* The sections are some output, and the secrets. */
static void find_secrets(struct arena *arena, struct bytes input)
{
    struct bytes output = next_section(arena, &input);
    granted_list secrets = {0};

    for (struct bytes value; (value = next_section(arena, &input)).length > 0;)
        if (!memchr(value.data, '#', value.length))
            LIST_PUSH(arena, secrets, (struct granted_secret){.value = value, .stand_in = "#"});
    if (secrets.count == 0 || output.length == 0)
        return;

    const struct bytes redacted = redact(arena, (part_list){&output, 1, 0}, secrets);
    require(!holds_secret(secrets, redacted.data, redacted.length));
    require_same(redacted, redact(arena, split_up(arena, output), secrets));
}

static void read_flags(struct arena *arena, const char *line)
{
    struct values {
        bool on;
        const char *name;
        string_list many;
        struct maybe maybe;
    } values = {0};
    static const struct flag flags[] = {FLAG(struct values, "on", "v", NULL, NULL, on),
                                        FLAG(struct values, "name", NULL, "N", NULL, name),
                                        REPEATED_FLAG(struct values, "many", NULL, "M", NULL, many),
                                        MAYBE_SWITCH(struct values, "maybe", NULL, maybe),
                                        {0}};
    string_list words = {0};
    string_list operands;
    bool wants_help = false;

    for (char *rest = arena_strdup(arena, line); rest;)
        LIST_PUSH(arena, words, arena_strdup(arena, strsep(&rest, " ")));
    if (flags_parse(arena, flags, words.count % 2 ? FLAGS_FIRST : FLAGS_ANYWHERE, words, &values, &operands,
                    &wants_help, &err))
        require(operands.count + values.many.count <= words.count);
}

/* Both come from the image or the engine. */
static void read_system_files(struct arena *arena, struct bytes input)
{
    OWNED_FD file = open(scratch_write(arena, "file", input), O_RDONLY);
    OWNED_FD root = open(scratch_path(arena, "."), O_PATH);
    const char *home = passwd_home(arena, root, "/file", 1000);
    struct gateway_config gateway_config = {.resolver_file = file};
    struct host_name name;

    require(!home || (*home && !strpbrk(home, ":\n")));
    gateway_config_find_resolvers(arena, &gateway_config);
    FOR_EACH (domain, gateway_config.settings.search)
        require(host_name_parse(*domain, strlen(*domain), &name));
}

/* What runcage's programs send to each other. */
static void read_messages(struct arena *arena, struct bytes input)
{
    struct gateway_settings gateway;
    struct service_settings service;
    struct process_config process = {0};
    struct rules rules;
    struct process_spec spec;
    struct task task;

    if (gateway_settings_parse(arena, input, &gateway, &err)) {
        require(gateway_settings_parse(arena, gateway_settings_encode(arena, &gateway), &gateway, &err));
        (void)!rules_parse(arena, &gateway, &rules, &err);
    }
    (void)!schema_parse(arena, "the settings", input, &service_settings_schema, &service, &err);
    if (task_unpack(arena, input, &task, &err)) {
        check_task(arena, &task);
        require(task_unpack(arena, task_pack(arena, &task), &task, &err));
    }
    if (process_spec_unpack(arena, input, &spec, &err))
        require(process_spec_unpack(arena, process_spec_pack(arena, &spec), &spec, &err));
    if (command_unpack(arena, input, &process, &err))
        require(command_unpack(arena, command_pack(arena, &process), &process, &err));
}

void fuzz_one(struct arena *arena, struct bytes input)
{
    read_numbers(input.data);
    read_addresses(input);
    read_paths(arena, input);
    read_json(arena, input);
    show_output(arena, input);
    find_secrets(arena, input);
    read_flags(arena, input.data);
    if (strchr(input.data, '\n'))
        read_system_files(arena, input);
    read_messages(arena, input);
}
