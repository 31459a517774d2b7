LIBRARIES_diff = $(shell $(PKG_CONFIG) --libs libgit2 zlib)
