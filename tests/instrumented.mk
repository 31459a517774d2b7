# Builds that watch themselves: see docs/testing.md. Each is this Makefile run again, with another BUILD.

CLANG ?= clang
FUZZ_SECONDS ?= 60

# Two suites may ask for the same build at once.
instrumented = contrib/packages.sh install build instrumented && mkdir -p $(BUILD)/$(1) && flock $(BUILD)/$(1) \
	$(PARALLEL) BUILD=$(BUILD)/$(1) CC=$(CLANG) CPPFLAGS=-U_FORTIFY_SOURCE WARNINGS=-w
WITH_ASAN = $(call instrumented,asan) CFLAGS="-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link" LDFLAGS=-no-pie
WITH_COUNTERS = $(call instrumented,coverage) CFLAGS="-O0 -fcoverage-mapping -fprofile-update=atomic \
	-fprofile-instr-generate=$(abspath $(BUILD))/coverage/counts/%m%c.profraw -mllvm -runtime-counter-relocation -Qunused-arguments"

.PHONY: fuzz fuzz-programs fuzzers sanitized-programs coverage coverage-programs watched-programs

fuzz: fuzz-programs
	@tests/fuzz/run.sh $(FUZZ_SECONDS) $(ONLY)

fuzz-programs:
	@$(WITH_ASAN) fuzzers

sanitized-programs: all $(TOOLS)
	@$(WITH_ASAN) WATCHER=asan watched-programs $(BUILD)/asan/canary

coverage: coverage-programs
	@tests/coverage.sh

coverage-programs:
	@contrib/packages.sh install build test
	@$(PARALLEL) all $(TOOLS)
	@$(WITH_COUNTERS) WATCHER=counters watched-programs $(BUILD)/coverage/unit

# A target takes what it needs from these archives, so it can stand in for a file by defining its functions.
# A program's files are among them if a target includes one of its headers.
FUZZED_PROGRAMS := $(sort $(shell grep -rhoP --include='*.[ch]' 'include "cmd/\K\w+' tests/fuzz))
FUZZ_SUBJECTS := $(filter-out %/main.c,$(call sources_in,$(FUZZED_PROGRAMS:%=cmd/%)))
FUZZ_LIBRARIES = $(foreach program,$(FUZZED_PROGRAMS),$(LIBRARIES_$(program)))

fuzzers: $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz-%,$(wildcard tests/fuzz/*.c))

$(BUILD)/subjects.a: $(call objects_of,$(call sources_in,tests/fuzz/support) $(FUZZ_SUBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/fuzz-%: $(BUILD)/objects/tests/fuzz/%.o $(BUILD)/subjects.a $(BUILD)/library.a
	@$(LINK) -fsanitize=fuzzer $^ $(FUZZ_LIBRARIES) $(LIBS) -o $@

# A static program runs inside a sandbox, out of any watcher's reach. So the plain build's stands in for it.
ifdef WATCHER
STATIC_NAMES := $(patsubst cmd/%/program.mk,%,$(shell grep -l -e -static cmd/*/program.mk))
STATIC_HELPERS := $(STATIC_NAMES:%=$(BUILD)/libexec/runcage/runcage-%)

watched-programs: all
	@ln -sfn ../tools $(BUILD)/tools

$(STATIC_HELPERS): $(BUILD)/%: $(dir $(BUILD))%
	@install -D $< $@
endif

# Their lines count all the same, as not reached.
ifeq ($(WATCHER),counters)
watched-programs: $(call objects_of,$(call sources_in,$(STATIC_NAMES:%=cmd/%)))
endif

ifeq ($(WATCHER),asan)
REPORTING := $(BUILD)/runcage $(BUILD)/canary $(filter-out $(STATIC_HELPERS),$(HELPERS))
$(REPORTING): $(call objects_of,tests/instrumented/reports.c)
$(REPORTING): LINK += -Wl,--wrap=__asan_handle_no_return
LIMITED := $(addprefix $(BUILD)/libexec/runcage/runcage-,gateway image diff)
$(LIMITED): $(call objects_of,tests/instrumented/address_space.c)
$(LIMITED): LINK += -Wl,--wrap=setrlimit

$(BUILD)/canary: $(call objects_of,tests/instrumented/canary.c) $(BUILD)/library.a
	@$(LINK) $^ $(LIBS) -o $@
endif
