/* Prints the host's facts and the findings, as tables or as JSON. */
#include "cmd/check/report.h"

#include "base/text.h"
#include "cmd/runcage/table.h"

#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

/* Rows are wrapped only on a terminal, so that in a file or a pipe each row is one line. */
static struct table begin_table(struct arena *arena)
{
    struct winsize size = {0};

    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (struct table){.arena = arena, .indent = "  ", .wrap_at = size.ws_col};
}

void report_host(struct arena *arena, host_facts host)
{
    struct table table = begin_table(arena);

    FOR_EACH (fact, host) {
        TABLE_ADD(&table, fact->name,
                  fact->needed   ? "LACKING"
                  : fact->remedy ? "lacking"
                                 : "ok",
                  fact->found);
        if (fact->remedy)
            TABLE_ADD(&table, "", "remedy:", fact->remedy);
    }
    printf("Host\n");
    table_print(&table);
    printf("\n");
}

void report_findings(const struct admission *rules, const struct findings *findings)
{
    struct table table = begin_table(rules->arena);
    const char *group = NULL;

    FOR_EACH_PROPERTY (property) {
        const struct property_name *name = &property_names[property];

        TABLE_ADD(&table, text_equal(name->group, group) ? "" : name->group, name->name,
                  result_names[findings_result(findings, property)], findings_reason(findings, property));
        group = name->group;
    }
    printf("Profile \"%s\", on the %s back end\n", rules->profile->name,
           name_of(backend_names, (int)rules->profile->backend));
    table_print(&table);
    for (enum result result = HELD; result < RESULTS; result++)
        printf("%s%zu %s", result == HELD ? "\n" : ", ", findings_count(findings, result),
               result_names[result]);
    printf("\n");
}

void report_json(const struct admission *rules, host_facts host, const struct findings *findings, bool passed)
{
    struct json_writer *writer = json_begin(rules->arena, JSON_INDENTED);

    json_open_object(writer, NULL);
    json_put_bool(writer, "ok", passed);
    json_put_string(writer, "profile", rules->profile->name);
    json_put_string(writer, "backend", name_of(backend_names, (int)rules->profile->backend));
    json_put_string(writer, "policy", rules->policy.path);
    json_put_string(writer, "policySha256", rules->policy.sha256.hex);

    json_open_array(writer, "host");
    FOR_EACH (fact, host) {
        json_open_object(writer, NULL);
        json_put_string(writer, "name", fact->name);
        json_put_bool(writer, "ok", !fact->remedy);
        json_put_string(writer, "found", fact->found);
        json_put_string(writer, "remedy", fact->remedy);
        json_put_bool(writer, "blocking", fact->needed);
        json_close_object(writer);
    }
    json_close_array(writer);

    json_open_array(writer, "properties");
    FOR_EACH_PROPERTY (property) {
        json_open_object(writer, NULL);
        json_put_string(writer, "group", property_names[property].group);
        json_put_string(writer, "name", property_names[property].name);
        json_put_string(writer, "result", result_names[findings_result(findings, property)]);
        json_put_string(writer, "reason", findings_reason(findings, property));
        json_close_object(writer);
    }
    json_close_array(writer);
    json_close_object(writer);
    printf("%s", json_end(writer).data);
}
