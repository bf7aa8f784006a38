// SPDX-License-Identifier: MIT
/*
 * pagefs-replay: the command line, and one pass over the trace for all caches.
 */

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/escape.h"
#include "common/size.h"
#include "optimum.h"
#include "player.h"
#include "results.h"

#define EXIT_USAGE 2
#define DEFAULT_SIZES "4M,16M,64M,256M,1G"
#define MAX_CACHE (16ULL << 40)

/*
 * Each cache plays this many events in a row, and so stays in the CPU's cache.
 */
#define BATCH_EVENTS 65536

#define REDRAW_NS (250 * NS_PER_MS)
#define UNSET UINT64_MAX

struct replay {
	const char *path;
	bool json;
	uint64_t max_folio, readahead, shadow_limit; /* or UNSET */

	struct reader reader;
	struct event events[BATCH_EVENTS];
	struct player *players[MAX_SIZES][MAX_POLICIES];
	struct optimum *optimum;
	struct results results;
};

static void help(void)
{
	puts("Usage: pagefs-replay [OPTION...] TRACE\n"
	     "Run a trace through the real cache, for several policies and sizes.\n"
	     "TRACE is from 'pagefsctl trace', fio's iolog, or lines of 'BLOCK [COUNT]'.\n"
	     "- is standard input.\n"
	     "\n"
	     "  --policy A,B         the policies (all)\n"
	     "  --cache-size A,B     the sizes, from 256k (" DEFAULT_SIZES ")\n"
	     "  --json               print one object a line for each pair\n"
	     "  --max-folio SIZE     as for a mount (256k; for blocks 4k)\n"
	     "  --readahead SIZE     likewise (8M; for blocks 0)\n"
	     "  --shadow-limit SIZE  likewise (2% of the cache)\n"
	     "  --no-optimum         leave out Belady's, which remembers every page\n"
	     "\n"
	     "Exit status: 0 done, 1 failed, 2 wrong usage. See pagefs-replay(1).");
}

static uint64_t size_argument(const char *text)
{
	uint64_t size;

	if (size_parse(text, &size))
		errx(EXIT_USAGE,
		     "'%s' is not a size, such as 4096, 512m or 1.5G",
		     ESCAPED(text));
	return size;
}

static void add_sizes(struct results *results, char *list)
{
	for (const char *text; (text = strsep(&list, ","));) {
		uint64_t size = size_argument(text);

		if (size < PC_MIN_PAGES * PC_PAGE_SIZE || size > MAX_CACHE)
			errx(EXIT_USAGE,
			     "the cache size %s is not from 256k (64 pages) to 16T",
			     ESCAPED(text));
		if (results->nr_sizes == MAX_SIZES)
			errx(EXIT_USAGE, "there are more than %d sizes",
			     MAX_SIZES);
		results->sizes[results->nr_sizes++] = size;
	}
}

static void add_policies(struct results *results, char *list)
{
	for (const char *name; (name = strsep(&list, ","));) {
		int policy = pc_policy_find(name);

		if (policy < 0)
			errx(EXIT_USAGE,
			     "there is no policy '%s'; see pagefs(1)",
			     ESCAPED(name));
		if (results->nr_policies == MAX_POLICIES)
			errx(EXIT_USAGE, "there are more than %d policies",
			     MAX_POLICIES);
		results->policies[results->nr_policies++] = policy;
	}
}

static void take_option(struct replay *replay, int letter, const char *word)
{
	switch (letter) {
	case 'p':
		add_policies(&replay->results, optarg);
		break;
	case 'c':
		add_sizes(&replay->results, optarg);
		break;
	case 'j':
		replay->json = true;
		break;
	case 'f':
		replay->max_folio = size_argument(optarg);
		if (replay->max_folio < PC_PAGE_SIZE ||
		    replay->max_folio > PC_MAX_FOLIO ||
		    !powerof2(replay->max_folio))
			errx(EXIT_USAGE,
			     "--max-folio takes a power of two from 4k to 2M");
		break;
	case 'r':
		replay->readahead = size_argument(optarg);
		break;
	case 's':
		replay->shadow_limit = size_argument(optarg);
		break;
	case 'O':
		replay->results.has_optimum = false;
		break;
	case 'h':
		help();
		exit(EXIT_SUCCESS);
	case 'V':
		puts("pagefs-replay " PACKAGE_VERSION);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_USAGE, "'%s' %s; see --help", ESCAPED(word),
		     letter == ':' ? "needs a value" : "is not an option");
	}
}

