# SPDX-License-Identifier: MIT
# What a mount test may use.
#
# A suite is a file in suites/, and a test one of its functions named test_*.
# A test runs under "set -eu -o pipefail", in a new directory $T that holds the
# empty directories $SRC, $MNT and $SWAP. $BUILD, first in PATH, has the
# programs; $TOP is the source tree; $SANITIZER is "address", "thread" or empty.
#
# A test need not clean up: its processes are killed and all that is mounted
# under $T is unmounted. It also fails if a sanitizer reports anything, or if a
# daemon ends badly. Mind that "set -e" ignores "! command" and "a && b".
# shellcheck shell=bash

TOP=$(realpath "${BASH_SOURCE[0]%/*}/../..")
PATH=$BUILD:$BUILD/tests/mount:$PATH:/usr/sbin:/sbin
export TOP PATH LC_ALL=C KIB=1024 MIB=$((1 << 20)) GIB=$((1 << 30))
umask 022

# shellcheck source=tests/mount/sources.sh
. "$TOP/tests/mount/sources.sh"

# Declarations, for the top level of a suite.

declare -A TIME_LIMIT PLAIN_ONLY LONG_TEST

# time_limit TEST SECONDS: in place of 120. Sanitizers get twice as long.
time_limit() {
	# shellcheck disable=SC2034 # supervise reads it
	TIME_LIMIT[$1]=$2
}

# plain_only TEST...: leaves tests out of sanitizer builds.
plain_only() {
	local name

	for name; do
		# shellcheck disable=SC2034 # supervise reads it
		PLAIN_ONLY[$name]=1
	done
}

# long_test TEST...: leaves tests out unless LONG_TESTS is 1.
long_test() {
	local name

	for name; do
		# shellcheck disable=SC2034 # supervise reads it
		LONG_TEST[$name]=1
	done
}

# for_each FUNCTION WORD...: makes tests FUNCTION_WORD that run FUNCTION WORD.
for_each() {
	local word

	for word in "${@:2}"; do
		eval "test_$1_$word() { $1 $word; }"
	done
}

# Verdicts.

