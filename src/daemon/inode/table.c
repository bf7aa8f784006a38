// SPDX-License-Identifier: MIT
/*
 * The table of inodes, and how long each lives.
 *
 * The kernel forgets an inode whenever it likes, but its cached data is still
 * useful. So an inode without references stays on an LRU list while it has
 * pages, shadows or trusted attributes, and the next lookup of its file finds
 * it again.
 */
#include <assert.h>
#include <malloc.h>
#include <search.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/clock.h"
#include "daemon/inode/internal.h"
#include "daemon/source/mount-table.h"

/* Even a small cache may remember this many files. */
#define MIN_LRU 16384
/* More than one, so that the LRU can shrink as inodes join it. */
#define LRU_SCAN 2
/* This many freed inodes are about 4 MiB, which is worth giving back. */
#define TRIM_INODES 4096
/*
 * With a hundredth of the cache, this is what the memory bound leaves for
 * items.
 */
#define MIN_ITEM_BYTES (4UL << 20)

/* A tenth of the shortest tick. */
#define MAX_TIME_OFFSET_NS 100000

/* The inodes that one put has to free, once the table is unlocked. */
struct disposal {
	struct cds_list_head list;
	bool may_close_mappings;
};

static int compare_numbers(const void *a, const void *b)
{
	const struct inode *x = a, *y = b;

	if (x->ino != y->ino)
		return x->ino < y->ino ? -1 : 1;
	return (x->dev > y->dev) - (x->dev < y->dev);
}

static void **bucket_of(struct inode_table *table, const struct inode *key)
{
	return &table->by_number[hash_bucket(key->ino ^ key->dev << 40)];
}

/* False if out of memory, or if another inode has the number. */
static bool hash_locked(struct inode *inode)
{
	struct inode **slot =
		tsearch(inode, bucket_of(inode->table, inode), compare_numbers);

	inode->hashed = slot && *slot == inode;
	return inode->hashed;
}

static void unhash_locked(struct inode *inode)
{
	if (inode->hashed)
		tdelete(inode, bucket_of(inode->table, inode), compare_numbers);
	inode->hashed = false;
}

static bool matches_locked(struct inode *inode, const struct source_attr *attr)
{
	const struct stat *st = &attr->st;
	int64_t birth =
		atomic_load_explicit(&inode->birth, memory_order_relaxed);

	if (inode->ino != st->st_ino || inode->dev != st->st_dev ||
	    inode->type != (st->st_mode & S_IFMT) || inode_is_replaced(inode))
		return false;
	/* An earlier mount's device number may have been given out again. */
	if (is_of_old_mount(inode) && (!birth || birth != attr->birth))
		return false;
	/*
	 * A file with no name never gets one, so this is another with its
	 * number.
	 */
	if (inode_is_unlinked(inode) && st->st_nlink && inode_fd(inode) < 0)
		return false;
	/*
	 * An open file's number cannot have been reused. Its birth can still
	 * change, when overlayfs copies it up.
	 */
	return birth == attr->birth || !birth || !attr->birth ||
	       (inode_ops(inode)->stable_inodes && inode_fd(inode) >= 0);
}

bool inode_matches(struct inode *inode, const struct source_attr *attr)
{
	bool same;

	table_lock(inode);
	/*
	 * Some network filesystems number files afresh whenever the kernel has
	 * forgotten them. inode_try_adopt() follows a regular file. A directory
	 * is known by its name alone, as nobody looks up a working directory.
	 */
	if (!inode_ops(inode)->stable_inodes && S_ISDIR(inode->type) &&
	    S_ISDIR(attr->st.st_mode) && inode->ino != attr->st.st_ino &&
	    !attr->birth) {
		unhash_locked(inode);
		inode->ino = attr->st.st_ino;
		hash_locked(inode);
	}
	same = matches_locked(inode, attr);
	table_unlock(inode);
	return same;
}

void inode_rehash(struct inode *inode, const struct source_attr *attr)
{
	table_lock(inode);
	unhash_locked(inode);
	inode->dev = attr->st.st_dev;
	inode->ino = attr->st.st_ino;
	inode->mount_id = attr->mount_id;
	inode->birth = attr->birth;
	inode->mount_seq = inode_source(inode)->mount_seq;
	hash_locked(inode);
	table_unlock(inode);
}

