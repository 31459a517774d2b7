# Installing and packaging; docs/install.md describes the targets.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/^.define RUNCAGE_VERSION "\(.*\)"/\1/p' base/version.h)

# A tarball may have been unpacked inside some other repository, so git is asked only about this one.
ifneq ($(wildcard .git),)
# git will not read a user's clone for root, who then installs what that user built.
COMMIT := $(shell git describe --always --dirty --abbrev=40 --exclude='*' 2>/dev/null || cat $(BUILD)/commit 2>/dev/null)
else
COMMIT := $(shell sed -n 's/^.define RUNCAGE_COMMIT "\([0-9a-f]*\)"/\1/p' base/version.h)
endif

.PHONY: install uninstall dist deb always

# Rewritten only when it differs, so that the same commit rebuilds nothing.
$(BUILD)/commit: always
	@mkdir -p $(@D)
	@echo "$(COMMIT)" | cmp -s - $@ || echo "$(COMMIT)" >$@

$(BUILD)/objects/cmd/runcage/main.o: $(BUILD)/commit
$(BUILD)/objects/cmd/runcage/main.o: private LANGUAGE += -DRUNCAGE_COMMIT='"$(or $(COMMIT),unknown)"'

PACKAGING = BUILD="$(BUILD)" PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" PROFILES="$(PROFILES)" VERSION="$(VERSION)" \
	HELPERS="$(notdir $(HELPERS))" EMULATOR="$(EMULATOR)"

install: all
	@$(PACKAGING) HELPERS="$(notdir $(BUILT_HELPERS))" contrib/packaging/install.sh install

uninstall:
	@$(PACKAGING) contrib/packaging/install.sh uninstall

deb:
	@contrib/packages.sh install build deb
	@$(PARALLEL) all
	@$(PACKAGING) contrib/packaging/deb.sh

dist:
	@test -e .git || { echo "make dist needs a git clone." >&2; exit 1; }
	@git diff --quiet HEAD || echo "The tarball holds the last commit, without your changes." >&2
	@mkdir -p $(BUILD)
	@git archive --prefix=runcage-$(VERSION)/ --output=$(BUILD)/runcage-$(VERSION).tar.gz HEAD
	@echo $(BUILD)/runcage-$(VERSION).tar.gz
