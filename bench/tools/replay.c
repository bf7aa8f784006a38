// SPDX-License-Identifier: MIT
/*
 * Replays a block trace through the real cache, over storage that does nothing.
 *
 * A line of the trace is a block number and, optionally, a count of blocks.
 * Further fields and blank lines are ignored. A block is one page of one file.
 */
#include <getopt.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "bench.h"
#include "pagecache/pagecache.h"

#define MOST_BLOCKS (1UL << 48)

static const char usage[] =
	"Usage: replay [OPTION...] CACHE-PAGES <TRACE\n"
	"Replay lines of 'BLOCK [COUNT]', and print percentages of the blocks.\n"
	"\n"
	"  --policy tuned|classic  the eviction rule (tuned)\n"
	"  --shadow-limit BYTES    memory for shadows (2% of the cache)\n"
	"  --scan PAGES            first read this much of another file\n"
	"  --large                 the default folios and readahead, not 4 KiB and none\n";

struct request {
	uint64_t block, count;
};

struct trace {
	struct request *requests;
	size_t length, room;
	uint64_t blocks; /* asked for, in all */
	uint64_t end; /* the block after the highest */
};

struct options {
	struct pc_config config;
	uint64_t scan;
};

static ssize_t read_nothing(void *owner, const struct iovec *iov, int count,
			    uint64_t offset)
{
	ssize_t bytes = 0;

	(void)owner;
	(void)offset;
	for (int i = 0; i < count; i++)
		bytes += iov[i].iov_len;
	return bytes;
}

static void append(struct trace *trace, uint64_t block, uint64_t count)
{
	if (block > MOST_BLOCKS || count > MOST_BLOCKS - block)
		errx(2, "the trace goes past block %lu", MOST_BLOCKS);
	if (trace->length == trace->room) {
		trace->room = 2 * trace->room + 1;
		trace->requests = reallocarray(trace->requests, trace->room,
					       sizeof(struct request));
		if (!trace->requests)
			err(1, "cannot hold the trace");
	}
	trace->requests[trace->length++] = (struct request){ block, count };
	trace->blocks += count;
	trace->end = MAX(trace->end, block + count);
}

static void load(struct trace *trace)
{
	static const char blanks[] = " \t\r\n";
	char *line = NULL;
	size_t size = 0;

	while (getline(&line, &size, stdin) > 0) {
		const char *block = strtok(line, blanks);
		const char *count = strtok(NULL, blanks);

		if (block)
			append(trace, number_argument(block, 0),
			       count ? number_argument(count, 0) : 1);
	}
	free(line);
	if (ferror(stdin))
		err(1, "cannot read the trace");
	if (!trace->blocks)
		errx(2, "the trace is empty");
}

static void read_blocks(struct pc_mapping *file, struct pc_ra_state *ra,
			const struct request *request)
{
	uint64_t offset = request->block * PC_PAGE_SIZE;
	uint64_t end = offset + request->count * PC_PAGE_SIZE;
	struct pc_folio_vec vec;

	while (offset < end) {
		size_t length = MIN(end - offset, PC_MAX_IO);
		ssize_t got = pc_read(file, ra, offset, length, &vec);

		errno = got < 0 ? -got : 0;
		must_move(got, length, "cannot read the cache");
		pc_folio_vec_release(&vec);
		offset += length;
	}
}

static struct pc_mapping *open_file(struct pc_cache *cache, uint64_t blocks)
{
	static const struct pc_backing_ops storage = { .read = read_nothing };
	struct pc_mapping *file =
		pc_mapping_new(cache, &storage, NULL, blocks * PC_PAGE_SIZE);

	if (!file)
		errx(1, "out of memory");
	return file;
}

/* The published figures take a request's blocks one at a time. */
static void read_singly(struct pc_mapping *file, struct pc_ra_state *ra,
			const struct request *request)
{
	for (uint64_t i = 0; i < request->count; i++)
		read_blocks(file, ra,
			    &(struct request){ request->block + i, 1 });
}

