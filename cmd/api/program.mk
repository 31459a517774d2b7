LIBRARIES_api = $(shell $(PKG_CONFIG) --libs libmicrohttpd gnutls zlib) -lhttp_parser -pthread

# The api program is not linked with the whole library, so a call to anything privileged fails to build.
$(BUILD)/unprivileged.a: $(call objects_of,$(PURE_SOURCES) $(call sources_in,libcontainer-c/protocol))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/libexec/runcage/runcage-api: $(call objects_of,$(call sources_in,cmd/api)) $(BUILD)/unprivileged.a
	@mkdir -p $(@D)
	@echo "LINK $@"
	@$(LINK) $^ $(LIBRARIES_api) $(LIBS) -o $@

# This test tool puts the api program's sandbox around itself, and reports what it can still do.
$(BUILD)/tools/confined: $(call objects_of,tests/tools/confined.c cmd/api/confinement.c) $(BUILD)/unprivileged.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -o $@