static void parse_arguments(struct replay *replay, int argc, char **argv)
{
	static const struct option options[] = {
		{ "cache-size", required_argument, NULL, 'c' },
		{ "help", no_argument, NULL, 'h' },
		{ "json", no_argument, NULL, 'j' },
		{ "max-folio", required_argument, NULL, 'f' },
		{ "no-optimum", no_argument, NULL, 'O' },
		{ "policy", required_argument, NULL, 'p' },
		{ "readahead", required_argument, NULL, 'r' },
		{ "shadow-limit", required_argument, NULL, 's' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct results *results = &replay->results;
	int letter;

	replay->max_folio = replay->readahead = replay->shadow_limit = UNSET;
	results->has_optimum = true;
	while ((letter = getopt_long(argc, argv, ":hV", options, NULL)) != -1)
		take_option(replay, letter, argv[optind - 1]);
	if (optind != argc - 1)
		errx(EXIT_USAGE, "give one trace; see --help");
	replay->path = argv[optind];

	if (!results->nr_sizes)
		add_sizes(results, (char[]){ DEFAULT_SIZES });
	if (!results->nr_policies)
		for (unsigned int i = 0; i < MAX_POLICIES && pc_policy_name(i);
		     i++)
			results->policies[results->nr_policies++] = i;
}

static struct player *new_player(const struct replay *replay, uint64_t size,
				 unsigned int policy)
{
	struct pc_config config;
	struct player *player;

	pc_config_init(&config, size);
	config.policy = policy;
	if (replay->reader.format == TRACE_BLOCKS) {
		config.max_folio = PC_PAGE_SIZE;
		config.tunables.readahead = 0;
	}
	if (replay->max_folio != UNSET)
		config.max_folio = replay->max_folio;
	if (replay->readahead != UNSET)
		config.tunables.readahead = replay->readahead;
	if (replay->shadow_limit != UNSET)
		config.tunables.shadow_limit = replay->shadow_limit;

	errno = -player_new(&config, false, &player);
	if (errno)
		err(EXIT_FAILURE, "cannot make a cache of %s", SIZE_TEXT(size));
	return player;
}

static size_t read_batch(struct replay *replay)
{
	size_t count = 0;
	struct why why;
	int result = 1;

	while (count < BATCH_EVENTS &&
	       (result = reader_next(&replay->reader, &replay->events[count],
				     &why)) > 0)
		count++;
	if (result < 0)
		errx(EXIT_FAILURE, "%s: %s", ESCAPED(replay->path), why.text);
	return count;
}

static void check(int result)
{
	errno = -result;
	if (result)
		err(EXIT_FAILURE, "cannot replay");
}

/* done: how much of the batch that has been read last has been played. */
static void show_progress(const struct replay *replay, uint64_t bytes_before,
			  double done)
{
	const struct lines *lines = &replay->reader.lines;
	static uint64_t next_draw;
	uint64_t now = clock_now();
	struct stat st;

	if (!next_draw)
		next_draw = now + REDRAW_NS;
	if (now < next_draw || !isatty(STDERR_FILENO))
		return;
	next_draw = now + REDRAW_NS;

	fprintf(stderr, "\rreplaying: %ju lines read",
		(uintmax_t)lines->number);
	if (!fstat(fileno(lines->file), &st) && S_ISREG(st.st_mode) &&
	    st.st_size)
		fprintf(stderr, ", %.0f%% done",
			100 *
				((double)bytes_before +
				 done * (double)(lines->bytes - bytes_before)) /
				(double)st.st_size);
	fputs("\033[K", stderr);
}

static void play_batch(struct replay *replay, size_t count,
		       uint64_t bytes_before)
{
	const struct results *results = &replay->results;
	size_t pairs = results->nr_sizes * results->nr_policies;

	for (size_t pair = 0; pair < pairs; pair++) {
		size_t size = pair / results->nr_policies,
		       policy = pair % results->nr_policies;
		struct player **player = &replay->players[size][policy];

		if (!*player)
			*player = new_player(replay, results->sizes[size],
					     results->policies[policy]);
		for (size_t i = 0; i < count; i++)
			check(player_play(*player, &replay->events[i]));
		show_progress(replay, bytes_before,
			      (double)(pair + 1) / (double)pairs);
	}
	for (size_t i = 0; replay->optimum && i < count; i++)
		check(optimum_play(replay->optimum, &replay->events[i]));
}

static void collect(struct replay *replay)
{
	struct results *results = &replay->results;

	for (size_t size = 0; size < results->nr_sizes; size++) {
		for (size_t i = 0; i < results->nr_policies; i++) {
			player_stats(replay->players[size][i],
				     &results->stats[size][i]);
			player_free(replay->players[size][i]);
		}
		if (replay->optimum)
			results->optimum_misses[size] =
				optimum_misses(replay->optimum, size);
	}
	if (replay->optimum)
		optimum_free(replay->optimum);
}

int main(int argc, char **argv)
{
	static struct replay replay;
	struct reader *reader = &replay.reader;
	uint64_t bytes_before = 0;
	size_t count;

	parse_arguments(&replay, argc, argv);
	reader->lines.file = strcmp(replay.path, "-") != 0 ?
				     fopen(replay.path, "re") :
				     stdin;
	if (!reader->lines.file)
		err(EXIT_FAILURE, "%s", ESCAPED(replay.path));
	if (replay.results.has_optimum &&
	    !(replay.optimum = optimum_new(replay.results.sizes,
					   replay.results.nr_sizes)))
		check(-ENOMEM);

	for (; (count = read_batch(&replay));
	     bytes_before = reader->lines.bytes)
		play_batch(&replay, count, bytes_before);
	if (isatty(STDERR_FILENO))
		fputs("\r\033[K", stderr);
	if (!replay.players[0][0])
		errx(EXIT_FAILURE, "%s: the trace is empty",
		     ESCAPED(replay.path));
	if (reader->lost)
		warnx("%s: the recorder lost %ju records", ESCAPED(replay.path),
		      (uintmax_t)reader->lost);
	collect(&replay);
	reader_destroy(reader);

	if (replay.json) {
		results_print_json(&replay.results);
	} else {
		results_print_table(&replay.results);
		results_print_curve(&replay.results);
	}
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_FAILURE, "standard output");
	return EXIT_SUCCESS;
}
