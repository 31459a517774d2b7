# Static, since it runs in whatever image the workload brings.
$(BUILD)/libexec/runcage/runcage-guest: LIBS = -static -no-pie -s -Wl,--gc-sections -lyajl_s -lcap -lnettle

# Where a system ships none of these, the rest of runcage is built all the same.
GUEST_LACKS := $(filter yajl_s cap nettle,$(MISSING_ARCHIVES))
