// SPDX-License-Identifier: MIT
/*
 * The table of inodes, and how long each lives.
 *
 * The kernel forgets an inode whenever it likes, but the cache is what we are
 * here for: an inode without references stays in the table while it has cached
 * pages or shadows, and the next lookup of its file finds it again.
 *
 * Every use of the hash table is under inode_table_lock, resizing included, so
 * it needs no RCU read section and a node may be freed once it is deleted.
 */
#include "daemon/inode.h"

#include <stdlib.h>
#include <sys/param.h>
#include <urcu/urcu-memb.h>

#include "daemon/attr.h"
#include "daemon/hold.h"
#include "daemon/mount.h"

#define MIN_BUCKETS 1024
/* Even a small cache may remember this many files. */
#define MIN_FORGOTTEN 16384
/* More than one, so that the list can shrink as inodes join it. */
#define REVIEWS_PER_FORGET 2

pthread_mutex_t inode_table_lock = PTHREAD_MUTEX_INITIALIZER;

static struct cds_lfht *table;
static unsigned long nr_hashed, nr_buckets;
static CDS_LIST_HEAD(all_inodes);
/* Inodes of a source that only their cached data keeps, oldest first. */
static CDS_LIST_HEAD(forgotten);
static unsigned long nr_forgotten, max_forgotten;

struct inode *inode_of(fuse_ino_t id)
{
	return id == FUSE_ROOT_ID ? fs.root : (struct inode *)(uintptr_t)id;
}

fuse_ino_t inode_id(const struct inode *inode)
{
	return inode == fs.root ? FUSE_ROOT_ID : (uintptr_t)inode;
}

static unsigned long hash_of(dev_t dev, ino_t ino)
{
	uint64_t mixed = (ino ^ dev << 40) * 0x9e3779b97f4a7c15;

	return mixed ^ mixed >> 32;
}

static int has_number(struct cds_lfht_node *node, const void *key)
{
	const struct inode *inode = caa_container_of(node, struct inode, hash);
	const struct stat *st = key;

	return inode->ino == st->st_ino && inode->dev == st->st_dev;
}

bool inode_matches_locked(struct inode *inode, const struct sample *sample)
{
	const struct stat *st = &sample->st;
	int64_t birth =
		atomic_load_explicit(&inode->birth, memory_order_relaxed);

	if (inode->ino != st->st_ino || inode->dev != st->st_dev ||
	    inode->type != (st->st_mode & S_IFMT))
		return false;
	/*
	 * An open file's number cannot have been reused. Its birth can still
	 * change, when overlayfs copies it up.
	 */
	return birth == sample->birth || !birth || !sample->birth ||
	       (!fs.remote && inode_any_fd(inode) >= 0);
}

static void hash_locked(struct inode *inode)
{
	if (++nr_hashed > nr_buckets) {
		nr_buckets *= 2;
		cds_lfht_resize(table, nr_buckets);
	}
	cds_lfht_node_init(&inode->hash);
	cds_lfht_add(table, hash_of(inode->dev, inode->ino), &inode->hash);
	inode->hashed = true;
}

static void unhash_locked(struct inode *inode)
{
	if (!inode->hashed)
		return;
	cds_lfht_del(table, &inode->hash);
	inode->hashed = false;
	nr_hashed--;
}

void inode_unhash(struct inode *inode)
{
	pthread_mutex_lock(&inode_table_lock);
	unhash_locked(inode);
	pthread_mutex_unlock(&inode_table_lock);
}

void inode_renumber_locked(struct inode *inode, ino_t ino)
{
	unhash_locked(inode);
	inode->ino = ino;
	hash_locked(inode);
}

static void unforget_locked(struct inode *inode)
{
	if (cds_list_empty(&inode->forgotten))
		return;
	cds_list_del_init(&inode->forgotten);
	nr_forgotten--;
}

void inode_get_locked(struct inode *inode)
{
	inode->refs++;
	unforget_locked(inode);
}

void inode_get(struct inode *inode)
{
	pthread_mutex_lock(&inode_table_lock);
	inode_get_locked(inode);
	pthread_mutex_unlock(&inode_table_lock);
}