/* Returns the file, which must stay open for its pages to stay cached. */
static struct pc_mapping *play(struct pc_cache *cache,
			       const struct trace *trace, bool singly)
{
	struct pc_mapping *file = open_file(cache, trace->end);
	struct pc_ra_state ra;

	pc_ra_init(&ra, file);
	for (size_t i = 0; i < trace->length; i++)
		(singly ? read_singly : read_blocks)(file, &ra,
						     &trace->requests[i]);
	return file;
}

static void report(const struct pc_stats *before, const struct pc_stats *after,
		   uint64_t blocks)
{
	uint64_t hits = after->hits - before->hits;
	uint64_t counted = hits + after->misses - before->misses;
	uint64_t fetched = after->source_read_bytes - before->source_read_bytes;
	double percent = 100.0 / blocks;

	if (counted != blocks)
		errx(1, "the cache counted %ju blocks of %ju",
		     (uintmax_t)counted, (uintmax_t)blocks);
	printf("hits %.3f\n", percent * hits);
	printf("fetched %.3f\n", percent * fetched / PC_PAGE_SIZE);
	printf("at-1.5x %.3f\n", percent * (hits + after->more_hits_1_5x));
	printf("at-2x %.3f\n", percent * (hits + after->more_hits_2x));
	printf("at-4x %.3f\n", percent * (hits + after->more_hits_4x));
}

static void replay(const struct options *options, const struct trace *trace)
{
	struct request all = { 0, options->scan };
	struct trace scan = { .requests = &all, .length = 1, .end = all.count };
	bool singly = options->config.max_folio == PC_PAGE_SIZE;
	struct pc_mapping *scanned, *played;
	struct pc_stats before, after;
	struct pc_cache *cache;

	errno = -pc_cache_new(&options->config, &cache);
	if (errno)
		err(1, "cannot make the cache");
	scanned = play(cache, &scan, singly);
	pc_stats(cache, &before);
	played = play(cache, trace, singly);
	pc_stats(cache, &after);
	report(&before, &after, trace->blocks);
	pc_mapping_close(played);
	pc_mapping_close(scanned);
	pc_cache_free(cache);
}

static unsigned int policy_argument(const char *name)
{
	for (unsigned int policy = 0; pc_policy_name(policy); policy++) {
		if (!strcmp(name, pc_policy_name(policy)))
			return policy;
	}
	errx(2, "the policy is tuned or classic, not '%s'", name);
}

static uint64_t pages_argument(const char *text, uint64_t least)
{
	uint64_t pages = number_argument(text, least);

	if (pages > MOST_BLOCKS)
		errx(2, "%s pages are too many", text);
	return pages;
}

static void parse(int argc, char **argv, struct options *options)
{
	static const struct option names[] = {
		{ "policy", required_argument, NULL, 'p' },
		{ "shadow-limit", required_argument, NULL, 'l' },
		{ "scan", required_argument, NULL, 's' },
		{ "large", no_argument, NULL, 'L' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct pc_config *config = &options->config;
	const char *policy = "tuned", *shadow_limit = NULL;
	bool large = false;
	int letter;

	while ((letter = getopt_long(argc, argv, "", names, NULL)) != -1) {
		switch (letter) {
		case 'p':
			policy = optarg;
			break;
		case 'l':
			shadow_limit = optarg;
			break;
		case 's':
			options->scan = pages_argument(optarg, 0);
			break;
		case 'L':
			large = true;
			break;
		case 'h':
			fputs(usage, stdout);
			exit(0);
		default:
			exit(2);
		}
	}
	if (optind != argc - 1)
		errx(2, "give the cache's size in pages; see --help");
	pc_config_init(config, pages_argument(argv[optind], PC_MAX_IO_PAGES) *
				       PC_PAGE_SIZE);
	config->policy = policy_argument(policy);
	if (shadow_limit)
		config->tunables.shadow_limit =
			number_argument(shadow_limit, 0);
	if (!large) {
		config->max_folio = PC_PAGE_SIZE;
		config->tunables.readahead = 0;
	}
}

int main(int argc, char **argv)
{
	struct options options = {};
	struct trace trace = {};

	parse(argc, argv, &options);
	load(&trace);
	replay(&options, &trace);
	free(trace.requests);
	return 0;
}
