/* Copies inputs and secret files into a sandbox. */
#pragma once

#include "spec/plan.h"

/* Opens the host file that a supplied file is copied from, or returns -1. */
int supplies_open_source(const struct supplied_file *file, struct error *err);

/* Writes the files into a supplied mount, before the workload starts. */
MUST_CHECK bool supplies_write(int writable_mount, struct supplied_files files, struct error *err);