void inode_unhash(struct inode *inode)
{
	table_lock(inode);
	unhash_locked(inode);
	table_unlock(inode);
}

void inode_note_removed(struct inode *inode)
{
	inode_unhash(inode);
	/* Dirty with no writer: write-back is failing, and rm must end that. */
	if (inode_is_dirty(inode) && !inode_has_writers(inode))
		atomic_store_explicit(&inode->unlinked, true,
				      memory_order_relaxed);
}

static void set_state_locked(struct inode *inode, enum inode_state state)
{
	struct inode_table *table = inode->table;

	assert(inode->state != INODE_EVICTING);
	assert(state == INODE_IN_USE || (!inode->refs && !inode->lookups));
	if (inode->state == INODE_ON_LRU) {
		cds_list_del_init(&inode->lru);
		table->nr_lru--;
	}
	if (state == INODE_ON_LRU) {
		cds_list_add_tail(&inode->lru, &table->lru);
		table->nr_lru++;
	}
	inode->state = state;
}

void inode_get_locked(struct inode *inode)
{
	inode->refs++;
	set_state_locked(inode, INODE_IN_USE);
}

void inode_get(struct inode *inode)
{
	table_lock(inode);
	inode_get_locked(inode);
	table_unlock(inode);
}

static struct inode *with_number_locked(struct inode_table *table,
					const struct source_attr *attr)
{
	struct inode key, **slot;

	key.dev = attr->st.st_dev;
	key.ino = attr->st.st_ino;
	slot = tfind(&key, bucket_of(table, &key), compare_numbers);
	return slot ? *slot : NULL;
}

bool inode_may_take_number(struct inode *inode, const struct source_attr *attr)
{
	bool may;

	table_lock(inode);
	may = inode->names.first && !inode->names.first->next &&
	      !with_number_locked(inode->table, attr);
	table_unlock(inode);
	return may;
}

static struct inode *find_locked(struct inode_table *table,
				 const struct source_attr *attr)
{
	struct inode *inode = with_number_locked(table, attr);

	if (!inode)
		return NULL;
	if (!matches_locked(inode, attr)) {
		/* Its file is gone, and the number has been reused. */
		unhash_locked(inode);
		return NULL;
	}
	inode_get_locked(inode);
	return inode;
}

struct inode *inode_find(struct inode_table *table,
			 const struct source_attr *attr)
{
	struct inode *inode;

	pthread_mutex_lock(&table->lock);
	inode = find_locked(table, attr);
	pthread_mutex_unlock(&table->lock);
	return inode;
}

