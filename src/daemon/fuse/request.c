// SPDX-License-Identifier: MIT
/*
 * What is done for a request before its handler runs, and if it is abandoned.
 */

#include "daemon/fuse/ops.h"

/* Linux 6.18. It has the arguments of FUSE_COPY_FILE_RANGE. */
#define COPY_FILE_RANGE_64 53

enum trait {
	/* Its handler always needs the source. Others say so when they do. */
	WAITS = 1 << 0,
	NAMES = 1 << 1, /* it uses the names in a directory */
	CHANGES = 1 << 2,
	HANDLE = 1 << 3, /* its arguments start with a handle */
	SECOND_NODE = 1 << 4, /* or with another inode */
};

static const uint8_t traits[] = {
	[FUSE_LOOKUP] = NAMES,
	[FUSE_SETATTR] = WAITS | CHANGES,
	[FUSE_SYMLINK] = WAITS | NAMES | CHANGES,
	[FUSE_MKNOD] = WAITS | NAMES | CHANGES,
	[FUSE_MKDIR] = WAITS | NAMES | CHANGES,
	[FUSE_UNLINK] = WAITS | NAMES | CHANGES,
	[FUSE_RMDIR] = WAITS | NAMES | CHANGES,
	[FUSE_RENAME] = WAITS | NAMES | CHANGES | SECOND_NODE,
	[FUSE_RENAME2] = WAITS | NAMES | CHANGES | SECOND_NODE,
	[FUSE_LINK] = WAITS | NAMES | CHANGES | SECOND_NODE,
	[FUSE_CREATE] = WAITS | NAMES | CHANGES,
	[FUSE_TMPFILE] = WAITS | NAMES,
	[FUSE_READ] = HANDLE,
	[FUSE_WRITE] = HANDLE | CHANGES,
	[FUSE_STATFS] = WAITS,
	[FUSE_FSYNC] = HANDLE,
	[FUSE_SETXATTR] = WAITS | CHANGES,
	[FUSE_REMOVEXATTR] = WAITS | CHANGES,
	[FUSE_FLUSH] = HANDLE,
	[FUSE_READDIR] = NAMES | HANDLE,
	[FUSE_READDIRPLUS] = NAMES | HANDLE,
	[FUSE_FSYNCDIR] = WAITS | HANDLE,
	[FUSE_GETLK] = WAITS | HANDLE,
	[FUSE_SETLK] = WAITS | HANDLE,
	[FUSE_SETLKW] = WAITS | HANDLE,
	[FUSE_IOCTL] = HANDLE,
	[FUSE_FALLOCATE] = WAITS | HANDLE | CHANGES,
	[FUSE_LSEEK] = HANDLE,
	[FUSE_COPY_FILE_RANGE] = WAITS | HANDLE | CHANGES,
};

/* The inodes and handles that a request names. Any may be NULL. */
struct named {
	struct inode *inodes[2];
	struct open_file *files[2];
};

static unsigned int traits_of(const struct fuse_in_header *in)
{
	uint32_t opcode = in->opcode == COPY_FILE_RANGE_64 ?
				  FUSE_COPY_FILE_RANGE :
				  in->opcode;

	return opcode < sizeof(traits) ? traits[opcode] : 0;
}

/* Calls on a network source take long enough to be worth overlapping. */
static bool may_wait(struct pagefs *fs, uint32_t opcode)
{
	if (!loop_may_wait())
		return false;
	if (fs->source->ops->caches_attrs && opcode != FUSE_WRITE)
		loop_hand_over();
	return true;
}

bool request_may_wait(fuse_req_t req)
{
	if (may_wait(fs_of(req), current_call->in->opcode))
		return true;
	fuse_reply_none(req);
	return false;
}

static bool admit(void *fs, const struct fuse_in_header *in)
{
	/*
	 * Or a write could land in the directory that a new mount has hidden.
	 */
	if (in->nodeid == FUSE_ROOT_ID && (traits_of(in) & NAMES))
		follow_source(fs);
	return !(traits_of(in) & WAITS) || may_wait(fs, in->opcode);
}

static struct named named_by(struct pagefs *fs, const struct fuse_in_header *in)
{
	const struct fuse_copy_file_range_in *copy = (const void *)(in + 1);
	const uint64_t *first = (const void *)(in + 1);
	struct named named = { .inodes[0] = inode_of_node(fs, in->nodeid) };

	if (traits_of(in) & HANDLE)
		named.files[0] = (void *)(uintptr_t)*first;
	if (traits_of(in) & SECOND_NODE)
		named.inodes[1] = inode_of_node(fs, *first);
	if (in->opcode == FUSE_COPY_FILE_RANGE ||
	    in->opcode == COPY_FILE_RANGE_64) {
		named.inodes[1] = inode_of_node(fs, copy->nodeid_out);
		named.files[1] = (void *)(uintptr_t)copy->fh_out;
	}
	return named;
}

static void hold(void *fs, const struct fuse_in_header *in)
{
	struct named named = named_by(fs, in);

	for (int i = 0; i < 2; i++) {
		if (named.inodes[i])
			inode_get(named.inodes[i]);
		if (named.files[i])
			atomic_fetch_add_explicit(&named.files[i]->refs, 1,
						  memory_order_relaxed);
	}
}

/* If the call changed something after all, the kernel has not been told. */
static void release(void *fs, const struct fuse_in_header *in, bool changed)
{
	struct named named = named_by(fs, in);

	for (int i = 0; i < 2; i++) {
		if (named.files[i])
			open_file_put(named.files[i]);
		if (!named.inodes[i])
			continue;
		if (changed && (traits_of(in) & CHANGES))
			refresh_tree(fs, named.inodes[i]);
		inode_put(named.inodes[i]);
	}
}

struct loop_hooks request_hooks(struct pagefs *fs)
{
	return (struct loop_hooks){ admit, hold, release, fs };
}
