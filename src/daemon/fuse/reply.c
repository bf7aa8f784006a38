// SPDX-License-Identifier: MIT
/* Errors as the kernel must get them, whatever the source gave us. */
#include "daemon/fuse/ops.h"

/*
 * The kernel's internal errors start here. Some escape from NFS, but FUSE
 * rejects a reply that has one, and its caller then waits for ever.
 */
#define FIRST_INTERNAL_ERRNO 512
#define EBADHANDLE 521
#define ENOTSUPP 524

int error_for_kernel(long err)
{
	switch (-err) {
	/*
	 * ENOSYS would have the kernel skip every later fsync, open or flush.
	 */
	case ENOSYS:
	case ENOTSUPP:
		return -EOPNOTSUPP;
	case EBADHANDLE:
		return -ESTALE;
	/* From a FUSE mount, these two say that its own daemon has died. */
	case ENOTCONN:
	case ECONNABORTED:
		return -EIO;
	default:
		return err > 0 || -err >= FIRST_INTERNAL_ERRNO ? -EIO :
								 (int)err;
	}
}

void reply_status(fuse_req_t req, long err)
{
	err = error_for_kernel(err);
	if (err == -ESTALE)
		retry_expect(req);
	fuse_reply_err(req, (int)-err);
}
