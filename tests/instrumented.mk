# Builds that watch themselves: see docs/testing.md. Each is this Makefile run again, with another BUILD.

CLANG ?= clang
FUZZ_SECONDS ?= 60

# Two suites may ask for the same build at once.
instrumented = contrib/packages.sh install build instrumented && mkdir -p $(BUILD)/$(1) && flock $(BUILD)/$(1) \
	$(PARALLEL) BUILD=$(BUILD)/$(1) CC=$(CLANG) CPPFLAGS=-U_FORTIFY_SOURCE WARNINGS=-w
WITH_ASAN = $(call instrumented,asan) CFLAGS="-O1 -gline-tables-only $(SANITIZERS) -fsanitize=fuzzer-no-link"

.PHONY: fuzz fuzz-programs fuzzers

fuzz: fuzz-programs
	@tests/fuzz/run.sh $(FUZZ_SECONDS) $(ONLY)

fuzz-programs:
	@$(WITH_ASAN) fuzzers

# A target takes what it needs from these archives, so it can stand in for a file by defining its functions.
FUZZ_SUBJECTS = $(filter-out %/main.c,$(call sources_in,cmd))
FUZZ_LIBRARIES = $(foreach helper,$(HELPERS),$(LIBRARIES_$(patsubst runcage-%,%,$(notdir $(helper)))))

fuzzers: $(patsubst tests/fuzz/%.c,$(BUILD)/fuzz-%,$(wildcard tests/fuzz/*.c))

$(BUILD)/subjects.a: $(call objects_of,$(call sources_in,tests/fuzz/support) $(FUZZ_SUBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/fuzz-%: $(BUILD)/objects/tests/fuzz/%.o $(BUILD)/subjects.a $(BUILD)/library.a
	@$(LINK) -fsanitize=fuzzer $^ $(FUZZ_LIBRARIES) $(LIBS) -o $@
