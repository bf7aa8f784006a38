// SPDX-License-Identifier: MIT
/*
 * Draws a close-to-open worker's operations: which one, from which side, and
 * whether on a descriptor that is open already or on one opened for it.
 *
 * Some faults need a run of certain calls with no other in between. So the work
 * comes in rounds, and each round leaves out a random part of the mix (swarm
 * testing).
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/pagefs-ioctl.h"
#include "cto.h"

#define ALL_SIDES (1 << MOUNT | 1 << SECOND | 1 << SOURCE)
#define MOUNTS (1 << MOUNT | 1 << SECOND)
#define MAX_ROUND 60
/* Several clock ticks, for attributes to expire and times to be trusted. */
#define MAX_PAUSE_US 40000
/* pagefs distrusts a time in whole seconds until it is this old. */
#define LONG_PAUSE_SECONDS 4

static struct {
	int max_held;
	bool reopens; /* many operations open and close for themselves */
} this_round;

static void hold_open(enum side side)
{
	if (nr_open_descriptors() < this_round.max_held)
		open_file(side, random_below(2));
}

static void close_one(enum side side)
{
	struct descriptor *d = pick_descriptor(side, false);

	if (d)
		close_file(d);
}

static void pause_worker(enum side side)
{
	(void)side;
	history_add("pause");
	if (settings.sftp && !random_below(12))
		for (int i = 0; i < 10 * LONG_PAUSE_SECONDS && !stopping(); i++)
			usleep(100000);
	usleep(random_below(MAX_PAUSE_US));
}

/* Each has one of the two functions. */
static struct operation {
	const char *name;
	unsigned int weight; /* out of 100 */
	unsigned int sides;
	void (*on_side)(enum side side);
	void (*on_descriptor)(struct descriptor *d);
	bool writes;
	unsigned int sides_this_round;
} operations[] = {
	{ "open", 60, ALL_SIDES, .on_side = hold_open },
	{ "close", 40, ALL_SIDES, .on_side = close_one },
	{ "replace", 6, ALL_SIDES, .on_side = replace_file },
	{ "remove", 3, ALL_SIDES, .on_side = remove_file },
	{ "pause", 6, ALL_SIDES, .on_side = pause_worker },
	{ "read", 100, ALL_SIDES, .on_descriptor = cto_read },
	{ "mmap", 40, MOUNTS, .on_descriptor = cto_mmap },
	{ "sendfile", 60, MOUNTS, .on_descriptor = cto_sendfile },
	{ "fstat", 30, MOUNTS, .on_descriptor = cto_fstat },
	{ "write", 100, ALL_SIDES, .on_descriptor = cto_write, .writes = true },
	{ "append", 60, ALL_SIDES, .on_descriptor = cto_append,
	  .writes = true },
	{ "store", 15, MOUNTS, .on_descriptor = cto_store, .writes = true },
	{ "truncate", 20, ALL_SIDES, .on_descriptor = cto_truncate,
	  .writes = true },
	{ "fsync", 3, MOUNTS, .on_descriptor = cto_fsync, .writes = true },
	{ "writeback", 25, MOUNTS, .on_descriptor = cto_writeback,
	  .writes = true },
	{ "race", 15, MOUNTS, .on_descriptor = cto_race, .writes = true },
};

static unsigned int parse_side(const char *name)
{
	for (enum side side = 0; side < NR_SIDES; side++)
		if (!strcmp(name, side_names[side]))
			return 1 << side;
	errx(2, "there is no side '%s'", name);
}

static size_t parse_operation(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		if (!strcmp(name, operations[i].name))
			return i;
	errx(2, "there is no operation '%s'", name);
}

void cto_restrict(char *list, bool only)
{
	unsigned int listed[ARRAY_SIZE(operations)] = { 0 };

	while (list) {
		char *side = strsep(&list, ",");
		size_t i = parse_operation(strsep(&side, "@"));

		listed[i] |= side ? parse_side(side) : ALL_SIDES;
	}
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++)
		operations[i].sides &= only ? listed[i] : ~listed[i];
}

