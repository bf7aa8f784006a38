// SPDX-License-Identifier: MIT
/* Tests the reading of traces as people save them, and fuzzes it. */
#include <errno.h>
#include <string.h>

#include "replay/player.h"
#include "suite.h"

#define FUZZ_ROUNDS 3000
#define HEADER TRACE_HEADER "\n"

static struct reader reader;
static struct event events[16];
static struct why why;

/* Returns the number of events, or an error. */
static int read_bytes(const char *text, size_t size)
{
	int count = 0, result;

	memset(&reader, 0, sizeof(reader));
	memset(events, 0, sizeof(events));
	reader.lines.file = fmemopen((void *)text, size, "r");
	while ((result = reader_next(&reader, &events[count], &why)) > 0 &&
	       count < 15)
		count++;
	fclose(reader.lines.file);
	reader_destroy(&reader);
	return result < 0 ? result : count;
}

static int read_text(const char *text)
{
	return read_bytes(text, strlen(text));
}

static void assert_event(int nth, uint32_t operation, uint32_t file,
			 uint64_t offset, uint64_t length)
{
	ck_assert_uint_eq(events[nth].operation, operation);
	ck_assert_uint_eq(events[nth].file, file);
	ck_assert_uint_eq(events[nth].offset, offset);
	ck_assert_uint_eq(events[nth].length, length);
}

START_TEST(blocks_read_alike_however_they_were_saved)
{
	static const char utf16[] = "\xff\xfe"
				    "1\0 \0"
				    "2\0\r\0\n\0"
				    "7\0";
	static const char *const forms[] = {
		"1 2\n7\n",
		"1 2\r\n7\r\n",
		"1 2\r7\r",
		"1\t2 x y\n\n7",
		"1,2\n7,\n,\n",
		"\"1\";\"2\"\n\"7\"\n",
		"\357\273\2771 2\n7\n",
		"2026 trace\nBlock Count\n  1  2\n# note\n7\n",
	};

	for (size_t i = 0; i <= sizeof(forms) / sizeof(*forms); i++) {
		ck_assert_int_eq(i ? read_text(forms[i - 1]) :
				     read_bytes(utf16, sizeof(utf16) - 1),
				 2);
		assert_event(0, PAGEFS_TRACE_READ, 0, 4096, 8192);
		assert_event(1, PAGEFS_TRACE_READ, 0, 7 * 4096, 4096);
	}
}
END_TEST

START_TEST(csv_reads_alike_however_it_was_saved)
{
	static const char *const forms[] = {
		HEADER
		"1,read,\"/a,\"\"b\",5,6,hit,9,1,99\n2,read,/c,0,1,EIO,8,1,9\n3,write,/c,7,8,ok,8,2,99\n",
		HEADER
		"#N/A,read,/a,5.0,6,hit,9,1.0,99.0\n# a note\n3,write,/c,7,8,ok,8,,\n",
		"My trace\r\nsep=;\r\nFILE;Operation;Length;Offset\r\n/a,b;READ;6;5\r\n;;;\r\n/c;Write;8;7\r\n",
		"\"operation\"\t\"file\"\t\"offset\"\t\"length\"\tnote\rread\t/a b\t5\t6\t\rwrite\t/c\t 7 \t8\tx",
	};

	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
		ck_assert_int_eq(read_text(forms[i]), 2);
		assert_event(0, PAGEFS_TRACE_READ, 0, 5, 6);
		assert_event(1, PAGEFS_TRACE_WRITE, 1, 7, 8);
	}
}
END_TEST

START_TEST(both_versions_of_fios_log_are_read)
{
	static const char *const forms[] = {
		"fio version 2 iolog\n/a add\n/a open\n/a read 5 6\n/b trim 7 8\n/a close\n",
		"fio version 3 iolog\r\n1 /a add\r\n2 /a read 5 6\r\n3 /a sync 0 0\r\n4 /b trim 7 8\r\n",
	};

	for (size_t i = 0; i < sizeof(forms) / sizeof(*forms); i++) {
		ck_assert_int_eq(read_text(forms[i]), 2);
		assert_event(0, PAGEFS_TRACE_READ, 0, 5, 6);
		assert_event(1, PAGEFS_TRACE_PUNCH, 1, 7, 8);
	}
}
END_TEST

