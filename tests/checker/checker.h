/* SPDX-License-Identifier: MIT */
/*
 * The checker: processes that use files at random and compare what they see
 * with a model. A seed fixes what each process draws, though not how their
 * steps interleave.
 *
 * It has two modes. In the one described here, the workers share files through
 * one mount. In the other, which cto.h describes, files also change outside it.
 */
#ifndef CHECKER_H
#define CHECKER_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE 4096L
/* Together the files are several times the smallest cache. */
#define NR_FILES 6
#define MAX_SIZE (12L << 20)
/* Longer than one FUSE request. */
#define MAX_IO (3L << 19)
#define HISTORY 4096

struct event {
	const char *what;
	pid_t pid;
	off_t offset, length;
};

/*
 * What a file must hold. All processes share it, and lock the byte ranges that
 * they use, so that they can work in one file, and in one page, at once.
 * Changing the size takes a lock on everything from the lesser size upwards.
 * A lock on a range therefore also fixes how much of that range exists.
 */
struct model {
	char path[PATH_MAX];
	int lock_fd;
	_Atomic off_t size;
	atomic_ulong nr_events;
	struct event history[HISTORY];
	unsigned char data[MAX_SIZE]; /* zeros beyond size */
};

struct settings {
	const char *dir;
	const char *source; /* or NULL */
	const char *swap_dir; /* or NULL */
	bool plain; /* dir is not in a pagefs mount */
	bool keep_strategy;
	bool close_to_open;
	/* The rest are for close_to_open. */
	const char *second; /* another mount of the source, or NULL */
	bool background_writeback;
	bool sftp; /* the mounts reach the source through sshfs */
};

extern struct settings settings;
extern struct model *models[NR_FILES];

/* main.c */
extern int process_number;
void count_call(void);
bool stopping(void);

/* model.c */
struct model *model_new(int number);
/* The type is F_RDLCK or F_WRLCK. A length of 0 has no end. */
void model_lock(struct model *model, int type, off_t offset, off_t length);
/* Locks from offset or from the file's end, whichever is less, upwards. */
void model_lock_tail(struct model *model, off_t offset);
/* Locks the range for a change that extends the file if it must. */
void model_lock_extent(struct model *model, off_t offset, off_t length);
void model_unlock(struct model *model);
/* How much of the range lies within the file. */
off_t model_clamp(struct model *model, off_t offset, off_t length);
void model_extend(struct model *model, off_t size);
void model_truncate(struct model *model, off_t size);
void model_note(struct model *model, const char *what, off_t offset,
		off_t length);
/* These three exit if they find a difference. */
void model_expect(struct model *model, const char *what, off_t got, off_t want);
void model_compare(struct model *model, const void *data, off_t offset,
		   off_t length);
void model_compare_file(struct model *model, const char *dir);

/* random.c */
void random_seed(uint64_t seed);
uint64_t random_below(uint64_t limit);
void random_fill(unsigned char *data, off_t length);
/* A range within MAX_SIZE, drawn to favour edges. Its length is not 0. */
void random_range(off_t size, off_t *offset, off_t *length);

/* cto-worker.c: keeps only the listed operations, or only the others. */
void cto_restrict(char *list, bool only);

/* One step of a process. Each exits on any failure. */
void worker_step(void);
void cto_step(void);
void steward_step(void);

#endif
