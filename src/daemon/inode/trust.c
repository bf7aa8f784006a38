// SPDX-License-Identifier: MIT
/* Decides whether an answer of the source is still trusted. */

#include <sys/param.h>

#include "daemon/inode/internal.h"

/* Thirty years, which cannot overflow a sum with the clock. */
#define LONGEST_MS (1000000000ULL * 1000)

/* The clock is read after the event, so a later stamp is always right too. */
static void stamp(_Atomic uint64_t *time)
{
	uint64_t now = clock_now(), old = atomic_load(time);

	while (old < now && !atomic_compare_exchange_weak(time, &old, now))
		continue;
}

void trust_set_period(struct inode_table *table, uint64_t ms)
{
	stamp(&table->trust.since);
	atomic_store(&table->trust.period_ns, MIN(ms, LONGEST_MS) * NS_PER_MS);
}

uint64_t trust_left(struct inode_table *table, uint64_t asked_at)
{
	uint64_t period = atomic_load(&table->trust.period_ns), now;

	if (!period || asked_at <= atomic_load(&table->trust.since))
		return 0;
	now = clock_now();
	return asked_at + period > now ? asked_at + period - now : 0;
}

void trust_note_change(struct inode *inode)
{
	stamp(&inode->trust.changed_at);
}

void trust_end(struct inode *inode)
{
	stamp(&inode->trust.changed_at);
	stamp(&inode->trust.refreshed_at);
}

bool trusts_answer(struct inode *inode, uint64_t asked_at)
{
	return asked_at >= atomic_load(&inode->trust.changed_at) &&
	       trust_left(inode->table, asked_at);
}

bool trusts_identity(struct inode *inode, uint64_t asked_at)
{
	return asked_at >= atomic_load(&inode->trust.refreshed_at) &&
	       trust_left(inode->table, asked_at);
}

bool trusts_data(struct inode *inode)
{
	return trusts_identity(inode, atomic_load(&inode->trust.data_at));
}

void trust_note_attr_locked(struct inode *inode, const struct source_attr *attr)
{
	if (!table_trusts(inode->table) ||
	    attr->asked_at <= inode->change.attr.asked_at)
		return;
	inode->change.attr = *attr;
	atomic_store(&inode->trust.attr_at, attr->asked_at);
}

bool trusted_attr(struct inode *inode, struct source_attr *attr)
{
	if (!trusts_answer(inode, atomic_load(&inode->trust.attr_at)))
		return false;
	pthread_mutex_lock(&inode->change.lock);
	*attr = inode->change.attr;
	pthread_mutex_unlock(&inode->change.lock);
	return true;
}
