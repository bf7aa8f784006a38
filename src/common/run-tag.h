/* SPDX-License-Identifier: MIT */
/*
 * How a daemon knows that a caller is under pagefsctl run. Linux has ignored
 * RLIMIT_LOCKS since 2.4.25, but children still inherit it, and one system call
 * reads it. So pagefsctl run sets it to a value of its own.
 */
#ifndef COMMON_RUN_TAG_H
#define COMMON_RUN_TAG_H

#include <sys/resource.h>

#define RUN_TAG_RESOURCE RLIMIT_LOCKS
#define RUN_TAG_VALUE 0x70616765 /* "page" */

#endif
