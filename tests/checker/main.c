// SPDX-License-Identifier: MIT
/* Starts the checker's processes, watches for a hang, and compares at the end.
 */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "checker.h"

#define MAX_PROCESSES 64
#define HANG_SECONDS 120

struct settings settings;
struct model *models[NR_FILES];

static struct progress {
	atomic_bool stop;
	atomic_ulong calls;
	_Atomic time_t last_call[MAX_PROCESSES]; /* 0 once it has ended */
} * progress;
int process_number;

static _Noreturn void usage(void)
{
	fputs("Usage: checker [OPTION...] MOUNTPOINT\n"
	      "\n"
	      "  -t SECONDS  how long to run (10)\n"
	      "  -p NUMBER   how many workers (6)\n"
	      "  -s DIR      the mount's source, to compare with too\n"
	      "  -w DIR      a scratch mount's swap_dir, to move swap about in\n"
	      "  -k          keep the mount's truncate strategy\n"
	      "  -n          MOUNTPOINT is not pagefs: do not steer it\n"
	      "\n"
	      "  -c          check close-to-open: change the files in -s DIR too\n"
	      "  -m DIR      and through this second mount\n"
	      "  -b          the mounts may write back unasked; without this, give\n"
	      "              them a large dirty_age and dirty_limit\n"
	      "  -f          the mounts reach DIR over SFTP\n"
	      "  -o LIST     only these operations, each as NAME or NAME@SIDE\n"
	      "  -x LIST     all but these; mount with entry_timeout=0 unless\n"
	      "              replace and remove are left out\n"
	      "\n"
	      "Operations: open, close, replace, remove, pause, read, mmap, sendfile,\n"
	      "fstat, write, append, store, truncate, fsync, writeback, race.\n"
	      "Sides: mount, second, source.\n"
	      "\n"
	      "SEED sets the seed. pagefsctl must be in PATH.\n",
	      stderr);
	exit(2);
}

static long parse_number(const char *text, long max)
{
	char *end;
	long number = strtol(text, &end, 10);

	if (*end || number < 1 || number > max)
		errx(2, "'%s' is not a number from 1 to %ld", text, max);
	return number;
}

static time_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec;
}

void count_call(void)
{
	progress->calls++;
	progress->last_call[process_number] = now();
}

bool stopping(void)
{
	return progress->stop;
}

static void start(int number, uint64_t seed, void (*step)(void))
{
	pid_t pid;

	progress->last_call[number] = now();
	pid = fork();
	if (pid < 0)
		err(1, "fork");
	if (pid)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	process_number = number;
	random_seed(seed * MAX_PROCESSES + number);
	while (!stopping())
		step();
	progress->last_call[process_number] = 0;
	exit(0);
}

static void watch(long seconds)
{
	time_t end = now() + seconds;
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) >= 0) {
		if (pid && WIFSIGNALED(status))
			errx(1, "pid %d got signal %d", pid, WTERMSIG(status));
		if (pid && status)
			exit(1);
		if (pid)
			continue;
		for (int i = 0; i < MAX_PROCESSES; i++) {
			time_t last = progress->last_call[i];

			if (last && now() - last > HANG_SECONDS)
				errx(1, "process %d hangs", i);
		}
		progress->stop = now() > end;
		usleep(50000);
	}
}

static void check_one_mount(uint64_t seed, long workers, long seconds)
{
	for (int i = 0; i < NR_FILES; i++)
		models[i] = model_new(i);
	for (int i = 0; i < workers; i++)
		start(i, seed, worker_step);
	if (!settings.plain)
		start(workers, seed, steward_step);
	watch(seconds);

	for (int i = 0; i < NR_FILES; i++) {
		if (settings.source)
			model_compare_file(models[i], settings.source);
		model_compare_file(models[i], settings.dir);
	}
}

static void check_close_to_open(uint64_t seed, long workers, long seconds)
{
	for (int i = 0; i < workers; i++)
		start(i, seed, cto_step);
	watch(seconds);
}

int main(int argc, char **argv)
{
	const char *seed_text = getenv("SEED");
	unsigned long seed = seed_text ? strtoul(seed_text, NULL, 0) :
					 (unsigned long)time(NULL);
	long seconds = 10, workers = 6;
	int option;

	while ((option = getopt(argc, argv, "bcfkm:no:p:s:t:w:x:")) != -1) {
		switch (option) {
		case 'b':
			settings.background_writeback = true;
			break;
		case 'c':
			settings.close_to_open = true;
			break;
		case 'f':
			settings.sftp = true;
			break;
		case 'm':
			settings.second = optarg;
			break;
		case 'o':
		case 'x':
			cto_restrict(optarg, option == 'o');
			break;
		case 'k':
			settings.keep_strategy = true;
			break;
		case 'n':
			settings.plain = true;
			break;
		case 'p':
			workers = parse_number(optarg, MAX_PROCESSES - 1);
			break;
		case 's':
			settings.source = optarg;
			break;
		case 't':
			seconds = parse_number(optarg, INT_MAX);
			break;
		case 'w':
			settings.swap_dir = optarg;
			break;
		default:
			usage();
		}
	}
	if (optind != argc - 1 || (settings.close_to_open && !settings.source))
		usage();
	settings.dir = argv[optind];
	printf("SEED=%lu\n", seed);
	fflush(stdout);

	progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE,
			MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (progress == MAP_FAILED)
		err(1, "mmap");
	if (settings.close_to_open)
		check_close_to_open(seed, workers, seconds);
	else
		check_one_mount(seed, workers, seconds);
	printf("%lu calls, no difference\n", (unsigned long)progress->calls);
	return 0;
}
