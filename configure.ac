AC_PREREQ([2.69])
AC_INIT([pagefs], [0.1.0])
AC_CONFIG_SRCDIR([lib/pagecache/Makemodule.am])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([build-aux/m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS

# pagefs relies on glibc's rwlock that prefers writers, and on its fts(3).
AC_CACHE_CHECK([whether the C library is glibc], [pagefs_cv_glibc],
	[AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <limits.h>
#if !defined __GLIBC__ || defined __UCLIBC__
#error not glibc
#endif]])], [pagefs_cv_glibc=yes], [pagefs_cv_glibc=no])])
AS_IF([test "$pagefs_cv_glibc" != yes],
	[AC_MSG_ERROR([pagefs needs glibc, and $CC uses another C library])])

AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR

AC_CHECK_SIZEOF([long])
AS_IF([test "$ac_cv_sizeof_long" != 8],
	[AC_MSG_ERROR([pagefs needs a 64-bit machine])])

PKG_CHECK_MODULES([URCU], [liburcu-memb >= 0.13 liburcu-cds], [],
	[AC_MSG_ERROR([liburcu 0.13 or later is missing (Debian: liburcu-dev)])])
PKG_CHECK_MODULES([FUSE], [fuse3 >= 3.14], [],
	[AC_MSG_ERROR([libfuse 3.14 or later is missing (Debian: libfuse3-dev)])])
PKG_CHECK_MODULES([MOUNT], [mount], [],
	[AC_MSG_ERROR([libmount is missing (Debian: libmount-dev)])])
AC_DEFINE([FUSE_USE_VERSION], [312], [The libfuse API that we are written to.])

saved_CPPFLAGS=$CPPFLAGS
CPPFLAGS="$CPPFLAGS $FUSE_CFLAGS"
AC_CHECK_MEMBERS([struct fuse_lowlevel_ops.tmpfile,
		  struct fuse_lowlevel_ops.statx], [], [],
	[[#include <fuse_lowlevel.h>]])
CPPFLAGS=$saved_CPPFLAGS

AC_ARG_WITH([seccomp],
	[AS_HELP_STRING([--without-seccomp], [build without 'pagefsctl run'])],
	[], [with_seccomp=auto])
have_seccomp=no
AS_IF([test "$with_seccomp" != no],
	[PKG_CHECK_MODULES([SECCOMP], [libseccomp >= 2.5],
		[have_seccomp=yes
		 AC_DEFINE([HAVE_SECCOMP], [1], [Define if libseccomp is there.])],
		[AS_IF([test "$with_seccomp" = yes],
			[AC_MSG_ERROR([libseccomp 2.5 or later is missing (Debian: libseccomp-dev)])])])])
AM_CONDITIONAL([HAVE_SECCOMP], [test "$have_seccomp" = yes])

AC_ARG_ENABLE([probes],
	[AS_HELP_STRING([--disable-probes], [build without USDT probes])])
AS_IF([test "$enable_probes" != no], [AC_CHECK_HEADERS([sys/sdt.h])])

PKG_CHECK_MODULES([CHECK], [check >= 0.15], [have_check=yes], [have_check=no])
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes])

AC_CHECK_HEADER([Judy.h],
	[AC_DEFINE([HAVE_JUDY], [1], [Define if Judy is there to compare with.])])
AM_CONDITIONAL([HAVE_JUDY], [test "$ac_cv_header_Judy_h" = yes])

WARN_CFLAGS="-Wall -Wextra -Wstrict-prototypes -Wmissing-prototypes -Wshadow"
AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [make warnings fatal, as CI does])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([sanitizer],
	[AS_HELP_STRING([--enable-sanitizer=address|thread],
		[build under ASan with UBSan, or under TSan])],
	[], [enable_sanitizer=no])
AS_CASE([$enable_sanitizer],
	[address], [SANITIZER_CFLAGS="-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer"],
	[thread], [SANITIZER_CFLAGS="-fsanitize=thread"],
	[no], [],
	[AC_MSG_ERROR([--enable-sanitizer takes address or thread])])
AC_SUBST([SANITIZER_CFLAGS])
AM_CONDITIONAL([SANITIZER], [test "$enable_sanitizer" != no])
AM_CONDITIONAL([THREAD_SANITIZER], [test "$enable_sanitizer" = thread])

AC_ARG_ENABLE([bench],
	[AS_HELP_STRING([--disable-bench], [do not build the benchmarks' programs])])
AM_CONDITIONAL([BUILD_BENCH], [test "$enable_bench" != no])

AC_CONFIG_FILES([Makefile lib/xarray/libxarray.pc])
AC_OUTPUT

AC_MSG_NOTICE([pagefsctl run (libseccomp): $have_seccomp])
AC_MSG_NOTICE([unit tests (Check): $have_check])
AC_MSG_NOTICE([USDT probes (sys/sdt.h): ${ac_cv_header_sys_sdt_h-no}])
AC_MSG_NOTICE([O_TMPFILE (libfuse 3.17): $ac_cv_member_struct_fuse_lowlevel_ops_tmpfile])
AC_MSG_NOTICE([birth times (libfuse 3.18): $ac_cv_member_struct_fuse_lowlevel_ops_statx])
