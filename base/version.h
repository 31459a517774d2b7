/* The release of runcage, and of the OCI runtime specification that it speaks. */
#pragma once

#define RUNCAGE_VERSION "0.1.0"
#define OCI_VERSION "1.3.0"
