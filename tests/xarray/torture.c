// SPDX-License-Identifier: MIT
/*
 * Races lockless readers against every kind of writer: torture [SECONDS].
 *
 * Each entry says which indices it was stored for, so a reader can tell a wrong
 * one. Pointers lead to objects that are freed a grace period after they leave
 * the array. Anchors are entries that writers rewrite, split and merge but
 * never remove, so a reader must always find them.
 */
#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "bits.h"
#include "random.h"
#include "xarray-internal.h"

#define READERS 2
#define WRITERS 2

#define MAX_ORDER (2 * XA_SLOT_BITS)
#define WINDOW (4UL << MAX_ORDER) /* writers keep to this... */
#define FAR (1UL << 40) /* ...or its copy here, so that the root moves */
#define ANCHOR_ORDER (XA_SLOT_BITS + 1)
#define ANCHOR_FIRST (2UL << MAX_ORDER)
#define ANCHOR_LAST (ANCHOR_FIRST + (1UL << ANCHOR_ORDER) - 1)
#define ANCHOR_MARK XA_MARK_2

#define require(cond)                                                \
	do {                                                         \
		if (!(cond))                                         \
			errx(1, "line %d: not %s", __LINE__, #cond); \
	} while (0)

struct object {
	unsigned long index; /* overwritten just before it is freed */
};

struct worker {
	pthread_t thread;
	unsigned long random;
	unsigned long steps;
	unsigned int nr_dead;
	struct object *dead[64]; /* erased, and waiting for a grace period */
};

static struct xa_pool *pool;
static struct xarray blocks; /* values of any order */
static struct xarray anchored; /* the same, around the anchors */
static struct xarray objects; /* pointers and values, of order 0 */
static bool stop;

static unsigned long roll(struct worker *self, unsigned long limit)
{
	return random_next(&self->random) % limit;
}

/* Mostly a few slots, where readers and writers meet. */
static unsigned long pick_index(struct worker *self)
{
	unsigned long index = roll(self, roll(self, 2) ? 4 : WINDOW);

	return roll(self, 500) ? index : index + FAR;
}

static struct xarray *pick_array(struct worker *self)
{
	struct xarray *arrays[] = { &blocks, &blocks, &anchored, &objects };

	return arrays[roll(self, 4)];
}

static void *block_value(unsigned long index, unsigned int order)
{
	return xa_mk_value(index >> order << order << 6 | order);
}

static void check_entry(const void *entry, unsigned long index)
{
	unsigned long value = xa_to_value(entry);

	if (xa_is_value(entry))
		require(entry == block_value(index, value & 63));
	else if (entry)
		require(((const struct object *)entry)->index == index);
}

static void read_points(struct worker *self)
{
	struct xarray *xa = pick_array(self);
	unsigned long index = pick_index(self);
	XA_STATE(xas, xa, index);

	for (int i = 0; i < 50; i++)
		check_entry(xa_load(xa, index), index);
	check_entry(xas_load(&xas), index);
	if (!roll(self, 200))
		sched_yield();
	require(xas_get_order(&xas) <= MAX_ORDER);
	check_entry(xas_reload(&xas), index);
	require(xa_load(&anchored, ANCHOR_FIRST + index % (1 << ANCHOR_ORDER)));
}

static void read_range(struct worker *self)
{
	struct xarray *xa = pick_array(self);
	xa_mark_t mark = roll(self, 2) ? XA_PRESENT : roll(self, XA_PRESENT);
	unsigned long next = roll(self, ANCHOR_FIRST);
	bool met_anchor = false;
	XA_STATE(xas, xa, next);
	void *entry;

	while ((entry = mark == XA_PRESENT ?
				xas_find(&xas, ULONG_MAX) :
				xas_find_marked(&xas, ULONG_MAX, mark))) {
		require(xas_index(&xas) >= next);
		check_entry(entry, xas_index(&xas));
		met_anchor |= xas_index(&xas) == ANCHOR_FIRST;
		next = xas_index(&xas) + 1;
		if (!roll(self, 100)) {
			xas_pause(&xas);
			xa_read_unlock();
			xa_read_lock();
		}
	}
	require(met_anchor || xa != &anchored || mark < ANCHOR_MARK);
}

static void *reader(void *arg)
{
	struct worker *self = arg;

	for (; !READ_ONCE(stop); self->steps++) {
		xa_read_lock();
		if (roll(self, 20))
			read_points(self);
		else
			read_range(self);
		xa_read_unlock();
	}
	return NULL;
}

static void free_objects(void *unused, void **entries, unsigned int count)
{
	(void)unused;
	while (count--) {
		struct object *object = *entries++;

		WRITE_ONCE(object->index, ULONG_MAX);
		free(object);
	}
}

static void bury_dead(struct worker *self)
{
	xa_synchronize();
	free_objects(NULL, (void **)self->dead, self->nr_dead);
	self->nr_dead = 0;
}

static void write_object(struct worker *self)
{
	unsigned long index = pick_index(self);
	struct object *object = roll(self, 8) ? NULL : malloc(sizeof(*object));
	void *entry = roll(self, 2) ? block_value(index, 0) : NULL, *old;

	if (object)
		object->index = index;
	old = xa_store(&objects, index, object ? object : entry);
	if (xa_is_err(old))
		free(object);
	else if (old && !xa_is_value(old))
		self->dead[self->nr_dead++] = old;
	if (self->nr_dead == sizeof(self->dead) / sizeof(*self->dead))
		bury_dead(self);
}

/* Around the anchors, writers keep below the anchors' own block. */
static void write_block(struct worker *self, struct xarray *xa)
{
	unsigned long index = pick_index(self) & ~ANCHOR_FIRST;
	unsigned int order = roll(self, 1 + roll(self, MAX_ORDER + 1));
	XA_STATE_ORDER(xas, xa, index, order);

	xa_lock(xa);
	switch (roll(self, 8)) {
	case 0:
		xas_split(&xas, order > 3 ? order : 3);
		break;
	case 1:
		xas_set_mark(&xas, roll(self, 3));
		break;
	case 2:
		xas_clear_mark(&xas, roll(self, 3));
		break;
	case 3:
		if (xas_load(&xas))
			xas_replace(&xas, NULL);
		break;
	default:
		if (roll(self, 2) || xas_get_order(&xas) > order)
			xas_store(&xas, NULL);
		xas_store(&xas, block_value(index, order));
	}
	xa_unlock(xa);
}

static void write_anchor(struct worker *self)
{
	XA_STATE_ORDER(xas, &anchored, ANCHOR_FIRST, ANCHOR_ORDER);

	xa_lock(&anchored);
	if (roll(self, 2))
		xas_store(&xas, block_value(ANCHOR_FIRST, ANCHOR_ORDER));
	else
		xas_split(&xas, roll(self, ANCHOR_ORDER));
	xa_unlock(&anchored);
}

static void trim(struct worker *self)
{
	static const struct xa_reap how = { .entries = free_objects };
	struct xarray *xa = pick_array(self);
	unsigned long first = roll(self, 2) ? pick_index(self) : 0;
	unsigned long last = roll(self, 2) ? first + pick_index(self) : ~0UL;
	unsigned int keep = roll(self, 2) ? roll(self, 8) : 0;
	struct xa_cut cut;

	xa_cut_init(&cut, xa);
	xa_lock(xa);
	xa_trim_locked(&cut, first, last,
		       xa == &anchored ? keep | XA_MARK_BIT(ANCHOR_MARK) :
					 keep);
	require(!xa_check(xa));
	xa_unlock(xa);
	xa_synchronize();
	while (!xa_cut_reap(&cut, 1 + roll(self, 100), &how))
		;
}

/* The shrinker must be done with an array by the time it is destroyed. */
static void live_briefly(void)
{
	struct xarray *xa = malloc(sizeof(*xa));

	require(xa);
	xa_init_pool(xa, pool, XA_FLAGS_TRACK_VALUES);
	for (unsigned long leaf = 0; leaf < 20; leaf++)
		xa_store(xa, leaf * XA_SLOTS, xa_mk_value(0));
	xa_destroy(xa);
	free(xa);
}

static void write_rarely(struct worker *self)
{
	switch (roll(self, 16)) {
	case 0:
		trim(self);
		break;
	case 1:
		xa_destroy(&blocks);
		break;
	case 2:
		xa_pool_release(pool);
		break;
	case 3:
		xa_store_range(&blocks, roll(self, 100), WINDOW, NULL);
		break;
	case 4:
	case 5:
		xa_pool_fail_after(pool, roll(self, 10));
		break;
	case 6:
	case 7:
	case 8:
		live_briefly();
		break;
	default:
		xa_pool_shrink(pool, 1 + roll(self, 50), NULL);
	}
}

static void *writer(void *arg)
{
	struct worker *self = arg;

	for (; !READ_ONCE(stop); self->steps++) {
		unsigned long ticket = roll(self, 100);

		if (ticket < 1)
			write_rarely(self);
		else if (ticket < 5)
			write_anchor(self);
		else if (ticket < 25)
			write_object(self);
		else
			write_block(self, ticket < 40 ? &anchored : &blocks);
	}
	bury_dead(self);
	return NULL;
}

static void set_up(void)
{
	XA_STATE_ORDER(xas, &anchored, ANCHOR_FIRST, ANCHOR_ORDER);

	pool = xa_pool_new();
	require(pool);
	xa_init_pool(&blocks, pool, XA_FLAGS_TRACK_VALUES);
	xa_init_pool(&objects, pool, XA_FLAGS_TRACK_VALUES);
	xa_init_pool(&anchored, pool, 0);
	xa_lock(&anchored);
	xas_store(&xas, block_value(ANCHOR_FIRST, ANCHOR_ORDER));
	xas_set_mark(&xas, ANCHOR_MARK);
	xa_unlock(&anchored);
}

static void tear_down(void)
{
	static const struct xa_reap how = { .entries = free_objects };
	struct xa_pool_stats stats;

	require(xa_load(&anchored, ANCHOR_LAST));
	require(!xa_trim(&objects, 0, ULONG_MAX, 0, &how));
	xa_destroy(&blocks);
	xa_destroy(&anchored);
	xa_barrier();
	xa_pool_stats(pool, &stats);
	require(!stats.nodes && !stats.value_nodes && !stats.deferred);
	xa_pool_free(pool);
}

int main(int argc, char **argv)
{
	static struct worker workers[READERS + WRITERS];
	long seconds = argc > 1 ? strtol(argv[1], NULL, 10) : 2;
	unsigned long seed, steps[2] = { 0, 0 };

	if (argc > 2 || seconds < 1)
		errx(2, "usage: %s [SECONDS]", argv[0]);
	seed = choose_seed();
	set_up();
	for (int i = 0; i < READERS + WRITERS; i++) {
		workers[i].random = random_next(&seed);
		require(!pthread_create(&workers[i].thread, NULL,
					i < READERS ? reader : writer,
					&workers[i]));
	}
	sleep(seconds);
	WRITE_ONCE(stop, true);
	for (int i = 0; i < READERS + WRITERS; i++) {
		pthread_join(workers[i].thread, NULL);
		steps[i >= READERS] += workers[i].steps;
	}
	require(steps[0] && steps[1]);
	tear_down();
	printf("%u slots: %lu read sections raced %lu writes\n", XA_SLOTS,
	       steps[0], steps[1]);
	return 0;
}
