// SPDX-License-Identifier: MIT
/* The state of a call, as its own worker changes it. */

#include "daemon/call.h"

#include <errno.h>

#include "common/clock.h"

struct calls calls = {
	.lock = PTHREAD_MUTEX_INITIALIZER,
	.running = CDS_LIST_HEAD_INIT(calls.running),
};

_Thread_local struct call *current_call;

static int begin_changing(bool commit)
{
	struct call *call = current_call;
	int err = 0;

	if (!call)
		return 0;
	pthread_mutex_lock(&calls.lock);
	if (call->state == CALL_ABANDONED) {
		err = -EINTR;
	} else if (call->state != CALL_ANSWERED) {
		call->state = CALL_CHANGING;
		call->committed |= commit;
	}
	pthread_mutex_unlock(&calls.lock);
	return err;
}

int call_begin_change(void)
{
	return begin_changing(true);
}

/* Only the call's own worker sets this, so it may read it with no lock. */
bool call_has_begun_change(void)
{
	return !current_call || current_call->committed;
}

int call_begin_write(void)
{
	return begin_changing(false);
}

void call_end_write(size_t bytes)
{
	struct call *call = current_call;

	if (!call)
		return;
	pthread_mutex_lock(&calls.lock);
	call->written += bytes;
	if (call->state == CALL_CHANGING && !call->committed)
		call->state = CALL_ABORTABLE;
	pthread_mutex_unlock(&calls.lock);
}

void call_note_progress(void)
{
	if (!current_call)
		return;
	pthread_mutex_lock(&calls.lock);
	current_call->progressed = clock_now();
	pthread_mutex_unlock(&calls.lock);
}

bool call_interrupted(void)
{
	bool interrupted;

	if (!current_call)
		return false;
	pthread_mutex_lock(&calls.lock);
	interrupted = current_call->interrupted ||
		      current_call->state == CALL_ABANDONED;
	pthread_mutex_unlock(&calls.lock);
	return interrupted;
}

bool call_make_optional(void)
{
	if (current_call->hurried)
		return false;
	pthread_mutex_lock(&calls.lock);
	current_call->optional = true;
	pthread_mutex_unlock(&calls.lock);
	return true;
}

void call_end_optional(void)
{
	pthread_mutex_lock(&calls.lock);
	current_call->optional = false;
	pthread_mutex_unlock(&calls.lock);
}

bool call_claim_reply(uint64_t unique)
{
	struct call *call = current_call;
	bool ours;

	if (!call || call->in->unique != unique)
		return true;
	pthread_mutex_lock(&calls.lock);
	ours = call->state != CALL_ABANDONED;
	if (ours)
		call->state = CALL_ANSWERED;
	pthread_mutex_unlock(&calls.lock);
	return ours;
}