static struct inode *new_locked(struct inode_table *table,
				const struct source_attr *attr)
{
	struct inode *inode = malloc(sizeof(*inode));

	if (!inode)
		return NULL;
	*inode = (struct inode){
		.table = table,
		.dev = attr->st.st_dev,
		.ino = attr->st.st_ino,
		.mount_id = attr->mount_id,
		.mount_seq = table->source->mount_seq,
		.type = attr->st.st_mode & S_IFMT,
		.generation = ++table->last_generation,
		.state = INODE_IN_USE,
		.refs = 1,
		.data = { .open_lock = PTHREAD_MUTEX_INITIALIZER,
			  .sync_lock = PTHREAD_MUTEX_INITIALIZER },
		.locks.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	if (!hash_locked(inode)) {
		free(inode);
		return NULL;
	}
	change_init(inode, attr);
	inode_fds_init(inode);
	cds_list_add_tail(&inode->all, &table->all);
	table->nr_inodes++;
	table->peak_inodes = MAX(table->peak_inodes, table->nr_inodes);
	return inode;
}

struct inode *inode_obtain(struct inode_table *table,
			   const struct source_attr *attr)
{
	struct inode *inode;

	pthread_mutex_lock(&table->lock);
	inode = find_locked(table, attr);
	if (!inode)
		inode = new_locked(table, attr);
	pthread_mutex_unlock(&table->lock);
	return inode;
}

/* True if freeing the inode would lose data, or break the promise of a pin. */
static bool must_stay_locked(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (!mapping || inode_is_unlinked(inode))
		return false;
	return !inode_ops(inode)->stores_data || pc_is_dirty(mapping) ||
	       (inode->hashed && pc_is_pinned(mapping));
}

static bool has_cached_data_locked(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (!inode->hashed || inode_is_unlinked(inode))
		return false;
	return (mapping && pc_span(mapping)) ||
	       (inode->names.first &&
		trust_left(inode->table, inode->trust.attr_at));
}

static void dispose_locked(struct inode *inode, struct cds_list_head *dispose)
{
	set_state_locked(inode, INODE_EVICTING);
	unhash_locked(inode);
	for (struct name *name = inode->names.first; name; name = name->next)
		name_unhash_locked(name);
	items_drop_locked(inode);
	cds_list_move(&inode->all, dispose);
	inode->table->nr_inodes--;
}

/* Disposes of the oldest if their data is gone, or if there are too many. */
static void shrink_lru_locked(struct inode_table *table,
			      struct cds_list_head *dispose)
{
	for (int i = 0; i < LRU_SCAN && table->nr_lru; i++) {
		struct inode *oldest =
			cds_list_first_entry(&table->lru, struct inode, lru);

		if (!must_stay_locked(oldest) &&
		    (table->nr_lru > table->max_lru ||
		     !has_cached_data_locked(oldest)))
			dispose_locked(oldest, dispose);
		else
			set_state_locked(oldest, INODE_ON_LRU);
	}
}

static void put_locked(struct inode *inode, unsigned int refs, uint64_t lookups,
		       struct disposal *disposal)
{
	assert(inode->state == INODE_IN_USE && inode->refs >= refs);
	inode->refs -= refs;
	inode->lookups -= MIN(lookups, inode->lookups);
	if (inode->refs || inode->lookups)
		return;
	if (must_stay_locked(inode) || has_cached_data_locked(inode)) {
		if (disposal->may_close_mappings)
			shrink_lru_locked(inode->table, &disposal->list);
		set_state_locked(inode, INODE_ON_LRU);
	} else {
		dispose_locked(inode, &disposal->list);
	}
}

/* Readahead in flight may use the names and descriptors until this returns. */
static void close_mapping(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	inode_use_fds(inode);
	if (mapping)
		pc_mapping_close(mapping);
	atomic_store_explicit(&inode->data.mapping, NULL, memory_order_relaxed);
}

static void free_inode(struct inode *inode)
{
	while (inode->names.first) {
		struct name *name = inode->names.first;

		inode->names.first = name->next;
		free(name);
	}
	free(inode);
}

/* malloc keeps freed memory that lies below any still in use, unless asked. */
static bool should_trim_locked(struct inode_table *table)
{
	if (table->peak_inodes - table->nr_inodes <
	    TRIM_INODES + table->nr_inodes / 4)
		return false;
	table->peak_inodes = table->nr_inodes;
	return true;
}

/* A loop, not recursion: each may take a long chain of parents with it. */
static void evict_list(struct inode_table *table, struct disposal *disposal)
{
	bool trim = false;

	while (!cds_list_empty(&disposal->list)) {
		struct inode *inode = cds_list_first_entry(&disposal->list,
							   struct inode, all);

		assert(inode->state == INODE_EVICTING);
		cds_list_del(&inode->all);
		close_mapping(inode);
		inode_fds_destroy(inode);
		pthread_mutex_lock(&table->lock);
		for (struct name *n = inode->names.first; n; n = n->next)
			put_locked(n->parent, 1, 0, disposal);
		trim |= should_trim_locked(table);
		pthread_mutex_unlock(&table->lock);
		free_inode(inode);
	}
	if (trim)
		malloc_trim(0);
}

static void put(struct inode *inode, unsigned int refs, uint64_t lookups)
{
	struct inode_table *table = inode->table;
	/* A directory may be put in the midst of a mapping's I/O. */
	struct disposal disposal = {
		.list = CDS_LIST_HEAD_INIT(disposal.list),
		.may_close_mappings = lookups || !S_ISDIR(inode->type),
	};

	pthread_mutex_lock(&table->lock);
	put_locked(inode, refs, lookups, &disposal);
	pthread_mutex_unlock(&table->lock);
	evict_list(table, &disposal);
}

void inode_put(struct inode *inode)
{
	put(inode, 1, 0);
}

void inode_forget(struct inode *inode, uint64_t lookups)
{
	put(inode, 0, lookups);
}

void inode_give_to_kernel(struct inode *inode)
{
	table_lock(inode);
	inode->lookups++;
	inode->refs--;
	table_unlock(inode);
}

/* With no top, those that have a mapping are wanted. */
static bool is_wanted_locked(struct inode *inode, const struct inode *top)
{
	if (!top)
		return inode_mapping(inode);
	return top == inode->table->root || inode == top ||
	       is_named_below_locked(inode, top);
}

/* The reference to one inode keeps its place in the list for the next step. */
static struct inode *next_wanted(struct inode_table *table,
				 struct cds_list_head *after,
				 const struct inode *top)
{
	struct inode *found = NULL;

	pthread_mutex_lock(&table->lock);
	for (struct cds_list_head *link = after->next;
	     !found && link != &table->all; link = link->next) {
		struct inode *inode = cds_list_entry(link, struct inode, all);

		if (is_wanted_locked(inode, top))
			found = inode;
	}
	if (found)
		inode_get_locked(found);
	pthread_mutex_unlock(&table->lock);
	return found;
}

static int for_each_wanted(struct inode_table *table, const struct inode *top,
			   int (*visit)(struct inode *inode, void *arg),
			   void *arg)
{
	struct inode *inode = next_wanted(table, &table->all, top);
	int result = 0;

	while (inode) {
		struct inode *visited = inode;

		result = visit(visited, arg);
		inode = result ? NULL : next_wanted(table, &visited->all, top);
		inode_put(visited);
	}
	return result;
}

int for_each_mapped_inode(struct inode_table *table,
			  int (*visit)(struct inode *inode, void *arg),
			  void *arg)
{
	return for_each_wanted(table, NULL, visit, arg);
}

int for_each_inode_below(struct inode *top,
			 int (*visit)(struct inode *inode, void *arg),
			 void *arg)
{
	if (!S_ISDIR(top->type))
		return visit(top, arg);
	return for_each_wanted(top->table, top, visit, arg);
}

void inode_table_resize(struct inode_table *table, uint64_t cache_size)
{
	pthread_mutex_lock(&table->lock);
	/* Enough for a cache that is full of one-page files. */
	table->max_lru = MAX(cache_size / PC_PAGE_SIZE, MIN_LRU);
	items_set_budget_locked(table, MIN_ITEM_BYTES + cache_size / 100);
	pthread_mutex_unlock(&table->lock);
}

int inode_table_init(struct inode_table *table, struct source *source,
		     uint64_t cache_size)
{
	/*
	 * These need only differ from those of other mounts, past or present.
	 */
	uint64_t seed = clock_now();
	struct source_attr attr;
	int fd = source_stat(source->root_fd, &attr);

	*table = (struct inode_table){
		.source = source,
		.time_offset_ns = 1 + seed % MAX_TIME_OFFSET_NS,
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.trace.lock = PTHREAD_MUTEX_INITIALIZER,
		.follow_lock = PTHREAD_MUTEX_INITIALIZER,
		.mount_table_fd = open(MOUNT_TABLE, O_RDONLY | O_CLOEXEC),
		.rename_lock = PTHREAD_RWLOCK_INITIALIZER,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.last_generation = seed,
	};
	CDS_INIT_LIST_HEAD(&table->all);
	CDS_INIT_LIST_HEAD(&table->lru);
	CDS_INIT_LIST_HEAD(&table->trust.items);
	if (!fd && (table->wake_fd < 0 || table->mount_table_fd < 0))
		fd = -errno;
	fd_cache_init(&table->fds);
	inode_table_resize(table, cache_size);
	if (fd)
		return fd;
	/* The reference and the descriptor last as long as the mount. */
	table->root = inode_obtain(table, &attr);
	if (!table->root)
		return -ENOMEM;
	fd = SYSCALL(fcntl(source->root_fd, F_DUPFD_CLOEXEC, 0));
	if (fd < 0)
		return fd;
	inode_give_fd(table->root, fd, O_PATH);
	return 0;
}

void inode_table_destroy(struct inode_table *table)
{
	struct inode *inode, *next;

	if (!table->source)
		return;
	cds_list_for_each_entry(inode, &table->all, all)
		close_mapping(inode);
	cds_list_for_each_entry(inode, &table->all, all) {
		unhash_locked(inode);
		for (struct name *n = inode->names.first; n; n = n->next)
			name_unhash_locked(n);
		items_drop_locked(inode);
		inode_fds_destroy(inode);
	}
	close(table->wake_fd);
	close(table->mount_table_fd);
	cds_list_for_each_entry_safe(inode, next, &table->all, all)
		free_inode(inode);
}
