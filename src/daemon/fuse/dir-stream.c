// SPDX-License-Identifier: MIT
/*
 * A source's offset is passed on if it is small. A large one is kept in the
 * stream, which gives out LARGE plus its place there. In a listing, an offset
 * is the number of an entry.
 */

#include "daemon/fuse/dir-stream.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LARGE (1L << 30)

/* A listing is a count, that many of these, and then their names. */
struct listed {
	uint64_t ino;
	uint32_t name_at;
	uint32_t type;
};

struct listing {
	uint64_t count;
	struct listed entries[];
};

static void drop_listing(struct dir_stream *stream)
{
	if (stream->listing)
		item_put(stream->dir->table, stream->listing);
	stream->listing = NULL;
}

bool dir_stream_recall(struct dir_stream *stream)
{
	drop_listing(stream);
	stream->listing = item_find(stream->dir, ITEM_LISTING, "");
	return stream->listing;
}

int dir_stream_open_source(struct dir_stream *stream)
{
	const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
	unsigned int mount_seq = stream->dir->fds.mount_seq;
	int fd = SYSCALL(openat(inode_fd(stream->dir), ".", flags)), err;
	DIR *source;

	/* Listing needs no right to search, but looking up "." does. */
	if (fd == -EACCES)
		fd = source_file_reopen(&stream->dir->fds.file, flags);
	if (fd < 0)
		return fd;
	if (stream->noatime)
		fcntl(fd, F_SETFL, O_NOATIME);
	source = fdopendir(fd);
	if (!source) {
		err = -errno;
		close(fd);
		return err;
	}

	dir_stream_close_source(stream);
	stream->source = source;
	stream->mount_seq = mount_seq;
	stream->next = NULL;
	stream->was_read = false;
	stream->in_place = !stream->offset;
	return 0;
}

void dir_stream_close_source(struct dir_stream *stream)
{
	if (stream->source)
		closedir(stream->source);
	stream->source = NULL;
}

void dir_stream_destroy(struct dir_stream *stream)
{
	dir_stream_close_source(stream);
	drop_listing(stream);
	free(stream->large);
}

/*
 * A directory of sshfs is empty once it is rewound, so it is opened again. So
 * is one whose place a later mount has taken.
 */
static int rewind_source(struct dir_stream *stream)
{
	if (stream->mount_seq != stream->dir->fds.mount_seq ||
	    (stream->was_read && inode_source(stream->dir)->ops->caches_attrs))
		return dir_stream_open_source(stream);
	if (stream->was_read || !stream->in_place)
		rewinddir(stream->source);
	return 0;
}

static struct dirent *read_source(struct dir_stream *stream)
{
	stream->was_read = true;
	errno = 0;
	return readdir(stream->source);
}

/* Returns the entries' count, or -1 if they cannot be kept. */
static long read_all(struct dir_stream *stream, FILE *entries, FILE *names)
{
	size_t most = item_max_size(stream->dir->table);
	struct dirent *entry;
	long count = 0;

	for (; (entry = read_source(stream)); count++) {
		struct listed listed = { entry->d_ino, ftell(names),
					 entry->d_type };

		if (listed.name_at + count * sizeof(listed) >
			    MIN(most, LARGE) ||
		    source_name_is_transient(inode_source(stream->dir),
					     entry->d_name) ||
		    !fwrite(&listed, sizeof(listed), 1, entries) ||
		    !fwrite(entry->d_name, strlen(entry->d_name) + 1, 1, names))
			return -1;
	}
	return errno || fflush(entries) || fflush(names) ? -1 : count;
}

