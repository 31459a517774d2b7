# It judges addresses by the gateway's own rules.
$(BUILD)/libexec/runcage/runcage-image: $(call objects_of,$(addprefix cmd/gateway/,rules.c socket_address.c special.c))
LIBRARIES_image = $(BUILD)/library.a $(shell $(PKG_CONFIG) --libs libarchive libcurl) -pthread

# This test tool pulls as a request would.
$(BUILD)/tools/tenant_pull: $(call objects_of,tests/tools/tenant_pull.c) $(BUILD)/library.a
	@mkdir -p $(@D)
	@$(LINK) $^ $(LIBS) -o $@
