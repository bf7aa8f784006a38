// SPDX-License-Identifier: MIT
/*
 * delay MICROSECONDS: copies its input to its output, each byte that much
 * later. Like a long wire, it holds many messages at once.
 */
#include <pthread.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "bench.h"

struct message {
	uint64_t due;
	ssize_t length;
	char data[];
};

#define MAX_LENGTH 65536

static int queue[2]; /* a pipe of pointers to messages */

static void *deliver(void *unused)
{
	struct message *message;

	prctl(PR_SET_TIMERSLACK, 1);
	while (read(queue[0], &message, sizeof(void *)) > 0) {
		struct timespec due = { (time_t)(message->due / 1000000000),
					(long)(message->due % 1000000000) };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		must_move(write(STDOUT_FILENO, message->data, message->length),
			  message->length, "write");
		free(message);
	}
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;
	uint64_t delay;

	if (argc != 2)
		errx(2, "usage: delay MICROSECONDS");
	delay = number_argument(argv[1], 0) * 1000;
	if (pipe(queue) || pthread_create(&thread, NULL, deliver, NULL))
		errx(1, "cannot start");
	for (;;) {
		struct message *message = malloc(sizeof(*message) + MAX_LENGTH);

		if (!message)
			errx(1, "out of memory");
		message->length = read(STDIN_FILENO, message->data, MAX_LENGTH);
		if (message->length <= 0) {
			free(message);
			break;
		}
		message->due = now_ns() + delay;
		must_move(write(queue[1], &message, sizeof(void *)),
			  sizeof(void *), "write");
	}
	close(queue[1]);
	return pthread_join(thread, NULL);
}