void dir_stream_remember(struct dir_stream *stream)
{
	struct inode_table *table = stream->dir->table;
	size_t entries_size = 0, names_size = 0;
	char *entries_data = NULL, *names_data = NULL;
	FILE *entries = open_memstream(&entries_data, &entries_size);
	FILE *names = open_memstream(&names_data, &names_size);
	uint64_t asked_at = clock_now();
	long count = -1;

	if (entries && names && !rewind_source(stream))
		count = read_all(stream, entries, names);
	stream->in_place = false;
	if (count >= 0)
		stream->listing = item_new(table, ITEM_LISTING, "", asked_at,
					   sizeof(struct listing) +
						   entries_size + names_size);
	if (stream->listing) {
		struct listing *listing = (void *)stream->listing->data;

		listing->count = count;
		memcpy(mempcpy(listing->entries, entries_data, entries_size),
		       names_data, names_size);
		item_store(stream->dir, stream->listing);
	}

	if (entries)
		fclose(entries);
	if (names)
		fclose(names);
	free(entries_data);
	free(names_data);
}

/* An entry that is read again after a seek gets the offset that it had. */
static off_t offset_for(struct dir_stream *stream, off_t source_offset)
{
	size_t place = stream->offset < LARGE ? 0 : stream->offset - LARGE + 1;

	if (source_offset >= 0 && source_offset < LARGE)
		return source_offset;
	if (place < stream->nr_large && stream->large[place] == source_offset)
		return LARGE + (off_t)place;
	if (stream->nr_large &&
	    stream->large[stream->nr_large - 1] == source_offset)
		return LARGE + (off_t)stream->nr_large - 1;

	if (stream->nr_large == stream->max_large) {
		size_t more = 2 * stream->max_large + 64;
		off_t *large =
			reallocarray(stream->large, more, sizeof(*large));

		if (!large)
			return -ENOMEM;
		stream->large = large;
		stream->max_large = more;
	}
	stream->large[stream->nr_large] = source_offset;
	return LARGE + (off_t)stream->nr_large++;
}

static int peek_listing(struct dir_stream *stream, struct dir_name *name)
{
	const struct listing *listing = (const void *)stream->listing->data;
	const char *names = (const char *)(listing->entries + listing->count);
	const struct listed *listed;

	if ((uint64_t)stream->offset >= listing->count)
		return 0;
	listed = &listing->entries[stream->offset];
	*name = (struct dir_name){ names + listed->name_at, listed->ino,
				   listed->type, stream->offset + 1 };
	return 1;
}

int dir_stream_peek(struct dir_stream *stream, struct dir_name *name)
{
	if (stream->listing)
		return peek_listing(stream, name);

	if (!stream->next)
		stream->next = read_source(stream);
	if (!stream->next)
		return -errno;
	*name = (struct dir_name){ stream->next->d_name, stream->next->d_ino,
				   stream->next->d_type,
				   offset_for(stream, stream->next->d_off) };
	return name->next_offset < 0 ? (int)name->next_offset : 1;
}

void dir_stream_advance(struct dir_stream *stream, const struct dir_name *name)
{
	stream->offset = name->next_offset;
	stream->next = NULL;
}

static int seek_source(struct dir_stream *stream, off_t offset)
{
	int err = offset ? 0 : rewind_source(stream);

	if (err)
		return err;
	if (offset)
		seekdir(stream->source, offset < LARGE ?
						offset :
						stream->large[offset - LARGE]);
	stream->offset = offset;
	stream->next = NULL;
	stream->in_place = true;
	return 0;
}

/* An offset from another stream is found by reading as far as that one had. */
static int seek_unknown(struct dir_stream *stream, off_t offset)
{
	struct dir_name name = { 0 };
	int more = seek_source(
		stream,
		stream->nr_large ? LARGE + (off_t)stream->nr_large - 1 : 0);

	if (more)
		return more;
	while (stream->offset != offset &&
	       (more = dir_stream_peek(stream, &name)) > 0)
		dir_stream_advance(stream, &name);
	return MIN(more, 0);
}

int dir_stream_seek(struct dir_stream *stream, off_t offset)
{
	if (offset < 0)
		return -EINVAL;
	if (stream->listing) {
		stream->offset = offset;
		stream->in_place = false;
		return 0;
	}
	if (stream->in_place && offset && offset == stream->offset)
		return 0;

	if (!offset)
		stream->nr_large = 0;
	if (offset >= LARGE + (off_t)stream->nr_large)
		return seek_unknown(stream, offset);
	return seek_source(stream, offset);
}
