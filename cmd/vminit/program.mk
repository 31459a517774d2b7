# The guest's image: beside the helpers, where the runtime looks for it.
GUEST_IMAGE := $(BUILD)/libexec/runcage/microvm-initrd

$(GUEST_IMAGE): $(BUILD)/libexec/runcage/runcage-vminit contrib/make-microvm-image.sh
	@contrib/make-microvm-image.sh --cache $(BUILD)/guest-kernel $(@D)

.PHONY: microvm
microvm:
	@contrib/packages.sh install build microvm
	@$(PARALLEL) all $(GUEST_IMAGE)
