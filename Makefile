# `make` builds, and needs no privilege. The targets that test, lint or pack install the packages that they lack.

BUILD ?= build
CFLAGS ?= -O2 -g
LIBRARIES := yajl libseccomp libcap libmnl nettle

WARNINGS := -Wall -Wextra -Werror -Wconversion -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes \
	-Wold-style-definition -Wundef -Wvla -Wwrite-strings -Wimplicit-fallthrough
HARDENING := -fPIE -fstack-protector-strong -fstack-clash-protection -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -I.
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all
COMPILE = $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(CFLAGS) -pie -Wl,-z,relro,-z,now,--as-needed $(LDFLAGS)
PKG_CONFIG ?= pkg-config
LIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES))

# Loading these costs the runtime a tenth of a start. SHARED_LIBRARIES=1 has it load them all the same,
# so that their updates need no rebuild. It also loads each that the system ships no archive of, as Fedora none of yajl.
MISSING_ARCHIVES := $(strip $(foreach name,yajl_s seccomp cap nettle,\
	$(shell $(CC) $(LDFLAGS) -shared -nostdlib -l:lib$(name).a -o /dev/null 2>/dev/null || echo $(name))))
ARCHIVES = $(foreach name,yajl_s seccomp cap nettle,$(if $(filter $(name),$(MISSING_ARCHIVES)),-l$(name:_s=),-l:lib$(name).a))
RUNTIME_LIBS = $(if $(SHARED_LIBRARIES),$(LIBS),-Xlinker --gc-sections $(ARCHIVES))

sources_in = $(sort $(shell find $(1) -name '*.c'))
PURE_SOURCES := $(call sources_in,base spec)
LIBRARY_SOURCES := $(PURE_SOURCES) $(call sources_in,hooks libcontainer-c)
objects_of = $(patsubst %.c,$(BUILD)/objects/%.o,$(1))

# Each folder of cmd/ with a program.mk is a program that the runtime starts, and no user does.
include $(wildcard cmd/*/program.mk)
HELPERS := $(patsubst cmd/%/main.c,$(BUILD)/libexec/runcage/runcage-%,$(filter-out cmd/runcage/%,$(wildcard cmd/*/main.c)))
# The agent is static. Where an archive is missing, the rest of runcage is built all the same.
BUILT_HELPERS := $(if $(MISSING_ARCHIVES),$(filter-out %-agent,$(HELPERS)),$(HELPERS))

