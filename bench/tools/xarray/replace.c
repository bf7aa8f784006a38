// SPDX-License-Identifier: MIT
/* Times the replacing of objects, by what is done with the old ones. */
#include <pthread.h>
#include <string.h>
#include <unistd.h>
#include <xarray.h>

#include "../bench.h"
#include "meter.h"

#define SLOTS 1024
#define OBJECT_SIZE 64
/* Each costs a grace period, so fewer are done. */
#define SYNCHRONIZED_SHARE 64

static DEFINE_XARRAY(objects);

static void leak(void *object)
{
	(void)object;
}

static void defer(void *object)
{
	if (xa_defer_free(object, free))
		errx(1, "out of memory");
}

static void synchronize(void *object)
{
	xa_synchronize();
	free(object);
}

/* Until it is cancelled. With no reader, a grace period would be free. */
static void *read_objects(void *unused)
{
	for (unsigned long i = 0;; i++) {
		xa_load(&objects, i % SLOTS);
		usleep(100);
	}
	return unused;
}

int main(int argc, char **argv)
{
	void (*dispose)(void *object) = leak;
	unsigned long count;
	pthread_t reader;

	if (argc != 3)
		errx(2, "usage: replace leak|defer|synchronize COUNT");
	count = number_argument(argv[2], SYNCHRONIZED_SHARE);
	if (!strcmp(argv[1], "defer")) {
		dispose = defer;
	} else if (!strcmp(argv[1], "synchronize")) {
		dispose = synchronize;
		count /= SYNCHRONIZED_SHARE;
	} else if (strcmp(argv[1], "leak") != 0) {
		errx(2, "'%s' is not leak, defer or synchronize", argv[1]);
	}
	meter_init(argv[1]);
	if (pthread_create(&reader, NULL, read_objects, NULL))
		errx(1, "cannot start a thread");

	meter_start();
	for (unsigned long i = 0; i < count; i++) {
		void *object = calloc(1, OBJECT_SIZE);
		void *old = xa_store(&objects, i % SLOTS, object);

		if (!object || xa_is_err(old))
			errx(1, "out of memory");
		dispose(old);
	}
	xa_barrier();
	meter_report("replace", count);
	pthread_cancel(reader);
	return pthread_join(reader, NULL);
}
