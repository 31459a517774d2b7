/* What `once` shares with `sandbox diff` and `sandbox apply`. */
#pragma once

/* Prints a line about a project's changes on stderr, with nothing in it that a terminal would act on. */
void tell(const char *line);
