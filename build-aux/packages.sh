# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What bench/run and tests/run do first: install packages, and build the tree.
# Source it. Each function says on stderr why it failed, and returns non-zero.

top_dir=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Enough to build pagefs and to mount it.
# shellcheck disable=SC2034 # for those who source this
build_packages=(gcc libc6-dev make autoconf automake libtool pkgconf fuse3
	libfuse3-dev libmount-dev liburcu-dev libseccomp-dev systemtap-sdt-dev)

tell() {
	printf '%s: %s\n' "$0" "$*" >&2
}

# quietly LOG COMMAND...: keeps the output in LOG, and shows its end on failure.
quietly() {
	local log=$1
	shift
	"$@" >"$log" 2>&1 </dev/null && return
	tail -n 30 "$log" >&2
	tell "'$*' failed; its whole output is in $log"
	return 1
}

package_installed() {
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

# need_packages PACKAGE...: installs those that are missing. Where there is no
# apt it names them all and succeeds, since it cannot tell which are there.
need_packages() {
	local package log missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)

	if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
		tell "this needs what Debian calls: $*"
		return 0
	fi
	for package; do
		package_installed "$package" || missing+=("$package")
	done
	((${#missing[@]})) || return 0

	if ((EUID == 0)); then
		tell "installing, as root: ${missing[*]}"
	elif command -v sudo >/dev/null; then
		tell "installing, through sudo: ${missing[*]}"
		apt=(sudo "${apt[@]}")
	else
		tell "packages are missing; as root, run: apt-get install ${missing[*]}"
		return 1
	fi
	log=$(mktemp) || return
	# One unreachable source fails the update, though the rest may do.
	"${apt[@]}" update >"$log" 2>&1 </dev/null || true
	quietly "$log" "${apt[@]}" install -y --no-install-recommends "${missing[@]}" &&
		rm -f "$log"
}

# need_promtool: puts it on PATH. Debian 12 ships it in the package of the
# Prometheus server, which would start once installed. So this only unpacks the
# one program, into build/tools.
need_promtool() {
	local dir=$top_dir/build/tools package=prometheus

	PATH=$PATH:$dir/usr/bin
	command -v promtool >/dev/null && return
	if ! command -v apt-get >/dev/null; then
		tell "this needs Prometheus's promtool"
		return 0
	fi
	apt-cache show promtool 2>/dev/null | grep -q . && package=promtool
	tell "unpacking promtool from Debian's $package"
	mkdir -p "$dir" && (cd "$dir" && quietly download.log apt-get download "$package") &&
		dpkg-deb --fsys-tarfile "$dir/$package"_*.deb | tar -xC "$dir" ./usr/bin/promtool &&
		rm "$dir/$package"_*.deb
}

# configure_tree DIR [ARGUMENT...]: configures build/DIR, unless it already has
# these arguments. From then on make keeps it up to date.
configure_tree() {
	local dir=$top_dir/build/$1
	shift

	[[ -f $dir/Makefile && -f $top_dir/configure && -f $dir/arguments &&
		$(<"$dir/arguments") == "$*" ]] && return
	if [[ -f $top_dir/config.status ]]; then
		tell "the tree is configured in place; run 'make distclean' in $top_dir first"
		return 1
	fi
	tell "configuring ${dir#"$top_dir"/}"
	rm -rf "$dir" && mkdir -p "$dir" || return
	if [[ ! -f $top_dir/configure || ! -f $top_dir/Makefile.in ]]; then
		quietly "$dir/autoreconf.log" autoreconf -i "$top_dir" || return
	fi
	(cd "$dir" && quietly "$dir/configure.log" "$top_dir/configure" "$@") &&
		echo "$*" >"$dir/arguments"
}

# make_tree DIR [TARGET...]
make_tree() {
	local dir=$top_dir/build/$1
	shift

	tell "building ${dir#"$top_dir"/}"
	quietly "$dir/make.log" make -C "$dir" -j "$(nproc)" "$@"
}

# build_tree DIR [CONFIGURE-ARGUMENT...]: builds everything in build/DIR.
build_tree() {
	configure_tree "$@" && make_tree "$1"
}