/* Returns false if that has left no operation. */
static bool draw_mix(void)
{
	unsigned int sides = settings.second && random_below(2) ?
				     ALL_SIDES :
				     ALL_SIDES & ~(1 << SECOND);
	unsigned int left = 0;

	this_round.max_held = random_below(2) ? 1 : MAX_HELD;
	this_round.reopens = random_below(2);
	for (size_t i = 0; i < ARRAY_SIZE(operations); i++) {
		struct operation *op = &operations[i];

		op->sides_this_round = op->sides & sides;
		for (enum side side = 0; side < NR_SIDES; side++)
			if (!random_below(3))
				op->sides_this_round &= ~(1 << side);
		left |= op->sides_this_round;
	}
	return left;
}

static const struct operation *draw_operation(enum side *side)
{
	static const enum side sides[] = { MOUNT,  MOUNT,  MOUNT,
					   SECOND, SOURCE, SOURCE };
	const struct operation *op;

	do {
		op = &operations[random_below(ARRAY_SIZE(operations))];
		*side = sides[random_below(ARRAY_SIZE(sides))];
	} while (random_below(100) >= op->weight ||
		 !(op->sides_this_round & 1 << *side));
	return op;
}

/*
 * close() returns before the daemon handles RELEASE, which writes back what
 * other descriptors have dirtied since. Wait for that before another side acts.
 */
static void await_releases(enum side side)
{
	const char *dir = side == MOUNT ? settings.dir : settings.second;
	int fd;

	if (settings.plain || settings.background_writeback ||
	    !file_has_pending(current, side))
		return;
	fd = must(open(dir, O_RDONLY), dir);
	must(ioctl(fd, PAGEFS_IOC_SETTLE), "settle");
	close(fd);
}

static void run(const struct operation *op, enum side side)
{
	struct descriptor *d;

	if (op->on_side) {
		op->on_side(side);
		return;
	}
	d = pick_descriptor(side, op->writes);
	if (d && (!this_round.reopens || random_below(3))) {
		op->on_descriptor(d);
		return;
	}
	d = open_file(side, op->writes);
	op->on_descriptor(d);
	if (this_round.reopens || side == SOURCE ||
	    nr_open_descriptors() > this_round.max_held)
		close_file(d);
}

static void on_sigbus(int signal)
{
	(void)signal;
	/* Only a memcpy() of ours raises it, so no lock of libc's is held. */
	/* NOLINTNEXTLINE(bugprone-signal-handler) */
	fail("SIGBUS within the file");
}

/* Whatever the mix, no file stays at the largest size, or small, for long. */
static void resize_at_times(void)
{
	struct descriptor *d;

	if (current->size < CTO_MAX_SIZE && random_below(16))
		return;
	d = open_file(SOURCE, true);
	truncate_to(d, 0);
	truncate_to(d, draw_size());
	close_file(d);
}

/* Has one of the readers, if the options leave it, open the mount's file. */
static void look_afresh(void)
{
	const struct operation *op;

	do
		op = &operations[random_below(ARRAY_SIZE(operations))];
	while (!op->on_descriptor || op->writes);
	if (!(op->sides & 1 << MOUNT))
		return;
	run(op, MOUNT);
	close_all();
}

/* One round: some operations, after which every descriptor is closed. */
void cto_step(void)
{
	enum side side, previous = SOURCE;

	if (!current) {
		signal(SIGBUS, on_sigbus);
		create_file(SOURCE);
	}
	resize_at_times();
	for (int tries = 0; !draw_mix(); tries++)
		if (tries == 1000)
			errx(2, "the options leave no operation");
	for (int count = random_below(MAX_ROUND); count >= 0; count--) {
		const struct operation *op = draw_operation(&side);

		if (side != previous)
			await_releases(previous);
		previous = side;
		run(op, side);
		check_source_mtime();
		count_call();
	}
	close_all();
	check_source_mtime();
	check_whole_file(SOURCE);
	look_afresh();
	file_prune(current);
}
