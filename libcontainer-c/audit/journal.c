/* Calls sd_journal_send through libsystemd, which is loaded on first use. */
#define SD_JOURNAL_SUPPRESS_LOCATION

#include "libcontainer-c/audit/journal.h"

#include "libcontainer-c/linux/lazy_library.h"

#include <errno.h>
#include <systemd/sd-journal.h>

#define FUNCTIONS(X) X(sd_journal_send)

LAZY_LIBRARY(libsystemd, "libsystemd.so.0")

bool journal_send(struct bytes line, struct error *err)
{
    struct libsystemd lib;

    if (!libsystemd_load(&lib, err))
        return false;
    errno = -lib.sd_journal_send("MESSAGE=%.*s", (int)line.length - 1, line.data, "SYSLOG_IDENTIFIER=runcage",
                                 "PRIORITY=%d", LOG_INFO, NULL);
    return errno == 0 || fail_errno(err, "send a record to the journal");
}
