// SPDX-License-Identifier: MIT
/*
 * A program that gives advice in the ways that no common tool does.
 *
 *   adviser FILE STEP...
 *
 * The steps act on one descriptor. Ranges are in pages.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096L
#define SKIPPED 77
/* Linux 6.5. The number is the same on every architecture but Alpha. */
#define SYS_CACHESTAT 451

static const char *path;
static int fd;
static volatile char *map;
static long first, count;

static void advise(int advice)
{
	errno = posix_fadvise(fd, first * PAGE, count * PAGE, advice);
	if (errno)
		err(1, "posix_fadvise");
}

static void *drop(void *unused)
{
	advise(POSIX_FADV_DONTNEED);
	return unused;
}

static void drop_in_thread(void)
{
	pthread_t thread;

	if (pthread_create(&thread, NULL, drop, NULL) ||
	    pthread_join(thread, NULL))
		errx(1, "cannot run a thread");
}

/* A 64-bit process can make a 32-bit system call, here fadvise64. */
static void drop_as_i386(void)
{
#ifdef __x86_64__
	long result = 250;
	int status;

	if (!fork()) {
		__asm__ volatile("int $0x80"
				 : "+a"(result)
				 : "b"(fd), "c"(first * PAGE),
				   "d"(first * PAGE >> 32), "S"(count * PAGE),
				   "D"(POSIX_FADV_DONTNEED)
				 : "memory", "r8", "r9", "r10", "r11");
		_exit(result != 0);
	}
	/* A kernel without them answers with a signal. */
	if (wait(&status) > 0 && WIFEXITED(status))
		exit(WEXITSTATUS(status));
#endif
	exit(SKIPPED);
}

static void read_pages(void)
{
	char page[PAGE];

	for (long i = first; i < first + count; i++)
		if (pread(fd, page, PAGE, i * PAGE) != PAGE)
			err(1, "read");
}

static void load(void)
{
	static char data[1 << 20];

	if (pread(fd, data, sizeof(data), 0) != sizeof(data))
		err(1, "read");
}

static void open_file(void)
{
	fd = open(path, O_RDONLY);
	if (fd < 0)
		err(1, "%s", path);
}

static void reopen(void)
{
	close(fd);
	open_file();
}

static void second_opener(void)
{
	int own = fd;

	open_file();
	close(fd);
	fd = own;
}

static void map_page(void)
{
	map = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, first * PAGE);
	if (map == MAP_FAILED)
		err(1, "mmap");
}

static void touch_mapping(void)
{
	(void)map[0];
}

static void splice_out(void)
{
	off_t offset = first * PAGE;

	while (splice(fd, &offset, STDOUT_FILENO, NULL, 16 * PAGE, 0) > 0)
		continue;
}

/*
 * Prints how many pages the kernel has, without the mapping that removes them.
 */
static void count_cached(void)
{
	uint64_t range[2] = { 0 }, counts[5];

	if (syscall(SYS_CACHESTAT, fd, range, counts, 0))
		exit(SKIPPED);
	printf("%" PRIu64 "\n", counts[0]);
}

static const struct step {
	const char *name;
	void (*run)(void);
	int advice;
} steps[] = {
	{ "normal", NULL, POSIX_FADV_NORMAL },
	{ "random", NULL, POSIX_FADV_RANDOM },
	{ "sequential", NULL, POSIX_FADV_SEQUENTIAL },
	{ "noreuse", NULL, POSIX_FADV_NOREUSE },
	{ "willneed", NULL, POSIX_FADV_WILLNEED },
	{ "dontneed", NULL, POSIX_FADV_DONTNEED },
	{ "nonsense", NULL, 99 },
	{ "thread", drop_in_thread, 0 },
	{ "i386", drop_as_i386, 0 },
	{ "read", read_pages, 0 },
	{ "load", load, 0 },
	{ "reopen", reopen, 0 },
	{ "second", second_opener, 0 },
	{ "map", map_page, 0 },
	{ "touch", touch_mapping, 0 },
	{ "cached", count_cached, 0 },
	{ "splice", splice_out, 0 },
	{ 0 },
};

/* NAME[:FIRST[:COUNT]] */
static void take_step(const char *text)
{
	const struct step *step = steps;
	char name[16] = "";

	first = count = 0;
	sscanf(text, "%15[^:]:%ld:%ld", name, &first, &count);
	while (step->name && strcmp(step->name, name) != 0)
		step++;
	if (!step->name)
		errx(2, "bad step '%s'", text);
	if (step->run)
		step->run();
	else
		advise(step->advice);
}

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(2, "usage: adviser FILE STEP...");
	path = argv[1];
	open_file();
	for (int i = 2; i < argc; i++)
		take_step(argv[i]);
	return 0;
}
