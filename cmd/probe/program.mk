# Static, since it is all that its rootfs holds.
$(BUILD)/libexec/runcage/runcage-probe: LIBS = -static -no-pie -s -Wl,--gc-sections -lresolv
