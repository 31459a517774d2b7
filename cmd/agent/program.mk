# Static, since it runs in whatever image the workload brings.
$(BUILD)/libexec/runcage/runcage-agent: LIBS = -static -no-pie -s -Wl,--gc-sections -lyajl_s -lseccomp -lcap -lnettle

# The assembler embeds the kernels, so the compiler's list of dependencies lacks them.
$(BUILD)/objects/cmd/agent/context/directory.o: $(wildcard cmd/agent/context/kernels/*.*)

lint: lint-kernels
.PHONY: lint-kernels
lint-kernels:
	@contrib/packages.sh install build test lint
	@echo "kernels"; cd cmd/agent/context/kernels && flake8 --max-line-length 120 . && shellcheck kernel.sh && \
		mypy --strict --ignore-missing-imports --follow-imports skip --allow-subclassing-any --cache-dir /dev/null .
	@echo "eslint"; tests/peers.sh eslint && NODE_PATH=build/peers/eslint/node_modules \
		build/peers/eslint/node_modules/.bin/eslint --config tests/eslint/config.cjs cmd tests

# A microVM's image lies beside the helpers, where the runtime looks for it.
GUEST_IMAGE := $(BUILD)/libexec/runcage/microvm-initrd

$(GUEST_IMAGE): $(BUILD)/libexec/runcage/runcage-agent contrib/make-microvm-image.sh
	@contrib/make-microvm-image.sh --cache $(BUILD)/guest-kernel $(@D)

.PHONY: microvm
microvm:
	@contrib/packages.sh install build microvm
	@$(PARALLEL) all $(GUEST_IMAGE)

# Unlike the tests' other tools, these run on the host and speak a protocol through the library.
$(BUILD)/tools/agent_client $(BUILD)/tools/session_client: $(BUILD)/tools/%: $(BUILD)/objects/tests/tools/%.o $(BUILD)/library.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -o $@