caller_in_suite() {
	local i

	for i in "${!BASH_SOURCE[@]}"; do
		if [[ ${BASH_SOURCE[i]} == */suites/* ]]; then
			echo "${BASH_SOURCE[i]##*/}:${BASH_LINENO[i - 1]}"
			return
		fi
	done
}

fail() {
	echo "$(caller_in_suite): $*" >&2
	exit 1
}

skip() {
	echo "$*"
	exit 77
}

need_commands() {
	local name

	for name; do
		command -v "$name" >/dev/null || skip "needs $name"
	done
}

# Root, in a mount namespace that the test may rearrange.
need_root() {
	[[ $EUID == 0 && ${PRIVATE_MOUNTS-} ]] || skip "needs root and a mount namespace"
}

# scaled FULL LIGHT: prints LIGHT under a sanitizer, else FULL.
scaled() {
	if [[ $SANITIZER ]]; then echo "$2"; else echo "$1"; fi
}

# assert_eq ACTUAL EXPECTED [WHAT], and the like.
assert_eq() {
	[[ $1 == "$2" ]] || fail "${3:-value} is '$1', not '$2'"
}

assert_le() {
	[[ $1 && $1 -le $2 ]] || fail "${3:-value} is '$1', not at most $2"
}

assert_ge() {
	[[ $1 && $1 -ge $2 ]] || fail "${3:-value} is '$1', not at least $2"
}

# assert_match TEXT REGEX
assert_match() {
	[[ $1 =~ $2 ]] || fail "'$1' does not match '$2'"
}

# assert_fails REGEX COMMAND...: it fails, and its stderr matches. An empty
# REGEX asks for silence. Leaves the status in $STATUS and the message in
# $STDERR.
assert_fails() {
	local regex=${1:-^$}

	[[ ! 'any text' =~ $regex ]] || fail "'$1' would accept any error"
	STATUS=0
	STDERR=$(trap - ERR && "${@:2}" 2>&1 >/dev/null) || STATUS=$?
	((STATUS != 0)) || fail "succeeded: ${*:2}"
	assert_match "$STDERR" "$regex"
}

# assert_refuses REGEX COMMAND...: the same, in exactly one line.
assert_refuses() {
	assert_fails "$@"
	[[ $STDERR != *$'\n'* ]] || fail "more than one line: $STDERR"
}

# poll SECONDS COMMAND...: succeeds as soon as COMMAND does.
poll() {
	local end=$((SECONDS + $1)) tries=0

	until "${@:2}"; do
		((SECONDS <= end)) || return 1
		if ((++tries < 20)); then sleep 0.005; else sleep 0.05; fi
	done
}

# wait_for COMMAND...: fails the test unless COMMAND comes to succeed.
wait_for() {
	poll 30 "$@" || fail "never came true: $*"
}

# wait_all: waits for the test's background jobs, and fails if one did.
# Start them with "spawn COMMAND...".
spawned=()

spawn() {
	"$@" &
	spawned+=($!)
}

wait_all() {
	local pid

	for pid in "${spawned[@]}"; do
		wait "$pid" || fail "a background job ended with status $?"
	done
	spawned=()
}

# Prints the scheduler's state of each process, and how often it has slept.
scheduling_of() {
	local pid

	for pid; do
		grep -E '^(State|voluntary_ctxt_switches)' "/proc/$pid/status" ||
			fail "a job ended that should be waiting"
	done
}

# True if each spawned program waits for a reply that the daemon holds back: it
# stays asleep while every thread of the daemon is seen to sleep too.
jobs_are_blocked() {
	local before

	before=$(scheduling_of "${spawned[@]}") || exit
	[[ $before != *running* ]] &&
		! grep -qsE '^State:.[RD]' "/proc/$PID/task"/*/status &&
		[[ $before == "$(scheduling_of "${spawned[@]}")" ]]
}

# True once a file changed now would get a later time than PATH has.
clock_is_past() {
	touch "$STATE/now"
	[[ $STATE/now -nt $1 ]]
}

# Mounts. MOUNTPOINT defaults to $MNT.

declare -A daemon_of

# A command to start pagefs through, such as (prlimit --nofile=1024).
DAEMON_PREFIX=()

mount_count() {
	awk -v target="${1// /\\\\040}" '$2 == target { n++ } END { print n + 0 }' \
		/proc/self/mounts
}

is_mounted() {
	(($(mount_count "${1:-$MNT}") > 0))
}

daemon_is_up() {
	[[ -s $1/status ]] && fail "the daemon ended with status $(<"$1/status")"
	[[ -s $1/pid ]] && (($(mount_count "$2") > $3))
}

# start_daemon MOUNTPOINT COMMAND...: runs a FUSE daemon that stays in the
# foreground, and waits for its mount. Sets $PID, and $LOG to its output.
start_daemon() {
	local record before

	record=$(mktemp -d "$STATE/daemon.XXXXXX")
	before=$(mount_count "$1")
	daemon_of[$1]=$record LOG=$record/log
	# In the test's directory it could keep another mount busy, and so itself.
	# shellcheck disable=SC2016 # the inner shell expands these
	setsid --fork bash -c 'cd "$T"; env --default-signal "$@" & echo $! >"$0/pid"
		wait $!; echo $? >"$0/status"' "$record" "${@:2}" >"$LOG" 2>&1
	wait_for daemon_is_up "$record" "$1" "$before"
	# shellcheck disable=SC2034 # for the test
	PID=$(<"$record/pid")
}

# mount_at SOURCE MOUNTPOINT [OPTIONS]: the cache is 64M unless OPTIONS say.
mount_at() {
	local options=${3-}

	[[ $options == *cache_size=* ]] || options=cache_size=64M${options:+,$options}
	start_daemon "$2" "${DAEMON_PREFIX[@]}" "${daemon-pagefs}" -f -o "$options" "$1" "$2"
}

# mount_fs [OPTIONS]: $SRC on $MNT.
mount_fs() {
	mount_at "$SRC" "$MNT" "${1-}"
}

# mount_scratch [OPTIONS]: scratch space on $MNT, which swaps to $SWAP.
mount_scratch() {
	local options=${1-}

	[[ $options =~ noswap|swap_dir= ]] || options=swap_dir=$SWAP${options:+,$options}
	mount_at none "$MNT" "$options"
}

# daemon_status [MOUNTPOINT]: waits for the daemon to end and prints its
# status, which is then the test's to judge.
daemon_status() {
	local record=${daemon_of[${1:-$MNT}]}

	wait_for test -s "$record/status"
	touch "$record/collected"
	cat "$record/status"
}

# detach [MOUNTPOINT]: unmounts lazily, also when the daemon is dead.
detach() {
	if ((EUID == 0)); then
		umount --lazy --no-canonicalize "${1:-$MNT}"
	else
		fusermount3 -uz "${1:-$MNT}"
	fi
}

# unmount [MOUNTPOINT]: unmounts, and waits for the daemon to end well.
unmount() {
	if ((EUID == 0)); then umount "${1:-$MNT}"; else fusermount3 -u "${1:-$MNT}"; fi
	assert_eq "$(daemon_status "${1:-$MNT}")" 0 "the daemon's status"
}

# Counters and files.

# counter NAME [PATH]
counter() {
	pagefsctl stat "${2:-$MNT}" |
		awk -v name="$1" '$1 == name { print $2; found = 1 } END { exit !found }'
}

# counter_is NAME VALUE [PATH], for wait_for.
counter_is() {
	[[ $(counter "$1" "${3-}") == "$2" ]]
}

dirty_data_is_a_second_old() {
	(($(counter oldest_dirty_seconds) >= 1))
}

# assert_counter NAME VALUE [PATH]
assert_counter() {
	assert_eq "$(counter "$1" "${3-}")" "$2" "$1"
}

# random_file PATH SIZE
random_file() {
	head -c "$2" /dev/urandom >"$1"
}

# read_file PATH...: reads all of it, in 1 MiB requests.
read_file() {
	local path

	for path; do
		dd if="$path" of=/dev/null bs=1M status=none
	done
}

# assert_same FILE FILE: as cmp, which would read a page at a time.
assert_same() {
	dd if="$2" bs=1M status=none | cmp "$1" - || fail "$1 and $2 differ"
}

# as_user UID COMMAND...: with that number as its only group too.
as_user() {
	setpriv --reuid="$1" --regid="$1" --clear-groups "${@:2}"
}

# write_pattern PATH SIZE, verify_pattern PATH SIZE: see tests/fileio/data.c.
write_pattern() {
	fileio "open $1 wronly,creat,trunc" "write 0 $2" close
}

verify_pattern() {
	assert_eq "$(stat -c %s "$1")" "$(numfmt --from=iec "${2^^}")" "the size of $1"
	fileio "open $1 rdonly" "verify 0 $2"
}

# start_holder [PREFIX...]: starts $HOLDER, the fileio that "held" talks to.
start_holder() {
	mkfifo "$STATE/commands" "$STATE/answers"
	"$@" fileio <"$STATE/commands" >"$STATE/answers" &
	HOLDER=$!
	exec {commands}>"$STATE/commands" {answers}<"$STATE/answers"
}

# hold PATH FLAGS [SLOT]: opens a file in $HOLDER, and makes it the current one.
hold() {
	[[ ${HOLDER-} ]] || start_holder env
	[[ -z ${3-} ]] || held "use $3"
	held "open $1 $2"
}

# held COMMAND [ANSWER]: the answer must be "ok", or match ANSWER.
held() {
	ask "$1"
	hear "${2-ok}" "$1"
}

# held_in SLOT COMMAND [ANSWER]: the same, for the file in that slot.
held_in() {
	held "use $1"
	held "${@:2}"
}

# Makes later mounts use the build of pagefs that obeys the "fault" command.
enable_faults() {
	export FAULTS=$STATE/faults
	fault off
	daemon=pagefs-faulty
}

# Makes later mounts run as user $1, with a /dev/fuse that only this test sees.
daemon_as_user() {
	need_root
	mkdir "$T/bin"
	mount_tmpfs "$T/bin"
	cp -a /dev/fuse "$T/bin/fuse"
	chmod 666 "$T/bin/fuse"
	mount --bind "$T/bin/fuse" /dev/fuse
	# fusermount3 wants a name for the user.
	echo "tester:x:$1:$1::/:/bin/false" | cat /etc/passwd - >"$T/bin/passwd"
	mount --bind "$T/bin/passwd" /etc/passwd
	share_programs
	chown "$1:$1" "$SRC" "$MNT" "$SWAP"
	DAEMON_PREFIX=(setpriv --reuid="$1" --regid="$1" --clear-groups)
}

# Puts the programs where every user can run them, as $BUILD may not be.
share_programs() {
	need_root
	mkdir -p "$T/bin"
	cp "$BUILD"/pagefs{,ctl} "$BUILD/tests/mount/fileio" "$T/bin"
	PATH=$T/bin:$PATH
}

# memory_kib FIELD: the daemon's VmRSS or VmHWM.
memory_kib() {
	awk -v field="$1:" '$1 == field { print $2 }' "/proc/$PID/status"
}

# assert_peak_rss CACHE_MIB [EXTRA_KIB]: the manual's bound, for the default
# shadow_limit.
assert_peak_rss() {
	local peak bound=$(($1 * 1024 * (105 + 2) / 100 + 48 * 1024 + ${2-0}))

	peak=$(memory_kib VmHWM)
	echo "peak RSS $peak KiB, bound $bound KiB"
	assert_le "$peak" "$bound" "peak RSS in KiB"
}

# assert_source_is_unused COMMAND...: under enable_faults, it succeeds, and the
# daemon makes no call on the source.
assert_source_is_unused() {
	pagefsctl settle "$MNT"
	fault on source EIO
	"$@"
	! fault was-hit || fail "the source was called for: $*"
	fault off
}

# has_ended PID: it is gone, or is waiting to be reaped.
has_ended() {
	! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

# is_in_request PID: it waits for a FUSE daemon's answer.
is_in_request() {
	[[ $(<"/proc/$1/wchan") == request_wait_answer ]]
}

# ask COMMAND, and later hear [ANSWER]: the two halves of "held".
ask() {
	echo "$1" >&"$commands"
}

hear() {
	local answer

	read -r answer <&"$answers"
	[[ $answer =~ ^(${1-ok})$ ]] || fail "${2:-the answer}: $answer, not ${1-ok}"
}
