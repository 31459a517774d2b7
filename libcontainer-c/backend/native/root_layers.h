#pragma once

#include "libcontainer-c/backend/native/setup.h"
