// SPDX-License-Identifier: MIT
/* Prints the counters, in three formats. */
#include "counters.h"

#include <stddef.h>
#include <stdio.h>

#include "common/counter-names.h"
#include "report.h"

void state_add(struct pagefs_state *sum, const struct pagefs_state *state)
{
	for (const struct counter *c = state_counters; c->name; c++)
		*counter_field(sum, c) += *counter_field(state, c);
}

static void print_pair(const char *name, __u64 value, enum format format)
{
	if (format == FORMAT_JSON)
		printf(", \"%s\": %llu", name, value);
	else
		printf("%s %llu\n", name, value);
}

/* Leaves the braces open, for more labels. */
static void start_sample(const char *name, const char *suffix, const char *path)
{
	printf("pagefs_%s%s{path=\"", name, suffix);
	print_name(stdout, path, ESCAPE_PROMETHEUS);
	putchar('"');
}

static void describe_metric(const char *name, const char *suffix,
			    const char *type, const char *help)
{
	printf("# HELP pagefs_%s%s %s.\n", name, suffix, help);
	printf("# TYPE pagefs_%s%s %s\n", name, suffix, type);
}

static void print_metric(const char *path, const struct counter *counter,
			 __u64 value)
{
	const char *suffix = counter->is_event ? "_total" : "";

	describe_metric(counter->name, suffix,
			counter->is_event ? "counter" : "gauge", counter->help);
	start_sample(counter->name, suffix, path);
	printf("} %llu\n", value);
}

static void print_counters(const char *path, const struct counter *counters,
			   const void *record, enum format format)
{
	for (const struct counter *c = counters; c->name; c++) {
		if (format == FORMAT_PROMETHEUS)
			print_metric(path, c, *counter_field(record, c));
		else
			print_pair(c->name, *counter_field(record, c), format);
	}
}

/* Each bucket but the last has an upper bound. */
struct histogram {
	const char *metric, *help;
	const __u64 *buckets;
	int nr_buckets;
	double (*bound)(int bucket);
	double sum;
};

static void print_histogram(const char *path, const struct histogram *histogram)
{
	const char *name = histogram->metric;
	__u64 count = 0;

	describe_metric(name, "", "histogram", histogram->help);
	for (int i = 0; i < histogram->nr_buckets; i++) {
		count += histogram->buckets[i];
		start_sample(name, "_bucket", path);
		if (i < histogram->nr_buckets - 1)
			printf(",le=\"%.10g\"} %llu\n", histogram->bound(i),
			       count);
		else
			printf(",le=\"+Inf\"} %llu\n", count);
	}
	start_sample(name, "_sum", path);
	printf("} %.15g\n", histogram->sum);
	start_sample(name, "_count", path);
	printf("} %llu\n", count);
}

static double quarters_bound(int bucket)
{
	return (bucket + 1) / 4.0;
}

static double seconds_bound(int bucket)
{
	return (double)(1UL << bucket) / 1e6;
}

/* A bucket is named for its upper bound, in percent of the cache. */
static void print_distances(const char *path,
			    const struct pagefs_mount_stats *stats,
			    enum format format)
{
	const __u64 *buckets = stats->refault_distances;
	char name[32];
	int i;

	if (format == FORMAT_PROMETHEUS) {
		print_histogram(
			path,
			&(struct histogram){
				"refault_distance",
				"Refaulted pages by distance, in sizes of the cache",
				buckets, PAGEFS_REFAULT_BUCKETS, quarters_bound,
				(double)stats->refault_distance_sum / 1000 });
		return;
	}
	for (i = 0; i < PAGEFS_REFAULT_BUCKETS - 1; i++) {
		snprintf(name, sizeof(name), "refault_distance_%d",
			 25 * (i + 1));
		print_pair(name, buckets[i], format);
	}
	print_pair("refault_distance_far", buckets[i], format);
}

/* Here the upper bound is in microseconds. */
static void print_latency(const char *path, const char *what, const char *help,
			  const struct pagefs_latency *latency,
			  enum format format)
{
	char name[64];
	__u64 count = 0;

	if (format == FORMAT_PROMETHEUS) {
		snprintf(name, sizeof(name), "%s_latency_seconds", what);
		print_histogram(path,
				&(struct histogram){
					name, help, latency->buckets,
					PAGEFS_LATENCY_BUCKETS, seconds_bound,
					(double)latency->sum_ns / 1e9 });
		return;
	}
	for (int i = 0; i < PAGEFS_LATENCY_BUCKETS; i++) {
		if (i < PAGEFS_LATENCY_BUCKETS - 1)
			snprintf(name, sizeof(name), "%s_latency_%luus", what,
				 1UL << i);
		else
			snprintf(name, sizeof(name), "%s_latency_long", what);
		print_pair(name, latency->buckets[i], format);
		count += latency->buckets[i];
	}
	snprintf(name, sizeof(name), "%s_latency_sum_ns", what);
	print_pair(name, latency->sum_ns, format);
	snprintf(name, sizeof(name), "%s_latency_count", what);
	print_pair(name, count, format);
}

static void print_start(const char *path, enum format format)
{
	if (format != FORMAT_JSON)
		return;
	fputs("{\"path\": \"", stdout);
	print_name(stdout, path, ESCAPE_JSON);
	putchar('"');
}

static void print_end(enum format format)
{
	if (format == FORMAT_JSON)
		puts("}");
}

void print_state(const char *path, const struct pagefs_state *state,
		 enum format format)
{
	print_start(path, format);
	print_counters(path, state_counters, state, format);
	print_end(format);
}

void print_file_json(const char *path, const struct pagefs_file_stats *stats)
{
	print_start(path, FORMAT_JSON);
	print_pair("size", stats->size, FORMAT_JSON);
	print_counters(path, state_counters, &stats->state, FORMAT_JSON);
	print_pair("hits", stats->hits, FORMAT_JSON);
	print_pair("misses", stats->misses, FORMAT_JSON);
	print_end(FORMAT_JSON);
}

void print_mount_stats(const char *path, const struct pagefs_mount_stats *stats,
		       enum format format)
{
	print_start(path, format);
	print_counters(path, state_counters, &stats->state, format);
	print_counters(path, mount_counters, stats, format);
	print_distances(path, stats, format);
	print_latency(path, "source_read", "Reads of the source",
		      &stats->source_read_latency, format);
	print_latency(path, "source_write", "Writes to the source",
		      &stats->source_write_latency, format);
	print_latency(path, "invalidate", "Invalidations, until they returned",
		      &stats->invalidate_latency, format);
	print_latency(path, "settle",
		      "Invalidations, until their pages were free",
		      &stats->settle_latency, format);
	print_end(format);
}
