/* What `check` prints on stdout. */
#pragma once

#include "cmd/check/findings.h"
#include "cmd/check/host.h"

void report_host(struct arena *arena, host_facts host);
void report_findings(const struct admission *rules, const struct findings *findings);
void report_json(const struct admission *rules, host_facts host, const struct findings *findings,
                 bool passed);
