// SPDX-License-Identifier: MIT
/*
 * Plays one scenario again and again, and each time fails the next of the calls
 * that the daemon makes for it. A step may then fail with that errno, but must
 * succeed when repeated, and what it acknowledged must be there.
 */
#include <dirent.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "fault.h"

#define FIRST_SIZE 300123
#define MAX_SIZE (1 << 20)

static struct fault_plan *plan;
static long round_number, failed_steps;
static int source_dir;
/* What the scenario's one file must hold. */
static char model[MAX_SIZE];
static off_t model_size;

static _Noreturn void die(const char *step, const char *problem)
{
	char name[sizeof(plan->hit_name)];

	for (size_t i = 0; i < sizeof(name); i++)
		name[i] = plan->hit_name[i];
	errx(1, "with a fault in call %ld (%s): %s: %s", round_number,
	     plan->hits ? name : "not reached", step, problem);
}

#define CHECK(condition) ((condition) ? (void)0 : die(#condition, "false"))

/* One fault can fail two steps: an error of write-back reaches each handle. */
static void judge_failure(const char *step, int tries)
{
	bool absorbable = errno == EINTR && (plan->hit_class & FAULT_TRANSFER);

	if (!plan->hits || errno != plan->action || absorbable || tries > 1)
		die(step, strerror(errno));
	failed_steps++;
}

/*
 * A call may take effect and still fail, as on NFS. Repeating it then gives the
 * errno "done".
 */
#define STEP_OR(call, done)                                           \
	({                                                            \
		long result;                                          \
                                                                      \
		for (int tries = 0; (result = (call)) < 0; tries++) { \
			if (tries && errno == (done))                 \
				break;                                \
			judge_failure(#call, tries);                  \
		}                                                     \
		result;                                               \
	})
#define STEP(call) STEP_OR(call, 0)

static void scribble(off_t offset, off_t length)
{
	for (off_t i = offset; i < offset + length; i++)
		model[i] = 1 + (i * 31 + length + round_number) % 251;
	model_size = MAX(model_size, offset + length);
}

static void write_range(int fd, off_t offset, off_t length)
{
	scribble(offset, length);
	for (off_t at = offset, end = offset + length; at < end;)
		at += STEP(pwrite(fd, model + at, end - at, at));
}

static void resize(int fd, off_t size)
{
	STEP(ftruncate(fd, size));
	memset(model + size, 0, MAX_SIZE - size);
	model_size = size;
}

static void compare(int fd)
{
	static char data[MAX_SIZE];
	off_t size = 0, done;

	while ((done = STEP(pread(fd, data + size, MAX_SIZE - size, size))))
		size += done;
	CHECK(size == model_size);
	CHECK(!memcmp(data, model, size));
}

static void compare_source(const char *name)
{
	int fd = openat(source_dir, name, O_RDONLY);

	CHECK(fd >= 0);
	compare(fd);
	close(fd);
}

/* A failed close keeps the data, and another handle can write it back. */
static void close_file(int fd, const char *name)
{
	for (int closes = 0; close(fd); closes++) {
		judge_failure("close", closes);
		fd = STEP(open(name, O_RDWR));
		STEP(fsync(fd));
	}
	compare_source(name);
}

static void use_data(void)
{
	int fd = STEP(open("old", O_RDWR));
	struct stat st;

	write_range(fd, 200100, 10);
	compare(fd);
	write_range(fd, 290000, 400000);
	resize(fd, 650001);
	STEP(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 5000,
		       100000));
	memset(model + 5000, 0, 100000);
	STEP(fsync(fd));
	compare_source("old");
	resize(fd, 800000);
	write_range(fd, 900000, 5000);
	CHECK(STEP(lseek(fd, 900000, SEEK_DATA)) == 900000);
	STEP(fstat(fd, &st));
	CHECK(st.st_size == model_size);
	compare(fd);
	close_file(fd, "old");

	fd = STEP(open("new", O_RDWR | O_CREAT, 0644));
	resize(fd, 0);
	write_range(fd, 0, 70000);
	close_file(fd, "new");
}

static long count_names(const char *path)
{
	struct dirent **names;
	int count = scandir(path, &names, NULL, NULL);

	for (int i = 0; i < count; i++)
		free(names[i]);
	if (count >= 0)
		free(names);
	return count;
}

static void use_names(void)
{
	char target[8];
	int fd;

	STEP_OR(mkdir("dir", 0755), EEXIST);
	STEP_OR(mkfifo("dir/fifo", 0644), EEXIST);
	STEP_OR(symlink("fifo", "dir/symlink"), EEXIST);
	CHECK(STEP(readlink("dir/symlink", target, sizeof(target))) == 4);
	STEP_OR(link("new", "dir/link"), EEXIST);
	STEP_OR(rename("new", "old"), ENOENT);
	CHECK(STEP(count_names("dir")) == 5);
	STEP_OR(unlink("dir/link"), ENOENT);
	CHECK(faccessat(source_dir, "dir/link", F_OK, 0) < 0);
	fd = STEP(open("old", O_RDONLY));
	compare(fd);
	close_file(fd, "old");
}

static void use_attributes(void)
{
	const struct timespec times[2] = { { 1, 2 }, { 3, 4 } };
	struct statvfs space;
	struct stat st;
	char value[64];

	STEP(chmod("old", 0600));
	STEP(utimensat(AT_FDCWD, "old", times, 0));
	STEP(setxattr("old", "user.a", "bc", 2, 0));
	CHECK(STEP(getxattr("old", "user.a", value, sizeof(value))) == 2);
	STEP_OR(removexattr("old", "user.a"), ENODATA);
	STEP(statvfs(".", &space));
	CHECK(!fstatat(source_dir, "old", &st, 0));
	CHECK((st.st_mode & 0777) == 0600 && st.st_mtim.tv_nsec == 4);
}

static int remove_one(const char *path, const struct stat *st, int type,
		      struct FTW *where)
{
	(void)st, (void)type, (void)where;
	return remove(path);
}

/* Makes a directory in the source, with one file that is not cached. */
static void set_stage(const char *source, const char *name)
{
	int fd;

	CHECK(!chdir(source) && !mkdir(name, 0755));
	source_dir = open(name, O_PATH);
	memset(model, 0, sizeof(model));
	model_size = 0;
	fd = openat(source_dir, "old", O_WRONLY | O_CREAT, 0644);
	write_range(fd, 0, FIRST_SIZE);
	close(fd);
}

void fault_sweep(struct fault_plan *shared, unsigned int classes, int action,
		 const char *mount, const char *source)
{
	char name[32];

	plan = shared;
	do {
		snprintf(name, sizeof(name), "round.%ld", round_number);
		set_stage(source, name);
		CHECK(!chdir(mount) && !chdir(name));
		fault_plan_set(plan, classes, action, round_number,
			       round_number);
		use_data();
		use_names();
		use_attributes();
		plan->classes = 0;
		close(source_dir);
		CHECK(!chdir(mount));
		CHECK(!nftw(name, remove_one, 4, FTW_DEPTH | FTW_PHYS));
		round_number++;
	} while (plan->hits);
	printf("%ld calls hit, %ld steps failed and were repeated\n",
	       round_number - 1, failed_steps);
	CHECK(round_number > 1);
}
