// SPDX-License-Identifier: MIT
/* Keeps a regular file's mapping in step with the source. */
#include "daemon/file.h"

#include <unistd.h>

#include "daemon/attr.h"
#include "daemon/hold.h"
#include "daemon/mount.h"
#include "daemon/privs.h"
#include "daemon/storage.h"

struct resize {
	struct inode *inode;
	struct sample *sample;
	uint64_t size;
};

static int measure(void *arg)
{
	struct resize *resize = arg;
	int err = attr_restamp(resize->inode, resize->sample);

	resize->size = resize->sample->st.st_size;
	return err;
}

static int map_locked(struct inode *inode, uint64_t size)
{
	struct pc_mapping *mapping = pc_mapping_new(
		fs.cache, fs.scratch ? NULL : &source_storage, inode, size);

	if (!mapping)
		return -ENOMEM;
	atomic_store_explicit(&inode->mapping, mapping, memory_order_release);
	return 0;
}

int file_revalidate(struct inode *inode, struct sample *sample)
{
	bool stale = attr_check(inode, sample);
	struct resize resize = { inode, sample, sample->st.st_size };
	int err = 0;

	if (stale)
		privs_set_lacks_caps(inode, false);
	if (inode_mapping(inode) && (!stale || inode_is_dirty(inode)))
		return 0;

	pthread_mutex_lock(&inode->open_lock);
	markers_spoil(inode);
	if (!inode_mapping(inode))
		err = map_locked(inode, resize.size);
	if (!err && stale)
		err = pc_refresh(inode_mapping(inode), &resize.size, measure,
				 &resize);
	pthread_mutex_unlock(&inode->open_lock);
	/* A file with dirty pages is never judged stale. */
	if (err || !stale)
		return err == -EBUSY ? 0 : err;
	atomic_store_explicit(&inode->changed_outside, true,
			      memory_order_relaxed);
	return 1;
}

void file_attributes(struct inode *inode, struct sample *sample)
{
	/* If this fails, the next open tries again, and reports it. */
	if (attr_is_suspect(inode, sample) && inode_hold(inode, NULL) >= 0) {
		file_revalidate(inode, sample);
		inode_unhold(inode);
	}
	attr_present(inode, sample);
}

static int truncate_source(void *arg)
{
	struct resize *resize = arg;

	return SYSCALL(
		ftruncate(inode_fd(resize->inode, FD_WRITE), resize->size));
}

int file_truncate(struct inode *inode, uint64_t size)
{
	struct resize resize = { inode, NULL, size };
	int err;

	pthread_mutex_lock(&inode->open_lock);
	markers_spoil(inode);
	err = pc_truncate(inode_mapping(inode), size,
			  fs.scratch ? NULL : truncate_source, &resize);
	pthread_mutex_unlock(&inode->open_lock);
	if (!err)
		attr_touch(inode);
	return err;
}

static int make_durable(struct inode *inode, enum sync_level level)
{
	int fd = inode_any_fd(inode);
	int err = SYSCALL(level == SYNC_DATA ? fdatasync(fd) : fsync(fd));

	if (err != -EBADF)
		return err;
	/* Nobody has it open, so that was O_PATH. */
	fd = inode_hold_data(inode, O_RDONLY, NULL);
	if (fd < 0)
		return fd;
	err = SYSCALL(fsync(fd));
	inode_unhold(inode);
	return err;
}

int file_sync(struct inode *inode, enum sync_level level)
{
	struct pc_mapping *mapping = inode_mapping(inode);
	int err;

	if (fs.scratch || !S_ISREG(inode->type))
		return 0;
	err = inode_hold(inode, NULL);
	if (err < 0)
		return err;
	err = mapping ? pc_sync(mapping, 0, PC_TO_END) : 0;
	if (!err)
		err = storage_flush(inode);
	if (!err)
		attr_settle(inode);
	if (!err && level != SYNC_TO_SOURCE)
		err = make_durable(inode, level);
	inode_unhold(inode);
	return err;
}