static struct inode *find_locked(const struct sample *sample)
{
	struct cds_lfht_iter iter;
	struct cds_lfht_node *node;
	struct inode *inode;

	cds_lfht_lookup(table, hash_of(sample->st.st_dev, sample->st.st_ino),
			has_number, &sample->st, &iter);
	node = cds_lfht_iter_get_node(&iter);
	if (!node)
		return NULL;
	inode = caa_container_of(node, struct inode, hash);
	if (!inode_matches_locked(inode, sample)) {
		/* Its file is gone, and the number has been reused. */
		unhash_locked(inode);
		return NULL;
	}
	inode_get_locked(inode);
	return inode;
}

struct inode *inode_find(const struct sample *sample)
{
	struct inode *inode;

	pthread_mutex_lock(&inode_table_lock);
	inode = find_locked(sample);
	pthread_mutex_unlock(&inode_table_lock);
	return inode;
}

static struct inode *new_locked(const struct sample *sample)
{
	struct inode *inode = malloc(sizeof(*inode));

	if (!inode)
		return NULL;
	*inode = (struct inode){
		.type = sample->st.st_mode & S_IFMT,
		.dev = sample->st.st_dev,
		.ino = sample->st.st_ino,
		.refs = 1,
		.open_lock = PTHREAD_MUTEX_INITIALIZER,
		.write_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP,
	};
	attr_init(inode, sample);
	hold_init(inode);
	CDS_INIT_LIST_HEAD(&inode->forgotten);
	cds_list_add_tail(&inode->all, &all_inodes);
	hash_locked(inode);
	return inode;
}

struct inode *inode_obtain(const struct sample *sample)
{
	struct inode *inode;

	pthread_mutex_lock(&inode_table_lock);
	inode = find_locked(sample);
	if (!inode)
		inode = new_locked(sample);
	pthread_mutex_unlock(&inode_table_lock);
	return inode;
}

/* True if freeing the inode would lose data, or break the promise of a pin. */
static bool must_stay_locked(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (!mapping || inode_is_unlinked(inode))
		return false;
	return fs.scratch || pc_is_dirty(mapping) ||
	       (inode->hashed && pc_is_pinned(mapping));
}

static bool is_worth_keeping_locked(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	return mapping && inode->hashed && !inode_is_unlinked(inode) &&
	       pc_span(mapping);
}

static void condemn_locked(struct inode *inode, struct cds_list_head *dead)
{
	unhash_locked(inode);
	unforget_locked(inode);
	cds_list_move(&inode->all, dead);
}

/* Frees the oldest if their data is gone, or if there are too many. */
static void review_forgotten_locked(struct cds_list_head *dead)
{
	for (int i = 0; i < REVIEWS_PER_FORGET && nr_forgotten; i++) {
		struct inode *oldest = cds_list_first_entry(
			&forgotten, struct inode, forgotten);

		if (!must_stay_locked(oldest) &&
		    (nr_forgotten > max_forgotten ||
		     !is_worth_keeping_locked(oldest))) {
			condemn_locked(oldest, dead);
			continue;
		}
		cds_list_del(&oldest->forgotten);
		cds_list_add_tail(&oldest->forgotten, &forgotten);
	}
}

/* Decides the fate of an inode that has just lost a reference. */
static void review_locked(struct inode *inode, struct cds_list_head *dead)
{
	if (inode->refs || inode->lookups)
		return;
	if (!must_stay_locked(inode) && !is_worth_keeping_locked(inode)) {
		condemn_locked(inode, dead);
	} else if (!fs.scratch) {
		review_forgotten_locked(dead);
		cds_list_add_tail(&inode->forgotten, &forgotten);
		nr_forgotten++;
	}
}

static void close_mapping(struct inode *inode)
{
	struct pc_mapping *mapping = inode_mapping(inode);

	if (mapping)
		pc_mapping_close(mapping);
	atomic_store_explicit(&inode->mapping, NULL, memory_order_relaxed);
}

