/* SPDX-License-Identifier: MIT */
/* The places of the policies in policies[], for tests to name them by. */
#ifndef POLICIES_H
#define POLICIES_H

enum {
	PC_POLICY_TUNED,
	PC_POLICY_CLASSIC,
	PC_POLICY_LRU,
	PC_POLICY_S3FIFO,
};

#endif
