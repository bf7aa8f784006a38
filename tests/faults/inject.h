/* SPDX-License-Identifier: MIT */
/* What the parts of pagefs-faulty share. */
#ifndef INJECT_H
#define INJECT_H

#include <stdbool.h>
#include <sys/types.h>

#include "fault.h"

#define DECLARE(name) extern __typeof__(name) __real_##name, __wrap_##name

/* Remembers that a write to this descriptor's file was dropped. */
void lost_write_add(int fd, bool report_at_close);
/* True once for each file with dropped writes, and then it sets errno. */
bool lost_write_report(int fd, bool closing);

/* mmap, which aligns anonymous memory to the emulated page size. */
void *emulated_mmap(void *address, size_t size, int protection, int flags,
		    int fd, off_t at);

#endif
