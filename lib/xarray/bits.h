/* SPDX-License-Identifier: MIT */
/*
 * Bitmaps with one bit for each slot of a node. One writer changes a bitmap at
 * a time, so no update needs a locked instruction; words are read and written
 * whole because lockless readers scan them.
 */
#ifndef XARRAY_BITS_H
#define XARRAY_BITS_H

#include <stdbool.h>

/* The width of a node is a build constant. Tests use 3, to get tall trees. */
#ifndef XA_SLOT_BITS
#define XA_SLOT_BITS 6
#endif
#define XA_SLOTS (1U << XA_SLOT_BITS)
#define XA_WORDS ((XA_SLOTS + 63) / 64)

#define READ_ONCE(var) __atomic_load_n(&(var), __ATOMIC_RELAXED)
#define load_acquire(var) __atomic_load_n(&(var), __ATOMIC_ACQUIRE)
#define WRITE_ONCE(var, val) __atomic_store_n(&(var), val, __ATOMIC_RELAXED)
#define store_release(var, val) __atomic_store_n(&(var), val, __ATOMIC_RELEASE)

#define likely(cond) __builtin_expect(!!(cond), 1)
#define unlikely(cond) __builtin_expect(!!(cond), 0)
#define always_inline inline __attribute__((__always_inline__))
#define noinline __attribute__((__noinline__))

struct xa_bits {
	unsigned long word[XA_WORDS];
};

/* The remainder tells the compiler when there is only one word. */
static inline unsigned int bits_word(unsigned int bit)
{
	return bit / 64 % XA_WORDS;
}

static inline bool bits_test(const struct xa_bits *bits, unsigned int bit)
{
	return READ_ONCE(bits->word[bits_word(bit)]) >> (bit % 64) & 1;
}

static inline void bits_set(struct xa_bits *bits, unsigned int bit)
{
	unsigned long *word = &bits->word[bits_word(bit)];

	WRITE_ONCE(*word, *word | 1UL << (bit % 64));
}

static inline void bits_clear(struct xa_bits *bits, unsigned int bit)
{
	unsigned long *word = &bits->word[bits_word(bit)];

	WRITE_ONCE(*word, *word & ~(1UL << (bit % 64)));
}

static inline void bits_assign(struct xa_bits *bits, unsigned int bit, bool on)
{
	if (on)
		bits_set(bits, bit);
	else
		bits_clear(bits, bit);
}

static inline bool bits_any(const struct xa_bits *bits)
{
	for (unsigned int i = 0; i < XA_WORDS; i++)
		if (READ_ONCE(bits->word[i]))
			return true;
	return false;
}

static inline unsigned int bits_count(const struct xa_bits *bits)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < XA_WORDS; i++)
		count += __builtin_popcountl(bits->word[i]);
	return count;
}

static inline unsigned int bits_scan(const struct xa_bits *bits,
				     unsigned int from, unsigned long invert)
{
	for (; from < XA_SLOTS; from = (from | 63) + 1) {
		unsigned long word = READ_ONCE(bits->word[bits_word(from)]);

		word = (word ^ invert) >> (from % 64);
		if (word)
			return from + __builtin_ctzl(word);
	}
	return XA_SLOTS;
}

/* The first set bit at or after @from, or XA_SLOTS. */
static inline unsigned int bits_next(const struct xa_bits *bits,
				     unsigned int from)
{
	return bits_scan(bits, from, 0);
}

static inline unsigned int bits_next_clear(const struct xa_bits *bits,
					   unsigned int from)
{
	return bits_scan(bits, from, ~0UL);
}

/* Removes and returns the lowest bit of a private bitmap, or XA_SLOTS. */
static inline unsigned int bits_pop(struct xa_bits *bits)
{
	for (unsigned int i = 0; i < XA_WORDS; i++) {
		unsigned long word = bits->word[i];

		if (word) {
			bits->word[i] = word & (word - 1);
			return i * 64 + __builtin_ctzl(word);
		}
	}
	return XA_SLOTS;
}

/* Visits the bits that are set as the loop starts. For writers only. */
#define bits_for_each(bit, bits)            \
	for (struct xa_bits left_ = (bits); \
	     ((bit) = bits_pop(&left_)) < XA_SLOTS;)

/* The bits from @first to @last. */
static inline struct xa_bits bits_range(unsigned int first, unsigned int last)
{
	struct xa_bits bits = { { 0 } };

	for (unsigned int i = bits_word(first); i <= bits_word(last); i++)
		bits.word[i] = ~0UL;
	bits.word[bits_word(first)] &= ~0UL << (first % 64);
	bits.word[bits_word(last)] &= ~0UL >> (63 - last % 64);
	return bits;
}

static inline struct xa_bits bits_and(struct xa_bits a, struct xa_bits b)
{
	for (unsigned int i = 0; i < XA_WORDS; i++)
		a.word[i] &= b.word[i];
	return a;
}

static inline void bits_add(struct xa_bits *bits, struct xa_bits more)
{
	for (unsigned int i = 0; i < XA_WORDS; i++)
		WRITE_ONCE(bits->word[i], bits->word[i] | more.word[i]);
}

static inline void bits_remove(struct xa_bits *bits, struct xa_bits gone)
{
	for (unsigned int i = 0; i < XA_WORDS; i++)
		WRITE_ONCE(bits->word[i], bits->word[i] & ~gone.word[i]);
}

#endif
