# SPDX-License-Identifier: MIT
# Faults that other caching filesystems have had.
# shellcheck shell=bash

test_file_is_whole_after_a_prompt_umount() {
	random_file data 8M
	mount_fs
	cp data "$MNT/file"
	unmount
	cmp data "$SRC/file"
}
