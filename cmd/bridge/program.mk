# The files of the bridge that the unit tests link.
UNIT_SUBJECTS += cmd/bridge/hearing.c $(addprefix libcontainer-c/backend/microvm/,link.c flow.c) libcontainer-c/linux/pipe.c
