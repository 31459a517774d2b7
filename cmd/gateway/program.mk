# The gateway's own libraries, and those of its files that the unit tests link.
LIBRARIES_gateway =
UNIT_SUBJECTS +=
