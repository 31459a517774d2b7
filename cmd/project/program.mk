LIBRARIES_project = $(shell $(PKG_CONFIG) --libs fuse3)