START_TEST(bad_line_gets_its_number_and_the_cause)
{
	static const char *const cases[][2] = {
		{ "1\r2\rx\r", "line 3: the block 'x' is not" },
		{ "-1\n", "line 1: the block '-1' is not" },
		{ "1\r\n2 99999999999\r\n",
		  "line 2: the count 99999999999 is above" },
		{ "a\nb\nc\n", "line 3: neither a block number nor a header" },
		{ "read,/a,0,4096\n",
		  "no line has a block number, or is a header" },
		{ "operation,file,offset\n",
		  "line 1: the header has no column 'length'" },
		{ HEADER "1,read,/a,5\n", "line 2: it has 4 fields" },
		{ HEADER "1,peek,/a,5,6,ok,1,1,9\n",
		  "line 2: 'peek' is not an operation" },
		{ HEADER "1,read,\"/a,5,6,ok,1,1,9\n",
		  "line 2: a quote is not closed" },
		{ HEADER "1,read,/a,1E+10,6,ok,1,1,9\n",
		  "line 2: the offset '1E+10'" },
		{ HEADER "1,read,/a,1.024,6,ok,1,1,9\n",
		  "line 2: the offset '1.024'" },
		{ "fio version 2 iolog\n/a read 5\n",
		  "line 2: read needs an offset" },
	};
	static char long_line[2 * MAX_LINE];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		ck_assert_int_eq(read_text(cases[i][0]), -EINVAL);
		ck_assert_msg(strstr(why.text, cases[i][1]), "%s", why.text);
	}
	ck_assert_int_eq(read_bytes("\x1f\x8b\0", 3), -EINVAL);
	ck_assert_ptr_nonnull(strstr(why.text, "not text"));
	ck_assert_int_eq(read_bytes(memset(long_line, '1', sizeof(long_line)),
				    sizeof(long_line)),
			 -EINVAL);
	ck_assert_ptr_nonnull(strstr(why.text, "longer than"));
}
END_TEST

static size_t make_trace(char *text, size_t room)
{
	static const char *const starts[] = { HEADER, "fio version 2 iolog\n",
					      "" };
	static const char *const numbers[] = {
		"0", "1", "4096", "70000", "3000000", "9223372036854775807"
	};
	size_t format = random_below(3),
	       used = snprintf(text, room, "%s", starts[format]);

	for (int line = 0; line < 10; line++) {
		const char *name =
			trace_operation_name(random_below(TRACE_OPERATIONS)) ?:
				"read";
		const char *a = numbers[random_below(6)],
			   *b = numbers[random_below(4)];

		if (!format)
			used += snprintf(text + used, room - used,
					 "1,%s,\"/f\",%s,%s,ok,%zu,1,%s\n",
					 name, a, b, random_below(2),
					 numbers[random_below(5)]);
		else
			used += snprintf(text + used, room - used,
					 "%s%s %.3s\n",
					 format == 1 ? "/f write " : "", a, b);
	}
	for (size_t n = random_below(3); n; n--)
		text[random_below(used)] =
			"\"\r\n,; \0\xff-x"[random_below(10)];
	return used;
}

/* Whatever is accepted can also be played, in the smallest cache. */
START_TEST(damaged_traces_are_refused_or_played)
{
	int accepted = 0, refused = 0;
	struct pc_config config;
	struct player *player;
	char text[2048];

	pc_config_init(&config, PC_MIN_PAGES * PC_PAGE_SIZE);
	ck_assert_int_eq(player_new(&config, false, &player), 0);
	for (int round = 0; round < FUZZ_ROUNDS; round++) {
		int count = read_bytes(text, make_trace(text, sizeof(text)));

		if (count < 0 && strncmp(why.text, "line ", 5) != 0)
			ck_abort_msg("%s", why.text);
		refused += count < 0;
		accepted += count > 0;
		for (int i = 0; i < count; i++) {
			int err = player_play(player, &events[i]);

			if (err && err != -EFBIG)
				ck_abort_msg("round %d: %s", round,
					     strerror(-err));
		}
	}
	player_free(player);
	ck_assert_int_gt(accepted, FUZZ_ROUNDS / 20);
	ck_assert_int_gt(refused, FUZZ_ROUNDS / 20);
}
END_TEST

int main(void)
{
	return run_suite("reader",
			 (const TTest *[]){
				 blocks_read_alike_however_they_were_saved,
				 csv_reads_alike_however_it_was_saved,
				 both_versions_of_fios_log_are_read,
				 bad_line_gets_its_number_and_the_cause,
				 damaged_traces_are_refused_or_played, NULL });
}
