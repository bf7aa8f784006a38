// SPDX-License-Identifier: MIT
/*
 * Checks ioctls: their form, their values and the caller's right.
 *
 * The kernel checks nothing about an ioctl, but it did check the open that made
 * the descriptor. So a request names no file but its own, and what reaches
 * further (other files' names, the daemon's options, a directory for swap) is
 * the owner's alone.
 */
#include "daemon/control/decode.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#define ANYWHERE (CONTROL_FILE | CONTROL_DIR | CONTROL_ROOT)
#define ANY_DIR (CONTROL_DIR | CONTROL_ROOT)
#define FILE_OR_ROOT (CONTROL_FILE | CONTROL_ROOT)
/* Twice the largest file, which leaves room for a last row of cells. */
#define MAX_MAP_PAGES (1ULL << 52)

static bool range_is_valid(struct control_request *request)
{
	return request->range.offset <= INT64_MAX &&
	       request->range.length <= INT64_MAX;
}

static bool advice_is_valid(struct control_request *request)
{
	return range_is_valid(request) &&
	       !(request->advice.flags & ~PAGEFS_ADVISE_BORROWED) &&
	       request->advice.advice <= PAGEFS_ADVICE_NOREUSE;
}

static bool map_is_valid(struct control_request *request)
{
	struct pagefs_map *map = &request->map;

	memset(map->cells, 0, sizeof(map->cells));
	return !map->flags && map->nr_cells <= PAGEFS_MAP_CELLS &&
	       map->cell_pages && map->cell_pages <= MAX_MAP_PAGES &&
	       map->first_page <= MAX_MAP_PAGES &&
	       map->nr_cells * map->cell_pages <=
		       MAX_MAP_PAGES - map->first_page;
}

static bool text_is_valid(struct control_request *request)
{
	struct pagefs_text *text = &request->text;

	memset(text->error, 0, sizeof(text->error));
	return memchr(text->text, 0, sizeof(text->text));
}

static bool directory_is_valid(struct control_request *request)
{
	return text_is_valid(request) && request->text.text[0] == '/';
}

struct rule {
	unsigned int cmd;
	size_t first_size; /* as first released */
	unsigned int objects, owner_only; /* sets of enum control_object */
	/* Also clears the output. */
	bool (*is_valid)(struct control_request *request);
};

#define RULE(cmd, ...) [_IOC_NR(cmd)] = { cmd, __VA_ARGS__ }

static const struct rule rules[CONTROL_REQUESTS] = {
	RULE(PAGEFS_IOC_INFO, 16, ANYWHERE, 0, NULL),
	RULE(PAGEFS_IOC_MOUNT_STATS, 408, ANYWHERE, 0, NULL),
	RULE(PAGEFS_IOC_SETTLE, 0, ANYWHERE, 0, NULL),
	RULE(PAGEFS_IOC_GET, 4608, ANYWHERE, 0, NULL),
	RULE(PAGEFS_IOC_PRUNE, 0, ANYWHERE, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_REFRESH, 0, ANYWHERE, 0, NULL),
	RULE(PAGEFS_IOC_PIN_DIR, 0, ANY_DIR, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_UNPIN_DIR, 0, ANY_DIR, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_PIN_RANGE, 16, CONTROL_FILE, ANYWHERE, range_is_valid),
	RULE(PAGEFS_IOC_FILE_STATS, 88, CONTROL_FILE, 0, NULL),
	RULE(PAGEFS_IOC_MAP, 12312, CONTROL_FILE, 0, map_is_valid),
	RULE(PAGEFS_IOC_ADVISE, 24, CONTROL_FILE, 0, advice_is_valid),
	RULE(PAGEFS_IOC_WARM, 16, CONTROL_FILE, 0, range_is_valid),
	RULE(PAGEFS_IOC_PIN, 16, CONTROL_FILE, ANYWHERE, range_is_valid),
	RULE(PAGEFS_IOC_UNPIN, 0, FILE_OR_ROOT, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_EVICT, 0, FILE_OR_ROOT, CONTROL_ROOT, NULL),
	RULE(PAGEFS_IOC_SYNC, 0, FILE_OR_ROOT, 0, NULL),
	RULE(PAGEFS_IOC_BUSY, 10896, CONTROL_ROOT, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_TRACE, 16328, CONTROL_ROOT, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_RECLAIM, 16, CONTROL_ROOT, ANYWHERE, NULL),
	RULE(PAGEFS_IOC_SET, 4608, CONTROL_ROOT, ANYWHERE, text_is_valid),
	RULE(PAGEFS_IOC_SWAPON, 4608, CONTROL_ROOT, ANYWHERE,
	     directory_is_valid),
	RULE(PAGEFS_IOC_SWAPOFF, 4608, CONTROL_ROOT, ANYWHERE,
	     directory_is_valid),
};

static const struct rule *find_rule(unsigned int cmd)
{
	if (_IOC_TYPE(cmd) != PAGEFS_IOC_TYPE ||
	    _IOC_NR(cmd) >= CONTROL_REQUESTS ||
	    _IOC_DIR(cmd) != _IOC_DIR(rules[_IOC_NR(cmd)].cmd))
		return NULL;
	return &rules[_IOC_NR(cmd)];
}

static bool sizes_agree(const struct control_call *call,
			const struct rule *rule)
{
	size_t size = _IOC_SIZE(call->cmd);

	return size >= rule->first_size && (rule->first_size || !size) &&
	       call->in_size == (_IOC_DIR(call->cmd) & _IOC_WRITE ? size : 0) &&
	       call->out_size == (_IOC_DIR(call->cmd) & _IOC_READ ? size : 0);
}

int control_decode(const struct control_call *call,
		   struct control_request *request)
{
	const struct rule *rule = find_rule(call->cmd);
	size_t known;

	if (!rule)
		return -ENOTTY;
	if (!sizes_agree(call, rule))
		return -EINVAL;
	if (!(rule->objects & call->object))
		return rule->objects & CONTROL_FILE ? -EISDIR : -EINVAL;
	if ((rule->owner_only & call->object) && !call->by_owner)
		return -EPERM;

	known = _IOC_SIZE(rule->cmd);
	request->number = _IOC_NR(call->cmd);
	request->reply_size = call->out_size;
	memset(request->bytes, 0,
	       known > call->out_size ? known : call->out_size);
	if (call->in_size)
		memcpy(request->bytes, call->in, call->in_size);
	for (size_t i = known; i < call->in_size; i++)
		if (request->bytes[i])
			return -E2BIG;
	return !rule->is_valid || rule->is_valid(request) ? 0 : -EINVAL;
}
