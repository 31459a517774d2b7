# It prints as the runtime does, asks the gateway's own rules for their verdict, and names sockets as the probe does.
BORROWED_BY_CHECK := $(call objects_of,cmd/runcage/table.c cmd/gateway/rules.c cmd/gateway/special.c cmd/probe/address.c)
$(BUILD)/libexec/runcage/runcage-check: $(BORROWED_BY_CHECK)
LIBRARIES_check = $(BUILD)/library.a $(shell $(PKG_CONFIG) --libs openssl)
