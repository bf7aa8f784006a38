# One non-recursive Makefile. Each folder adds to these lists in its own
# Makemodule.am.

ACLOCAL_AMFLAGS = -I build-aux/m4

AM_CPPFLAGS = -include config.h -I$(top_srcdir)/lib -I$(top_srcdir)/lib/xarray \
	-I$(top_srcdir)/src $(URCU_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS) $(SANITIZER_CFLAGS)
# An internal library holds only the PIC objects, so libtool need not compile
# each source a second time.
AM_LIBTOOLFLAGS = --tag=disable-static

bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
lib_LTLIBRARIES =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
include_HEADERS =
pkgconfig_DATA =
dist_man_MANS =
TESTS =
CLEANFILES =
EXTRA_DIST = COPYING build-aux/check-layers

include lib/util/Makemodule.am
include lib/xarray/Makemodule.am
include lib/pagecache/Makemodule.am
include src/common/Makemodule.am
include src/daemon/Makemodule.am
include src/ctl/Makemodule.am
include src/replay/Makemodule.am
include tests/Makemodule.am
include tests/mount/Makemodule.am
include tests/checker/Makemodule.am
include tests/xarray/Makemodule.am
include tests/pagecache/Makemodule.am
include tests/daemon/Makemodule.am
include tests/common/Makemodule.am
include tests/replay/Makemodule.am
if BUILD_BENCH
include bench/Makemodule.am
endif
include man/Makemodule.am
