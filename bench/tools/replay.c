// SPDX-License-Identifier: MIT
/*
 * Replays a block trace through the real cache, over storage that does nothing.
 *
 * A line of the trace is a block number and, optionally, a count of blocks.
 * Further fields and blank lines are ignored. A block is one page of one file.
 */
#include <getopt.h>
#include <stdio.h>

#include "bench.h"
#include "replay/player.h"

#define MOST_BLOCKS (1UL << 48)

static const char usage[] =
	"Usage: replay [OPTION...] CACHE-PAGES <TRACE\n"
	"Replay lines of 'BLOCK [COUNT]', and print percentages of the blocks.\n"
	"\n"
	"  --policy NAME           the eviction rule (tuned)\n"
	"  --shadow-limit BYTES    memory for shadows (2% of the cache)\n"
	"  --scan PAGES            first read this much of another file\n"
	"  --large                 the default folios and readahead, not 4 KiB and none\n";

struct options {
	struct pc_config config;
	uint64_t scan;
};

static void play(struct player *player, const struct event *event)
{
	errno = -player_play(player, event);
	if (errno)
		err(1, "cannot read the cache");
}

/* Returns the blocks that the trace has asked for. */
static uint64_t play_trace(struct player *player)
{
	static struct reader reader;
	uint64_t blocks = 0;
	struct event event;
	struct why why;
	int result;

	reader.lines.file = stdin;
	while ((result = reader_next(&reader, &event, &why)) > 0) {
		if (reader.format != TRACE_BLOCKS)
			errx(2,
			     "this is no trace of blocks; pagefs-replay reads it");
		play(player, &event);
		blocks += event.length / PC_PAGE_SIZE;
	}
	if (result)
		errx(result == -EINVAL ? 2 : 1, "%s", why.text);
	if (!blocks)
		errx(2, "the trace is empty");
	return blocks;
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

static void replay(const struct options *options)
{
	const struct event scan = { .operation = PAGEFS_TRACE_READ,
				    .file = 1,
				    .length = options->scan * PC_PAGE_SIZE,
				    .size = options->scan * PC_PAGE_SIZE };
	struct pc_stats before, after;
	struct player *player;
	uint64_t blocks;

	errno = -player_new(&options->config,
			    options->config.max_folio == PC_PAGE_SIZE, &player);
	if (errno)
		err(1, "cannot make the cache");
	play(player, &scan);
	player_stats(player, &before);
	blocks = play_trace(player);
	player_stats(player, &after);
	report(&before, &after, blocks);
	player_free(player);
}

static unsigned int policy_argument(const char *name)
{
	int policy = pc_policy_find(name);

	if (policy < 0)
		errx(2, "there is no policy '%s'", name);
	return policy;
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
	pc_config_init(config, pages_argument(argv[optind], PC_MIN_PAGES) *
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

	parse(argc, argv, &options);
	replay(&options);
	return 0;
}
