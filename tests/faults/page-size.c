// SPDX-License-Identifier: MIT
/*
 * Emulates a machine whose pages are $FAULT_PAGE_SIZE bytes. The daemon is told
 * that size, its anonymous mappings are aligned to it, and madvise treats its
 * arguments as that machine's kernel would: it refuses an address within a
 * page, and rounds the length up.
 */
#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "inject.h"

#define WRAP_PAGED(name, type, params) \
	DECLARE(name);                 \
	type __wrap_##name params

DECLARE(mmap);

/* 0 for the machine's own. */
static size_t page_size;

__attribute__((constructor)) static void choose_page_size(void)
{
	const char *text = getenv("FAULT_PAGE_SIZE");

	page_size = text ? strtoul(text, NULL, 10) : 0;
}

WRAP_PAGED(getpagesize, int, (void))
{
	return page_size ? (int)page_size : __real_getpagesize();
}

WRAP_PAGED(sysconf, long, (int name))
{
	if (page_size && name == _SC_PAGESIZE)
		return page_size;
	if (page_size && (name == _SC_PHYS_PAGES || name == _SC_AVPHYS_PAGES))
		return __real_sysconf(name) * __real_getpagesize() / page_size;
	return __real_sysconf(name);
}

WRAP_PAGED(madvise, int, (void *address, size_t length, int advice))
{
	if (!page_size)
		return __real_madvise(address, length, advice);
	if ((uintptr_t)address % page_size) {
		errno = EINVAL;
		return -1;
	}
	return __real_madvise(address, roundup(length, page_size), advice);
}

/* The slack around an aligned mapping is never touched, and stays mapped. */
void *emulated_mmap(void *address, size_t size, int protection, int flags,
		    int fd, off_t at)
{
	char *start;

	if (!page_size || address || !(flags & MAP_ANONYMOUS))
		return __real_mmap(address, size, protection, flags, fd, at);
	start = __real_mmap(NULL, size + 2 * page_size, protection, flags, fd,
			    at);
	if (start == MAP_FAILED)
		return start;
	return start + -(uintptr_t)start % page_size;
}