static void free_inode(struct inode *inode)
{
	while (inode->names) {
		struct name *name = inode->names;

		inode->names = name->next;
		free(name);
	}
	free(inode);
}

/* A list, not recursion: each may take a long chain of parents with it. */
static void bury(struct cds_list_head *dead)
{
	while (!cds_list_empty(dead)) {
		struct inode *inode =
			cds_list_first_entry(dead, struct inode, all);

		cds_list_del(&inode->all);
		/* First, as readahead in flight still uses the names. */
		hold_retire(inode);
		close_mapping(inode);
		hold_destroy(inode);
		pthread_mutex_lock(&inode_table_lock);
		for (struct name *n = inode->names; n; n = n->next) {
			n->parent->refs--;
			review_locked(n->parent, dead);
		}
		pthread_mutex_unlock(&inode_table_lock);
		free_inode(inode);
	}
}

static void drop(struct inode *inode, unsigned int refs, uint64_t lookups)
{
	CDS_LIST_HEAD(dead);

	pthread_mutex_lock(&inode_table_lock);
	inode->refs -= refs;
	inode->lookups -= MIN(lookups, inode->lookups);
	review_locked(inode, &dead);
	pthread_mutex_unlock(&inode_table_lock);
	bury(&dead);
}

void inode_put(struct inode *inode)
{
	drop(inode, 1, 0);
}

void inode_forget(struct inode *inode, uint64_t lookups)
{
	drop(inode, 0, lookups);
}

void inode_give_to_kernel(struct inode *inode)
{
	pthread_mutex_lock(&inode_table_lock);
	inode->lookups++;
	inode->refs--;
	pthread_mutex_unlock(&inode_table_lock);
}

/* The reference to one inode keeps its place in the list for the next step. */
static struct inode *next_mapped(struct cds_list_head *after)
{
	struct inode *found = NULL;

	pthread_mutex_lock(&inode_table_lock);
	for (struct cds_list_head *link = after->next;
	     !found && link != &all_inodes; link = link->next) {
		struct inode *inode = cds_list_entry(link, struct inode, all);

		if (inode_mapping(inode))
			found = inode;
	}
	if (found)
		inode_get_locked(found);
	pthread_mutex_unlock(&inode_table_lock);
	return found;
}

int inode_for_each_mapped(int (*visit)(struct inode *inode, void *arg),
			  void *arg)
{
	struct inode *inode = next_mapped(&all_inodes);
	int result = 0;

	while (inode) {
		struct inode *visited = inode;

		result = visit(visited, arg);
		inode = result ? NULL : next_mapped(&visited->all);
		inode_put(visited);
	}
	return result;
}

void inode_table_resize(uint64_t cache_size)
{
	pthread_mutex_lock(&inode_table_lock);
	/* Enough for a cache that is full of one-page files. */
	max_forgotten = MAX(cache_size / PC_PAGE_SIZE, MIN_FORGOTTEN);
	pthread_mutex_unlock(&inode_table_lock);
}

int inode_table_init(int root_fd)
{
	struct sample sample;
	int err = sample_fd(root_fd, &sample);

	if (err)
		return err;
	nr_buckets = MIN_BUCKETS;
	table = cds_lfht_new_flavor(nr_buckets, nr_buckets, 0, 0,
				    &urcu_memb_flavor, NULL);
	if (!table)
		return -ENOMEM;
	inode_table_resize(fs.options.cache.tunables.cache_size);
	fs.dev = sample.st.st_dev;
	/* This reference and this hold last as long as the mount. */
	fs.root = inode_obtain(&sample);
	if (!fs.root)
		return -ENOMEM;
	inode_hold_with(fs.root, root_fd, O_PATH);
	return 0;
}

void inode_table_destroy(void)
{
	struct inode *inode, *next;

	if (!table)
		return;
	cds_list_for_each_entry(inode, &all_inodes, all) {
		hold_retire(inode);
		close_mapping(inode);
	}
	cds_list_for_each_entry_safe(inode, next, &all_inodes, all) {
		unhash_locked(inode);
		hold_destroy(inode);
		free_inode(inode);
	}
	cds_lfht_destroy(table, NULL);
}
