/* SPDX-License-Identifier: MIT */
/* The state of the tuned policy. policy-tuned.c explains it. */

#ifndef PC_POLICY_TUNED_H
#define PC_POLICY_TUNED_H

#include "regret.h"

struct tuned {
	unsigned long target; /* T, as refaults have moved it */
	unsigned long waiting; /* inactive pages that await a first reader */
	bool has_surplus; /* the inactive list is on its way down to T */
	unsigned int batch; /* unused folios moved since the last eviction */

	/* The file that new pages last came from, and how many in a row. */
	const struct pc_mapping *file;
	unsigned long file_pages;
	unsigned long replacing; /* new pages that may yet displace a scan's */

	struct regret regret;
};

#endif
