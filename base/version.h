/* The release of runcage, and the version of the OCI runtime specification that it implements. */
#pragma once

#define RUNCAGE_VERSION "0.1.0"
#define OCI_VERSION "1.3.0"

/* In a clone the Makefile defines this; in a tarball `git archive` has filled it in. */
#ifndef RUNCAGE_COMMIT
#define RUNCAGE_COMMIT "$Format:%H$"
#endif
