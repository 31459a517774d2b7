LIBRARIES_launcher = $(shell $(PKG_CONFIG) --libs libevent_core)
UNIT_SUBJECTS += cmd/launcher/queue.c
