/* SPDX-License-Identifier: MIT */
/*
 * A map under test. The operations are whole loops, so that each map's calls
 * are made directly and its inline code is inlined.
 */
#ifndef BENCH_XARRAY_PEER_H
#define BENCH_XARRAY_PEER_H

/* One thread's share. Entry number i has the key i * stride, and the value i.
 */
struct job {
	unsigned long first, end; /* entry numbers */
	unsigned long stride;
	unsigned long count; /* of entries in the whole map */
	int shared; /* other threads are at work too */
};

/* Returns the sum of the values that it stored, found or removed. */
typedef unsigned long peer_op(const struct job *job);

struct peer {
	void (*init)(unsigned long count); /* these four may be NULL */
	void (*thread_start)(void);
	void (*thread_end)(void);
	void (*settle)(void); /* waits until deferred freeing is done */
	peer_op *store; /* in ascending order, a call for each */
	peer_op *load;
	peer_op *load_random; /* of entry pick(i, count), for each i */
	peer_op *iterate;
	peer_op *erase;
	peer_op *erase_batched; /* and so may these three */
	void (*destroy)(void);
	unsigned long (*trim)(void); /* returns how many went */
};

extern const struct peer xarray_peer, judy_peer, lfht_peer;

static inline unsigned long scramble(unsigned long n)
{
	n *= 0x9e3779b97f4a7c15UL;
	return (n ^ n >> 32) * 0xd6e8feb86659fd93UL;
}

/* The @i-th of a fixed random sequence of numbers below @count. */
static inline unsigned long pick(unsigned long i, unsigned long count)
{
	return (unsigned __int128)scramble(i) * count >> 64;
}

/* Defines the two load operations, given how to get the value of a key. */
#define DEFINE_LOADS(value_of)                                        \
	static unsigned long load(const struct job *job)              \
	{                                                             \
		const struct job j = *job;                            \
		unsigned long sum = 0;                                \
                                                                      \
		for (unsigned long i = j.first; i < j.end; i++)       \
			sum += value_of(i * j.stride);                \
		return sum;                                           \
	}                                                             \
                                                                      \
	static unsigned long load_random(const struct job *job)       \
	{                                                             \
		const struct job j = *job;                            \
		unsigned long sum = 0;                                \
                                                                      \
		for (unsigned long i = j.first; i < j.end; i++)       \
			sum += value_of(pick(i, j.count) * j.stride); \
		return sum;                                           \
	}

#endif
