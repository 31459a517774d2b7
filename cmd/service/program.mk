LIBRARIES_service = $(shell $(PKG_CONFIG) --libs libevent_core) -lhttp_parser
