/* SPDX-License-Identifier: MIT */
/* A thread that times small reads of a file while something else goes on. */
#ifndef READER_H
#define READER_H

#include <stdint.h>

/* Returns once it has timed enough quiet reads, and goes on reading. */
void reader_start(const char *path);
/* Stops it, and prints how the reads in this span compare with quiet ones. */
void reader_report(uint64_t start_ns, uint64_t end_ns);

#endif
