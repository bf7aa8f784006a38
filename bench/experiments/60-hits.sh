# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Hit ratios of block traces, replayed through the real cache.
#
# The traces are not ours to ship. TRACES names a directory that holds them and
# hit-ratios.tsv, whose lines give a trace, a cache size and published results.

suite hits zstd

traces=${TRACES:-$top_dir/../shared/traces}
ample_shadows=(--shadow-limit "$gib")

need_traces() {
	[[ -r $traces/hit-ratios.tsv ]] ||
		skip "there is no hit-ratios.tsv in ${traces@Q}; set TRACES"
}

print_trace() {
	if [[ -e $traces/$1.lis.zst ]]; then
		zstd -dc -- "$traces/$1.lis.zst"
	else
		gzip -dc -- "$traces/$1.trace.gz"
	fi
}

# published COLUMN: prints "TRACE PAGES VALUE" for each line of the table.
published() {
	awk -F '\t' -v name="$1" '
		NR == 1 { for (i = 1; i <= NF; i++) place[$i] = i; next }
		{ print $1, $2, $place[name] }' "$traces/hit-ratios.tsv"
}

# figure NAME: picks one line of replay's output.
figure() {
	awk -v name="$1" '$1 == name { print $2 }'
}

# record_traces METRIC FUNCTION: records "FUNCTION TRACE PAGES" for each
# line of the table.
record_traces() {
	local trace pages

	while read -r trace pages _; do
		record "$1" "$("$2" "$trace" "$pages")" "$trace/$pages"
	done < <(published lru)
	record_mean "$1"
}

record_mean() {
	record "$1" "$(awk -F '\t' -v metric="$1" '
		$3 == metric { sum += $4; n++ }
		END { print sum / n }' "$work/pending")" mean
}

record_published() {
	local name trace pages value

	for name; do
		while read -r trace pages value; do
			record "$name" "$value" "$trace/$pages"
		done < <(published "$name")
		record_mean "$name"
	done
}

# hit_ratio TRACE PAGES: under the row's policy and shadows, after a scan of
# $scan_caches times the cache.
hit_ratio() {
	local options=(--policy "${row%-default}" --scan $((scan_caches * $2)))

	[[ $row == *-default ]] || options+=("${ample_shadows[@]}")
	print_trace "$1" | replay "${options[@]}" "$2" | figure hits
}

policy_columns() {
	column classic classic plain
	column classic-default 'classic 2%' plain
	column tuned tuned plain
	column tuned-default 'tuned 2%' plain
	chart tuned
	note 'Percentages, for TRACE/CACHE-PAGES at max_folio=4k,readahead=0.'
	note 'Shadows are ample, but for "2%", which is the default shadow_limit.'
}

credit_traces() {
	note 'OLTP, P3 and P6 are from Megiddo and Modha, "ARC: A Self-Tuning, Low Overhead'
	note 'Replacement Cache", FAST 2003. The others are from Jiang and Zhang'\''s LIRS paper,'
	note 'SIGMETRICS 2002, by way of Caffeine'\''s simulator.'
}

experiment hits-cold 150 'Hit ratios from a cold cache, beside published policies'
rows published classic classic-default tuned tuned-default
deterministic

cell_hits_cold() {
	need_traces
	if [[ $1 == published ]]; then
		record_published lru arc s3fifo lirs opt
	else
		scan_caches=0 record_traces "$1" hit_ratio
	fi
}

table_hits_cold() {
	column lru LRU plain
	column arc ARC plain
	column s3fifo S3-FIFO plain
	column lirs LIRS plain
	column opt OPT plain
	policy_columns
	note 'The first five columns were computed by libCacheSim.'
	credit_traces
}

experiment hits-scanned 150 'Hit ratios after a scan of twice the cache'
rows classic classic-default tuned tuned-default
deterministic

cell_hits_scanned() {
	need_traces
	scan_caches=2 record_traces "$1" hit_ratio
}

table_hits_scanned() {
	policy_columns
	credit_traces
}

# synthetic uniform|zipf BLOCKS: random reads of that many aligned blocks, over
# 256 MiB. The generator is Park and Miller's, so that every awk gives the same.
synthetic() {
	awk -v shape="$1" -v size="$2" 'BEGIN {
		places = 65536 / size
		for (seed = i = 1; i <= 8 * places; i++) {
			seed = seed * 48271 % 2147483647
			x = seed / 2147483647
			rank = int(shape == "zipf" ? places ^ x : places * x)
			print rank * 40503 % places * size, size
		}
	}'
}

experiment hits-predicted 110 'The hit ratio predicted for twice the cache, and measured there'
rows traces synthetic
deterministic

# predict ROW PAGES COMMAND...: replays what the command prints.
predict() {
	local name=$1/$2 pages=$2

	"${@:3}" >"$cell/trace"
	replay "${ample_shadows[@]}" "$pages" <"$cell/trace" >"$cell/ample"
	record hits "$(figure hits <"$cell/ample")" "$name"
	record predicted "$(figure at-2x <"$cell/ample")" "$name"
	record predicted-default "$(replay "$pages" <"$cell/trace" | figure at-2x)" "$name"
	record measured "$(replay "${ample_shadows[@]}" $((2 * pages)) <"$cell/trace" | figure hits)" "$name"
}

cell_hits_predicted() {
	local trace pages

	if [[ $1 == synthetic ]]; then
		predict uniform 16384 synthetic uniform 1
		predict zipf 4096 synthetic zipf 1
		return
	fi
	need_traces
	while read -r trace pages _; do
		predict "$trace" "$pages" print_trace "$trace"
	done < <(published lru)
}

table_hits_predicted() {
	column hits hits plain
	column measured 'at twice' plain
	column predicted predicted plain
	column predicted-default 'predicted 2%' plain
	note 'Percentages, under policy=tuned. "2%" is with the default shadow_limit.'
	credit_traces
}

experiment hits-folios 10 'Random reads, with and without large folios and readahead'
rows uniform-4k zipf-4k uniform-64k zipf-64k after-read OLTP
deterministic
legend after-read 'zipf-4k after one read of the whole file, which leaves large folios'

cell_hits_folios() {
	local kib=${1//[^0-9]/} kind metric

	case $1 in
	OLTP) need_traces && print_trace OLTP ;;
	after-read) echo 0 65536 && synthetic zipf 1 ;;
	*) synthetic "${1%-*}" $((kib / 4)) ;;
	esac >"$cell/trace"
	replay 16384 <"$cell/trace" >"$cell/small"
	replay --large 16384 <"$cell/trace" >"$cell/large"
	for kind in small large; do
		for metric in hits fetched; do
			record "$kind-$metric" "$(figure "$metric" <"$cell/$kind")"
		done
	done
}

table_hits_folios() {
	column small-hits 'hits, 4k' plain
	column large-hits 'hits, default' plain
	column small-fetched 'fetched, 4k' plain
	column large-fetched 'fetched, default' plain
	note 'Percentages of the pages asked for, through a 64 MiB cache. Readahead can raise'
	note 'hits by fetching more from the source, so that is given too.'
	credit_traces
}
