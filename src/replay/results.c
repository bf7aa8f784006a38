// SPDX-License-Identifier: MIT
/*
 * Prints the results as a table, as a curve of misses against size, or as JSON.
 */

#include "results.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/counter-names.h"
#include "common/export-stats.h"
#include "common/size.h"

#define CURVE_COLUMNS 60
#define ROW "%8s  %-8s %8s %8s %12s %12s\n"

static double percent(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}

static uint64_t pages_read(const struct pc_stats *stats)
{
	return stats->hits + stats->misses;
}

/* Readahead turns misses into hits, but the source is read all the same. */
static double fetched(const struct pc_stats *stats)
{
	return percent(stats->source_read_bytes, stats->read_bytes);
}

static double optimum_fetched(const struct results *results, size_t size)
{
	return percent(results->optimum_misses[size],
		       pages_read(&results->stats[size][0]));
}

void results_print_table(const struct results *results)
{
	printf(ROW, "SIZE", "POLICY", "HITS", "FETCHED", "MISSES", "REFAULTS");
	for (size_t size = 0; size < results->nr_sizes; size++) {
		const char *label = SIZE_TEXT(results->sizes[size]);

		for (size_t i = 0; i < results->nr_policies; i++) {
			const struct pc_stats *stats = &results->stats[size][i];

			printf("%8s  %-8s %7.2f%% %7.2f%% %12" PRIu64
			       " %12" PRIu64 "\n",
			       label, pc_policy_name(results->policies[i]),
			       percent(stats->hits, pages_read(stats)),
			       fetched(stats), stats->misses, stats->refaults);
		}
		if (results->has_optimum)
			printf("%8s  %-8s %7.2f%% %7.2f%% %12" PRIu64 " %12s\n",
			       label, "optimum",
			       100 - optimum_fetched(results, size),
			       optimum_fetched(results, size),
			       results->optimum_misses[size], "-");
	}
}

static void plot(char *row, double value, double most, char mark)
{
	char *cell = &row[(int)(MIN(value / most, 1) * CURVE_COLUMNS + 0.5)];

	*cell = *cell == ' ' ? mark : '*';
}

void results_print_curve(const struct results *results)
{
	double most = 1;

	for (size_t size = 0; size < results->nr_sizes; size++)
		for (size_t i = 0; i < results->nr_policies; i++)
			most = MAX(most, fetched(&results->stats[size][i]));

	printf("\nMisses against size: bytes fetched, as a share of the bytes read\n\n%8s  0%*.1f%%\n",
	       "", CURVE_COLUMNS - 1, most);
	for (size_t size = 0; size < results->nr_sizes; size++) {
		char row[CURVE_COLUMNS + 2] = "";

		memset(row, ' ', CURVE_COLUMNS + 1);
		for (size_t i = 0; i < results->nr_policies; i++)
			plot(row, fetched(&results->stats[size][i]), most,
			     *pc_policy_name(results->policies[i]));
		if (results->has_optimum)
			plot(row, optimum_fetched(results, size), most, 'o');
		printf("%8s |%s|\n", SIZE_TEXT(results->sizes[size]), row);
	}

	printf("\n%8s", "");
	for (size_t i = 0; i < results->nr_policies; i++)
		printf("  %.1s %s", pc_policy_name(results->policies[i]),
		       pc_policy_name(results->policies[i]));
	puts(results->has_optimum ? "  o optimum  * several" : "  * several");
}

static void print_counters(const struct counter *counter, const void *record)
{
	for (; counter->name; counter++)
		if (strcmp(counter->name, "pid") != 0)
			printf(", \"%s\": %llu", counter->name,
			       *counter_field(record, counter));
}

void results_print_json(const struct results *results)
{
	for (size_t i = 0; i < results->nr_policies; i++) {
		for (size_t size = 0; size < results->nr_sizes; size++) {
			struct pagefs_mount_stats stats;

			export_stats(&results->stats[size][i], &stats);
			printf("{\"policy\": \"%s\", \"cache_size\": %" PRIu64,
			       pc_policy_name(results->policies[i]),
			       results->sizes[size]);
			print_counters(state_counters, &stats.state);
			print_counters(mount_counters, &stats);
			if (results->has_optimum)
				printf(", \"optimum_misses\": %" PRIu64,
				       results->optimum_misses[size]);
			puts("}");
		}
	}
}
