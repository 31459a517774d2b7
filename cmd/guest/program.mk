# Static, since it runs in whatever image the workload brings.
$(BUILD)/libexec/runcage/runcage-guest: LIBS = -static -no-pie -s -Wl,--gc-sections -lyajl_s -lcap -lnettle
