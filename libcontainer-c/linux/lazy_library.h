/* Loads a shared library on first use, so that starts which do not need it do not pay for it. The load must
 * happen before pivot_root, or the container's copy of the library would run with the runtime's privilege. To
 * use it, define FUNCTIONS(X) as X(name) for each function, and then write LAZY_LIBRARY(type, "file"). */
#pragma once

#include "base/error.h"

#include <dlfcn.h>

#define LAZY_MEMBER(name) __typeof__(name) *name;
#define LAZY_RESOLVE(name) loaded = loaded && (library->name = dlsym(handle, #name));

#define LAZY_LIBRARY(type, file)                                               \
    struct type {                                                              \
        void *handle;                                                          \
        FUNCTIONS(LAZY_MEMBER)                                                 \
    };                                                                         \
    static bool type##_load(struct type *library, struct error *err)           \
    {                                                                          \
        void *handle = library->handle = dlopen(file, RTLD_LAZY | RTLD_LOCAL); \
        bool loaded = handle != NULL;                                          \
        FUNCTIONS(LAZY_RESOLVE)                                                \
        return loaded || fail(err, "load " file ": %s", dlerror());            \
    }
