/* SPDX-License-Identifier: MIT */
/*
 * The close-to-open checker. A worker has one file to itself, and reaches it
 * from three sides in turn: the mount, a second mount and the source. It holds
 * pagefs to these rules:
 *
 * 1. A descriptor sees at once every change made from its own side.
 * 2. A change is pending until it is known to be in the source, and then
 *    complete. An open on any side sees every complete change.
 * 3. For any other change, a descriptor may read the old bytes and size or the
 *    new. It never gets an error.
 * 4. A mount writes back only the bytes that were written through it, or whole
 *    pages for a shared mapping. An append goes at the true end, if the
 *    descriptor must see every change so far.
 * 5. A mount may miss a change that overlaps in time one of its own writes to
 *    the source, until the file next changes. The change still survives.
 * 6. The source's mtime never falls behind a complete change, unless that
 *    change overlapped a mount's write.
 *
 * No rule says who wins when two sides have changes pending to the same bytes,
 * so a worker never does that.
 *
 * For rule 5 the worker must know when a daemon writes. Either the mounts have
 * so large a dirty_age and dirty_limit that they write only when asked, or
 * settings.background_writeback says that any pending change may be in flight.
 *
 * A worker makes one call at a time, so a seed repeats its calls exactly.
 */
#ifndef CHECKER_CTO_H
#define CHECKER_CTO_H

#include "checker.h"

/* Enough for marker pages, which files of 1 MiB and more get. */
#define CTO_MAX_SIZE (3L << 19)
/* The most descriptors that stay open between operations. */
#define MAX_HELD 4

enum side {
	MOUNT,
	SECOND,
	SOURCE,
	NR_SIDES
};

/* A range that was written, or truncated away. */
struct change {
	struct change *older;
	enum side side;
	off_t start, end;
	off_t old_size;
	uint64_t mtime; /* the least that it leaves, in nanoseconds */
	bool overlapped[NR_SIDES]; /* with that side's write-back */
	/* Logical times. An open on a side sees it from due[side] on. */
	uint64_t begun, completed, due[NR_SIDES];
	unsigned char old_data[]; /* from start to end or old_size */
};

/* What one inode must hold. A replaced file lives on in its descriptors. */
struct file {
	struct file *replaced;
	bool unlinked;
	off_t size;
	uint64_t least_mtime;
	struct change *changes; /* newest first */
	unsigned char data[CTO_MAX_SIZE]; /* zeros beyond size */
};

struct descriptor {
	struct file *file; /* NULL if closed */
	enum side side;
	int fd;
	bool writable;
	uint64_t opened; /* a logical time */
};

/* cto-model.c: what the rules allow */
uint64_t logical_time(void);
struct file *file_new(struct file *replaced);
/* Frees what no later open can need. No descriptor may be open. */
void file_prune(struct file *file);
/* Call these before changing file->data. The change starts as pending. */
struct change *file_write(struct file *file, enum side side, off_t start,
			  off_t end);
struct change *file_truncate(struct file *file, enum side side, off_t size);
void file_complete_change(struct file *file, struct change *change);
void file_complete_side(struct file *file, enum side side);
bool file_has_pending(const struct file *file, enum side side);
/* True if another side has a change pending in the range. */
bool file_conflicts(const struct file *file, enum side side, off_t start,
		    off_t end);
/* True if another side's pending change may have yet to extend the source. */
bool file_may_grow(const struct file *file, enum side side);
/* True if the descriptor must see every change so far. */
bool sees_everything(const struct descriptor *d);
void allowed_sizes(const struct descriptor *d, off_t *least, off_t *most);
/* Exits unless the descriptor may read these bytes. */
void check_bytes(const struct descriptor *d, const unsigned char *data,
		 off_t offset, off_t length);

/* cto-history.c: the latest calls, for the report of a failure */
extern const char *const side_names[NR_SIDES];
void history_add(const char *format, ...) __attribute__((format(printf, 1, 2)));
void history_add_call(const struct descriptor *d, const char *what,
		      off_t offset, off_t length);
/* Notes the bytes that the newest call in the history changes. */
void history_set_changed(off_t start, off_t end);
/* Has fail() also print earlier changes to the page at this offset. */
void history_focus(off_t offset);
_Noreturn void fail(const char *format, ...)
	__attribute__((format(printf, 1, 2)));
/* Passes on a system call's result, or exits if it is an error. */
long must(long result, const char *what);

/* cto-names.c: the file's name, and its descriptors */
/* The file that has the name now, or NULL before the first create_file(). */
extern struct file *current;
const char *path_on(enum side side);
void create_file(enum side side);
void replace_file(enum side side);
void remove_file(enum side side);
struct descriptor *open_file(enum side side, bool writable);
void close_file(struct descriptor *d);
void close_all(void);
/* One of the side's open descriptors at random, or NULL. */
struct descriptor *pick_descriptor(enum side side, bool writable);
int nr_open_descriptors(void);

/* cto-read.c: calls that look, and exit if they see what they may not */
void cto_read(struct descriptor *d);
void cto_mmap(struct descriptor *d);
void cto_sendfile(struct descriptor *d);
void cto_fstat(struct descriptor *d);
void check_whole_file(enum side side);
void check_source_mtime(void);

/* cto-write.c: calls that change the file, unless no rule gives the result */
off_t draw_size(void);
void draw_range(off_t size, off_t *offset, off_t *length);
void truncate_to(struct descriptor *d, off_t size);
void cto_write(struct descriptor *d);
void cto_append(struct descriptor *d);
void cto_store(struct descriptor *d);
void cto_truncate(struct descriptor *d);
void cto_fsync(struct descriptor *d);
void cto_writeback(struct descriptor *d);
void cto_race(struct descriptor *d);

#endif
