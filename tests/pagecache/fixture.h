/* SPDX-License-Identifier: MIT */
/* A cache, and files in memory whose I/O can be failed or held up. */
#ifndef FIXTURE_H
#define FIXTURE_H

#include <check.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pagecache/backing/backing.h"
#include "policies.h"

#define KIB (1UL << 10)
#define MIB (1UL << 20)
#define PAGE PC_PAGE_SIZE

/* Their places in strategies[]. */
enum {
	PC_TRIM,
	PC_BATCH,
	PC_ENTRY
};

/* Holds up the I/O that passes it while it is shut. */
struct gate {
	_Atomic bool shut;
	_Atomic int waiting;
};

struct file {
	struct pc_mapping *mapping;
	struct pc_ra_state ra;

	pthread_mutex_t lock;
	char *stored; /* NULL in a file that is all hole */
	uint64_t stored_size, room;
	struct gate reads, writes;
	_Atomic int read_error, write_error, change_error;
	uint64_t good_from; /* if not 0, writes from here on never fail */
	_Atomic uint64_t write_calls;
};

extern struct pc_cache *cache;

/* Defaults, but with no readahead and no write-back by age. */
struct pc_config quiet_config(uint64_t cache_size);
void start_cache(const struct pc_config *config);
/* Checks the invariants, and that nothing is left once all is closed. */
void stop_cache(void);
void assert_sound(void);
struct pc_stats stats(void);
void set_cache_size(uint64_t size, int expected);
/* Adds a swap file, whose descriptor is left in *fd if that is not NULL. */
int add_swap(int *fd);

/* Starts as `size` bytes of pattern(), and can grow to `room`. */
struct file *file_new(uint64_t size, uint64_t room);
struct file *hole_new(uint64_t size);
void file_close(struct file *file);
struct pc_state file_state(struct file *file);

char pattern(uint64_t offset);
ssize_t file_read(struct file *file, uint64_t offset, void *data,
		  size_t length);
ssize_t file_write(struct file *file, uint64_t offset, const void *data,
		   size_t length);
int file_truncate(struct file *file, uint64_t size);
int file_punch(struct file *file, uint64_t offset, uint64_t length);
/* These assert success. */
void read_range(struct file *file, uint64_t offset, uint64_t length);
void fill_range(struct file *file, uint64_t offset, uint64_t length, char byte);
/* Dirties a range before write-back can find that storage fails with `err`. */
void fill_failing(struct file *file, uint64_t offset, uint64_t length, int err);
void assert_bytes(struct file *file, uint64_t offset, uint64_t length,
		  char byte);
void assert_pattern(struct file *file, uint64_t offset, uint64_t length);

/* A call made on another thread. */
struct task {
	pthread_t thread;
	long (*run)(struct file *file);
	struct file *file;
	long result;
	_Atomic pid_t tid;
	_Atomic bool done;
};

void task_start(struct task *task, long (*run)(struct file *),
		struct file *file);
long task_join(struct task *task);
/* Waits until its thread is asleep, and asserts that it has not finished. */
void assert_blocked(struct task *task);

/* Check's timeout ends a wait for what never comes. */
#define wait_until(condition) \
	while (!(condition))  \
	usleep(200)

uint64_t test_seed(void);
uint64_t random_below(uint64_t *state, uint64_t limit);

/* Each test program defines this. */
void add_tests(TCase *tests);

#endif