# These are built with the sanitizers for the unit tests. What they call comes from the library as it is.
UNIT_SUBJECTS += $(addprefix libcontainer-c/,sandbox/process.c sandbox/status.c sandbox/wait.c warden/ending_rules.c)
UNIT_SOURCES := $(call sources_in,tests/unit) $(UNIT_SUBJECTS)
TOOLS := $(patsubst tests/tools/%.c,$(BUILD)/tools/%,$(wildcard tests/tools/*.c))
PROFILES := default agent agent-gvisor gvisor microvm trusted
PROFILE_LINKS := $(PROFILES:%=$(BUILD)/runcage-%)

C_FILES = $(shell find base spec hooks libcontainer-c cmd tests -name '*.[ch]')
SHELL_FILES = .ci/run $(shell find contrib tests -name '*.sh' -o -name '*.bash' -o -name '*.bats')

.PHONY: all demo test test-slow test-all test-programs lint format bench clean build-packages
.DELETE_ON_ERROR:
.DEFAULT_GOAL := all

all: $(BUILD)/runcage $(PROFILE_LINKS) $(BUILT_HELPERS)
	$(if $(MISSING_ARCHIVES),@echo "Built without lasting sandboxes and the gVisor and microVM back ends: their static agent needs $(MISSING_ARCHIVES:%=lib%.a)." >&2)

include contrib/packaging/packaging.mk
include tests/instrumented.mk

build-packages:
	@contrib/packages.sh check build

$(BUILD)/objects/%.o: %.c Makefile | build-packages
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c $< -o $@

$(BUILD)/sanitized/%.o: %.c Makefile | build-packages
	@mkdir -p $(@D)
	@$(COMPILE) $(SANITIZERS) -c $< -o $@

$(BUILD)/linkage: always
	@mkdir -p $(@D)
	@echo "$(SHARED_LIBRARIES)" | cmp -s - $@ || echo "$(SHARED_LIBRARIES)" >$@

$(BUILD)/library.a: $(call objects_of,$(LIBRARY_SOURCES))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/runcage: $(call objects_of,$(call sources_in,cmd/runcage)) $(BUILD)/library.a $(BUILD)/linkage
	@echo "LINK $@"
	@$(LINK) $(filter %.o %.a,$^) $(RUNTIME_LIBS) -o $@

.SECONDARY:
.SECONDEXPANSION:
$(BUILD)/libexec/runcage/runcage-%: $$(call objects_of,$$(call sources_in,cmd/$$*)) $(BUILD)/library.a
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(LIBRARIES_$*) $(LIBS) -o $@

$(PROFILE_LINKS): | $(BUILD)/runcage
	@ln -sf runcage $@

$(BUILD)/unit: $(call objects_of,$(PURE_SOURCES) $(UNIT_SOURCES)) $(BUILD)/library.a
	@$(LINK) $^ $(UNIT_LIBRARIES) $(LIBS) -lcmocka -o $@

$(BUILD)/unit-sanitized: $(patsubst %.c,$(BUILD)/sanitized/%.o,$(PURE_SOURCES) $(UNIT_SOURCES)) $(BUILD)/library.a
	@$(LINK) $(SANITIZERS) $^ $(UNIT_LIBRARIES) $(LIBS) -lcmocka -o $@

# Static, so that they run in any rootfs.
$(BUILD)/tools/%: tests/tools/%.c Makefile
	@mkdir -p $(@D)
	@$(CC) $(LANGUAGE) -Wall -Wextra -Werror -O1 -static -pthread $< -o $@

test-programs: all $(BUILD)/unit $(BUILD)/unit-sanitized $(TOOLS)

PARALLEL = $(MAKE) --no-print-directory -s -j$(shell nproc)

demo:
	@contrib/packages.sh install build demo
	@$(PARALLEL) all
	@contrib/demo.sh $(BUILD)/runcage

test:
	@contrib/packages.sh install build test
	@$(PARALLEL) test-programs
	@tests/run.sh behaviour + unit servers + storage

test-slow:
	@contrib/packages.sh install build test
	@contrib/packages.sh install deb slow microvm instrumented
	@$(PARALLEL) test-programs
	@tests/run.sh $(or $(ONLY),engines gvisor e2b fuzz sanitized crash upgrade debian + guest cgroup2 cgroup2-gvisor cgroup2-e2b compat ordinary images mcp packaging microvm)

test-all: test
	@$(MAKE) --no-print-directory lint ANALYZER_DEPTH=
	@$(MAKE) --no-print-directory test-slow
	@$(MAKE) --no-print-directory test-slow ONLY="e2b-load crash-full images-full microvm-shared + cgroup2-rest"

bench:
	@contrib/packages.sh install build test bench
	@$(PARALLEL) all $(TOOLS)
	@for benchmark in $(or $(ONLY:%=tests/bench/%.sh),$(wildcard tests/bench/*.sh)); do $$benchmark || exit; done

# A few functions with many paths take most of the analyzer's time. `make test-all` lets it go to its usual depth.
ANALYZER_DEPTH = -Xclang -analyzer-config -Xclang max-nodes=25000

lint:
	@contrib/packages.sh install build test lint
	@echo "clang-format"; clang-format --dry-run --Werror $(C_FILES)
	@echo "shellcheck"; shellcheck -x $(SHELL_FILES)
	@echo "layers"; $(PARALLEL) all && tests/layers.sh $(BUILD)/objects
	@echo "clang-tidy"; printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P $(shell nproc) -n 8 sh -c 'clang-tidy --quiet "$$@" -- $(LANGUAGE) $(ANALYZER_DEPTH) 2>/dev/null' clang-tidy

format:
	clang-format -i $(C_FILES)

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/objects $(BUILD)/sanitized -name '*.d' 2>/dev/null)
