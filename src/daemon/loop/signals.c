// SPDX-License-Identifier: MIT
/* The two events that end a daemon's service: a signal, and an unmount. */

#include <semaphore.h>
#include <signal.h>

#include "daemon/loop/internal.h"

static sem_t finished;
static atomic_bool signalled;

static void on_signal(int number)
{
	(void)number;
	atomic_store_explicit(&signalled, true, memory_order_relaxed);
	sem_post(&finished);
}

void loop_catch_signals(void)
{
	static bool caught;
	static const int numbers[] = { SIGTERM, SIGINT, SIGHUP };
	struct sigaction action = { .sa_handler = on_signal,
				    .sa_flags = SA_RESTART };

	if (caught)
		return;
	caught = true;
	sem_init(&finished, 0, 0);
	for (size_t i = 0; i < sizeof(numbers) / sizeof(numbers[0]); i++) {
		struct sigaction old;

		/* nohup means it. */
		sigaction(numbers[i], NULL, &old);
		if (numbers[i] != SIGHUP || old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &action, NULL);
	}
	signal(SIGPIPE, SIG_IGN);
}

bool loop_signalled(void)
{
	return atomic_load_explicit(&signalled, memory_order_relaxed);
}

void loop_finish(void)
{
	sem_post(&finished);
}

void loop_wait(void)
{
	while (sem_wait(&finished))
		continue;
}
