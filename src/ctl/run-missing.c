// SPDX-License-Identifier: MIT
/* pagefsctl run, in a build without libseccomp. */
#include "commands.h"
#include "report.h"

int cmd_run(const struct invocation *call)
{
	(void)call;
	return fail(
		"run",
		"needs libseccomp, which this build lacks; install it (Debian: libseccomp-dev) and build again");
}
