/* SPDX-License-Identifier: MIT */
/* Measures a stretch of work, in time and, where they count, instructions. */
#ifndef BENCH_XARRAY_METER_H
#define BENCH_XARRAY_METER_H

/* Names the table's row. Threads started after this are counted too. */
void meter_init(const char *row);
void meter_start(void);

/* Prints what was used since meter_start(), for each of @units, to bench/run.
 */
void meter_report(const char *metric, double units);

/* The process's resident memory, in bytes. */
double resident_bytes(void);

#endif
