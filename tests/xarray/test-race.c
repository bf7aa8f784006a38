// SPDX-License-Identifier: MIT
/* Forces writers in between a reader's loads of a sibling and of its head. */
static void interfere(void);
#define race_window() interfere()

#include "node.h"
#include "suite.h"

static int windows;
static bool run_returns;

/* The head goes to an entry for index 0 alone, and perhaps then to a new run.
 */
static void interfere(void)
{
	if (++windows == 1) {
		xa_erase(&array, 0);
		xa_store(&array, 0, mk_pointer(2));
	} else if (windows == 2 && run_returns) {
		store_order(&array, 0, 1, mk_pointer(3));
	}
}

START_TEST(a_stale_sibling_yields_no_wrong_entry)
{
	run_returns = _i;
	fill_values(&array, 4, 1);
	store_order(&array, 0, 1, mk_pointer(1));
	expect(slot_read(array.root, 1) ==
	       (run_returns ? mk_pointer(3) : NULL));
	expect(windows >= 2);
}
END_TEST

void add_race_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_stale_sibling_yields_no_wrong_entry, 0, 2);
}
