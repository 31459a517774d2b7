#!/bin/sh
# A library, a program and a test, through autoreconf, configure and a distribution's own check.
set -eu

cat >configure.ac <<'END'
AC_INIT([greet], [1.0])
AM_INIT_AUTOMAKE([foreign])
LT_INIT
AC_CONFIG_HEADERS([config.h])
AC_FUNC_FORK
AC_FUNC_MMAP
AC_FUNC_CHOWN
AC_SYS_LONG_FILE_NAMES
AC_CHECK_SIZEOF([long])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
cat >Makefile.am <<'END'
lib_LTLIBRARIES = libgreet.la
libgreet_la_SOURCES = greet.c
bin_PROGRAMS = greet
greet_SOURCES = main.c
greet_LDADD = libgreet.la
TESTS = greet
END
echo 'const char *greeting(void) { return "hello"; }' >greet.c
printf '#include <stdio.h>\nconst char *greeting(void);\nint main(void) { return puts(greeting()) < 0; }\n' >main.c

autoreconf --install 2>/dev/null
./configure --prefix="$PWD/installed"
cat config.h
make --silent check install dist 2>&1 | grep -E '^(PASS|FAIL|# )'
installed/bin/greet
find installed -printf '%P %y %m\n' | sort
tar tf greet-1.0.tar.gz | sort
