// SPDX-License-Identifier: MIT
/* The names of the counters, and their three formats. */
#include "counters.h"

#include <stddef.h>
#include <stdio.h>

#include "report.h"

struct counter {
	const char *name;
	size_t offset;
	bool is_event; /* it only ever rises */
	const char *help;
};

#define STATE(name, help)                                               \
	{                                                               \
#name, offsetof(struct pagefs_state, name), false, help \
	}
#define LEVEL(name, help)                                                     \
	{                                                                     \
#name, offsetof(struct pagefs_mount_stats, name), false, help \
	}
#define EVENT(name, help)                                                    \
	{                                                                    \
#name, offsetof(struct pagefs_mount_stats, name), true, help \
	}

static const struct counter state_counters[] = {
	STATE(resident_pages, "Pages in memory"),
	STATE(dirty_pages, "Resident pages not yet written back"),
	STATE(shadow_pages, "Evicted pages that are still remembered"),
	STATE(swapped_pages, "Pages in swap"),
	STATE(pinned_pages, "Resident pages that cannot be evicted"),
	STATE(resident_entries, "Folios in memory"),
	STATE(shadow_entries, "Shadow entries"),
	{ 0 },
};

static const struct counter mount_counters[] = {
	LEVEL(pid, "The daemon's process ID"),
	LEVEL(cache_pages, "The budget, in pages"),
	LEVEL(active_pages, "Pages on the active list"),
	LEVEL(inactive_pages, "Pages on the inactive list"),
	LEVEL(tree_nodes, "Nodes in all trees"),
	LEVEL(pending_free, "Invalidation work whose freeing is not done"),
	LEVEL(pin_limit_pages, "The most pages that can be pinned"),
	LEVEL(shadow_nodes, "Tree nodes that hold only shadows"),
	LEVEL(tree_bytes, "Memory in tree nodes"),
	EVENT(hits, "Pages read from the cache"),
	EVENT(misses, "Pages read that were not in the cache"),
	EVENT(evictions, "Pages evicted"),
	EVENT(refaults, "Pages loaded again while they had a shadow"),
	EVENT(refault_activations,
	      "Refaults that went straight to the active list"),
	EVENT(readahead_pages, "Pages read ahead"),
	EVENT(swapins, "Pages read from swap"),
	EVENT(swapouts, "Pages written to swap"),
	EVENT(source_read_bytes, "Bytes read from the source"),
	EVENT(source_write_bytes, "Bytes written to the source"),
	EVENT(writeback_errors, "Failed writes to the source"),
	EVENT(shadow_nodes_reclaimed,
	      "Shadow nodes freed to keep shadow_limit"),
	EVENT(invalidations, "Truncations, hole punches and drops"),
	EVENT(marker_drops, "Files dropped after a plain fadvise"),
	EVENT(memory_stalls, "Requests that waited for memory"),
	EVENT(more_hits_1_5x, "Further hits predicted at 1.5 times the cache"),
	EVENT(more_hits_2x, "Further hits predicted at 2 times the cache"),
	EVENT(more_hits_4x, "Further hits predicted at 4 times the cache"),
	{ 0 },
};

static __u64 *field(const void *record, const struct counter *counter)
{
	return (__u64 *)((const char *)record + counter->offset);
}

void state_add(struct pagefs_state *sum, const struct pagefs_state *state)
{
	for (const struct counter *c = state_counters; c->name; c++)
		*field(sum, c) += *field(state, c);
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
			print_metric(path, c, *field(record, c));
		else
			print_pair(c->name, *field(record, c), format);
	}
}

static void print_histogram(const char *path, const __u64 *buckets)
{
	static const char name[] = "refault_distance";
	__u64 sum = 0;

	describe_metric(name, "", "histogram",
			"Refaulted pages by distance, in sizes of the cache");
	for (int i = 0; i < PAGEFS_REFAULT_BUCKETS; i++) {
		sum += buckets[i];
		start_sample(name, "_bucket", path);
		if (i < PAGEFS_REFAULT_BUCKETS - 1)
			printf(",le=\"%g\"} %llu\n", (i + 1) / 4.0, sum);
		else
			printf(",le=\"+Inf\"} %llu\n", sum);
	}
	start_sample(name, "_count", path);
	printf("} %llu\n", sum);
}

/* A bucket is named for its upper bound, in percent of the cache. */
static void print_buckets(const __u64 *buckets, enum format format)
{
	char name[32];
	int i;

	for (i = 0; i < PAGEFS_REFAULT_BUCKETS - 1; i++) {
		snprintf(name, sizeof(name), "refault_distance_%d",
			 25 * (i + 1));
		print_pair(name, buckets[i], format);
	}
	print_pair("refault_distance_far", buckets[i], format);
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
	if (format == FORMAT_PROMETHEUS)
		print_histogram(path, stats->refault_distances);
	else
		print_buckets(stats->refault_distances, format);
	print_end(format);
}
