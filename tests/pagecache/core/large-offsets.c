// SPDX-License-Identifier: MIT
/* The last bytes that a file can have, just below 2^63. */
#include "../fixture.h"

#define LAST_BYTE ((uint64_t)INT64_MAX - 1)

/* Storage keeps the last byte, and has a hole before it. */
static char last_byte;

/* Linux refuses a transfer whose end does not fit an off_t. */
static ssize_t length_of(const struct iovec *iov, int count, uint64_t offset)
{
	uint64_t length = 0;

	for (int i = 0; i < count; i++)
		length += iov[i].iov_len;
	return offset + length > INT64_MAX ? -EINVAL : (ssize_t)length;
}

static char *last_of(const struct iovec *iov, int count)
{
	return (char *)iov[count - 1].iov_base + iov[count - 1].iov_len - 1;
}

static ssize_t read_end(void *owner, const struct iovec *iov, int count,
			uint64_t offset)
{
	ssize_t length = length_of(iov, count, offset);

	(void)owner;
	for (int i = 0; i < count; i++)
		memset(iov[i].iov_base, 0, iov[i].iov_len);
	if (offset + length == INT64_MAX)
		*last_of(iov, count) = last_byte;
	return length;
}

static int write_end(void *owner, const struct iovec *iov, int count,
		     uint64_t offset)
{
	(void)owner;
	ck_assert_uint_eq(offset + length_of(iov, count, offset), INT64_MAX);
	last_byte = *last_of(iov, count);
	return 0;
}

/* With storage, and in a scratch cache. */
START_TEST(the_last_byte_survives_eviction)
{
	static const struct pc_backing_ops storage = { .read = read_end,
						       .write = write_end };
	static _Alignas(PAGE) char page[PAGE];
	struct pc_config config = quiet_config(16 * MIB);
	struct file file = { 0 };

	config.scratch = _i;
	config.tunables.readahead = MIB;
	start_cache(&config);
	if (config.scratch)
		add_swap(NULL);
	file.mapping = pc_mapping_new(cache, _i ? NULL : &storage, NULL, 0);
	pc_ra_init(&file.ra, file.mapping);

	ck_assert_int_eq(file_write(&file, LAST_BYTE, "ab", 2), 1);
	ck_assert_int_eq(file_write(&file, LAST_BYTE + 1, "b", 1), -EFBIG);
	ck_assert_int_eq(pc_evict(file.mapping), 0);
	ck_assert_int_eq(pc_peek(file.mapping, page_of(LAST_BYTE), page), 0);
	ck_assert_int_eq(page[PAGE - 2], 'a');
	ck_assert_int_eq(
		pc_peek(file.mapping, page_of(LAST_BYTE) + (1UL << 52), page),
		0);
	ck_assert_int_eq(page[PAGE - 2], 0);

	assert_bytes(&file, LAST_BYTE - 3 * MIB, 3 * MIB, 0);
	assert_bytes(&file, LAST_BYTE, 1, 'a');
	ck_assert_int_eq(file_read(&file, LAST_BYTE, NULL, SIZE_MAX), 1);
	ck_assert_int_eq(file_read(&file, UINT64_MAX, NULL, MIB), 0);
	ck_assert_int_eq(pc_pin(file.mapping, LAST_BYTE, PC_TO_END), 0);
	ck_assert_int_eq(
		pc_punch(file.mapping, LAST_BYTE, PC_TO_END, NULL, NULL), 0);
	assert_bytes(&file, LAST_BYTE, 1, 0);
	assert_sound();
	ck_assert_int_eq(pc_truncate(file.mapping, LAST_BYTE, NULL, NULL), 0);
	assert_sound();
	pc_mapping_close(file.mapping);
	stop_cache();
}
END_TEST

void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_last_byte_survives_eviction, 0, 2);
}
