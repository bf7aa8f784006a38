/* SPDX-License-Identifier: MIT */
/*
 * Reading a directory at any offset, from the source or from a trusted listing.
 * Every offset fits in 31 bits, as 32-bit programs need. The caller keeps other
 * threads away from a stream.
 */

#ifndef DAEMON_FUSE_DIR_STREAM_H
#define DAEMON_FUSE_DIR_STREAM_H

#include <dirent.h>

#include "daemon/inode/trust.h"

struct dir_stream {
	struct inode *dir;
	bool noatime;
	off_t offset; /* of the next entry */

	/* If there is a listing, it serves the stream until that is rewound. */
	struct item *listing;

	DIR *source; /* or NULL */
	unsigned int mount_seq; /* the source's, when that was opened */
	struct dirent *next; /* the next entry, if it has been read already */
	bool was_read; /* since it was opened */
	bool in_place; /* `source` is at `offset` */

	/* The source's offsets that were too large, such as ext4's hashes. */
	off_t *large;
	size_t nr_large, max_large;
};

/* Good until the next call on its stream. */
struct dir_name {
	const char *text;
	ino_t ino;
	unsigned char type; /* DT_* */
	off_t next_offset;
};

/* Takes the directory's trusted listing, if it has one. */
bool dir_stream_recall(struct dir_stream *stream);

/* Needs a descriptor for the directory. It may be closed and opened again. */
int dir_stream_open_source(struct dir_stream *stream);
void dir_stream_close_source(struct dir_stream *stream);

void dir_stream_destroy(struct dir_stream *stream);

/* The rest need a listing or an open source. */

/* Reads all of the source into a listing, if that will be trusted, and fits. */
void dir_stream_remember(struct dir_stream *stream);

int dir_stream_seek(struct dir_stream *stream, off_t offset);

/* Returns 1 and the next entry, or 0 at the end. */
int dir_stream_peek(struct dir_stream *stream, struct dir_name *name);
void dir_stream_advance(struct dir_stream *stream, const struct dir_name *name);

#endif
