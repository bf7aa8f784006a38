// SPDX-License-Identifier: MIT
/*
 * The checker's steward steers the mount with pagefsctl while the workers run.
 * Nothing that it does may change what a file holds, so it takes no locks.
 */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "checker.h"

#define PICK(...)                                       \
	({                                              \
		const char *words[] = { __VA_ARGS__ };  \
		words[random_below(ARRAY_SIZE(words))]; \
	})
#define pagefsctl(...) run((const char *[]){ "pagefsctl", __VA_ARGS__, NULL })

static void run(const char *argv[])
{
	posix_spawn_file_actions_t actions;
	int status;
	pid_t pid;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null",
					 O_WRONLY, 0);
	errno = posix_spawnp(&pid, argv[0], &actions, NULL, (char **)argv,
			     environ);
	if (errno || waitpid(pid, &status, 0) < 0)
		err(1, "%s", argv[0]);
	if (status)
		errx(1, "%s %s %s failed", argv[0], argv[1], argv[2]);
	posix_spawn_file_actions_destroy(&actions);
}

/* Adds a swap file and removes the one before, which its pages must leave. */
static void rotate_swap(void)
{
	static char dirs[2][PATH_MAX];
	static unsigned int turn;
	char *next = dirs[turn % 2], *previous = dirs[(turn + 1) % 2];

	snprintf(next, PATH_MAX, "%s/%u", settings.swap_dir, turn % 2);
	if (mkdir(next, 0700) && errno != EEXIST)
		err(1, "%s", next);
	pagefsctl("swapon", settings.dir, next);
	pagefsctl("swapoff", settings.dir, turn ? previous : settings.swap_dir);
	turn++;
}

static void change_option(void)
{
	const char *option =
		PICK("cache_size=16M", "cache_size=16M", "cache_size=22M",
		     "readahead=0", "readahead=128k", "readahead=4M",
		     "shadow_limit=8k", "shadow_limit=1M", "dirty_limit=1M",
		     "dirty_limit=4M");

	pagefsctl("set", settings.dir, option);
}

void steward_step(void)
{
	const char *file = models[random_below(NR_FILES)]->path;

	switch (random_below(8)) {
	case 0:
	case 1:
		pagefsctl("reclaim", settings.dir, PICK("64k", "2M", "1G"));
		break;
	case 2:
		if (!settings.keep_strategy)
			pagefsctl("set", settings.dir,
				  PICK("truncate=trim", "truncate=batch",
				       "truncate=entry"));
		break;
	case 3:
		change_option();
		break;
	case 4:
		pagefsctl(PICK("evict", "warm", "sync"), file);
		break;
	case 5:
		pagefsctl(PICK("stat", "map", "ls"), file);
		break;
	case 6:
		pagefsctl(PICK("stat", "settle"), settings.dir);
		break;
	default:
		if (settings.swap_dir)
			rotate_swap();
	}
	count_call();
	usleep(random_below(40000));
}
