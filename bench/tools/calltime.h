/* SPDX-License-Identifier: MIT */
/* How stopwatch and calltime.so, preloaded into a command, talk. */
#ifndef CALLTIME_H
#define CALLTIME_H

#include <stdbool.h>
#include <stdint.h>

/* Names the descriptor of a struct calltime, which both of them map. */
#define CALLTIME_FD "CALLTIME_FD"

struct calltime {
	/* Set by stopwatch; its options explain them. */
	uint64_t calls_left;
	int mount_fd;
	bool through_close, until_empty;

	/* Set by calltime.so. */
	uint64_t start_ns; /* the first call began */
	uint64_t return_ns; /* the last call returned */
	uint64_t settled_ns; /* everything was freed */
};

#endif
