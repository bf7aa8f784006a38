# SPDX-License-Identifier: MIT
# Prints one experiment: its table, ratios, bar charts and notes. The first file
# is the layout, in the words of report.sh. The second has every run's results,
# as "experiment, row, metric, value". Fields are parted by tabs.

# Statistics

# Keeps each cell's runs in order.
function add_run(row, metric, value,    i) {
	i = ++nr_runs[row, metric]
	for (; i > 1 && runs[row, metric, i - 1] > value; i--)
		runs[row, metric, i] = runs[row, metric, i - 1]
	runs[row, metric, i] = value
	measured[metric] = 1
}

function has(row, metric) {
	return (row, metric) in nr_runs
}

function median(row, metric,    n) {
	n = nr_runs[row, metric]
	return (runs[row, metric, int((n + 1) / 2)] + \
		runs[row, metric, int(n / 2) + 1]) / 2
}

# Half the range, as a percentage of the median.
function spread(row, metric,    n) {
	n = nr_runs[row, metric]
	return 50 * (runs[row, metric, n] - runs[row, metric, 1]) / \
		median(row, metric)
}

# The value of "ROW,ROW...:METRIC", or -1 if a part of it did not run.
function operand(text,    parts, names, i, n, least) {
	split(text, parts, ":")
	n = split(parts[1], names, ",")
	for (i = 1; i <= n; i++) {
		if (!has(names[i], parts[2]))
			return -1
		if (i == 1 || median(names[i], parts[2]) < least)
			least = median(names[i], parts[2])
	}
	return least
}

# Numbers

function digits(value) {
	return sprintf(value >= 99.95 || value == 0 ? "%.0f" : \
		value >= 9.995 ? "%.1f" : value >= 0.1 ? "%.2f" : "%.2g", value)
}

function scaled(value, step, suffixes,    names, i, n) {
	n = split(suffixes, names, ",")
	for (i = 1; i < n && value >= step - 0.5; i++)
		value /= step
	return (i == 1 && value == int(value) ? value : digits(value)) names[i]
}

function format(value, unit) {
	if (unit == "ns")
		return scaled(value, 1000, " ns, us, ms, s")
	if (unit == "bytes/s")
		return scaled(value, 1000, " B/s, kB/s, MB/s, GB/s")
	if (unit == "/s")
		return scaled(value, 1000, "/s,k/s,M/s")
	if (unit == "bytes")
		return scaled(value, 1024, " B, KiB, MiB, GiB")
	if (unit == "count")
		return scaled(value, 1000, ",k,M,G")
	return digits(value) (unit == "percent" ? "%" : "")
}

function repeat(text, n,    out) {
	while (n-- > 0)
		out = out text
	return out
}

function pad_left(text, width) {
	return repeat(" ", width - length(text)) text
}

function pad_right(text, width) {
	return text repeat(" ", width - length(text))
}

# The table. Each column of figures is followed by one of their spreads.

function put(r, c, text) {
	grid[r, c] = text
	if (length(text) > widths[c])
		widths[c] = length(text)
}

function fill_column(metric, heading, unit,    r, row) {
	if (!(metric in measured))
		return
	nr_columns += 2
	put(0, nr_columns, heading)
	for (r = 1; r <= nr_rows; r++) {
		row = rows[r]
		if (!has(row, metric)) {
			put(r, nr_columns, "-")
			continue
		}
		put(r, nr_columns, format(median(row, metric), unit))
		if (unit ~ /^(ns|number)$|\/s$/ && nr_runs[row, metric] > 1 &&
		    median(row, metric) > 0)
			put(r, nr_columns + 1,
				sprintf(" +-%.0f%%", spread(row, metric)))
	}
}

function fill_versus(words, n,    metric, base, i, r, value) {
	metric = words[2]
	for (i = 4; i <= n && (base = operand(words[i] ":" metric)) <= 0; i++)
		continue
	if (i > n || nr_rows < 2)
		return
	nr_columns += 2
	put(0, nr_columns, words[3] " " words[i])
	for (r = 1; r <= nr_rows; r++) {
		value = operand(rows[r] ":" metric)
		put(r, nr_columns, value <= 0 ? "-" : digits( \
			units[metric] == "ns" ? base / value : value / base) "x")
	}
}

function print_grid(    r, c, line) {
	for (r = 0; r <= nr_rows; r++) {
		line = "  " pad_right(rows[r], row_width)
		for (c = 2; c <= nr_columns; c += 2)
			line = line "  " pad_left(grid[r, c], widths[c]) \
				pad_right(grid[r, c + 1], widths[c + 1])
		sub(/ +$/, "", line)
		print line
	}
}

# What follows the table

function paragraph(kind) {
	if (kind != last_kind)
		print ""
	last_kind = kind
}

function print_ratio(text, above, below) {
	above = operand(above)
	below = operand(below)
	if (above < 0 || below <= 0)
		return
	paragraph("ratio")
	print "  " pad_left(digits(above / below), 7) "  " text
}

function bar(cells,    eighths, parts) {
	if (!utf8)
		return repeat("#", int(cells + 0.5))
	split("▏ ▎ ▍ ▌ ▋ ▊ ▉", parts, " ")
	eighths = int(8 * cells + 0.5)
	if (cells > 0 && eighths == 0)
		eighths = 1
	return repeat("█", int(eighths / 8)) parts[eighths % 8]
}

function print_chart(metric,    r, value, most, bars) {
	for (r = 1; r <= nr_rows; r++) {
		value = operand(rows[r] ":" metric)
		bars += value >= 0
		if (value > most)
			most = value
	}
	if (bars < 2 || most <= 0)
		return
	paragraph("chart " metric)
	print "  " headings[metric] \
		(units[metric] == "ns" ? " (shorter is better)" : "")
	for (r = 1; r <= nr_rows; r++) {
		value = operand(rows[r] ":" metric)
		if (value >= 0)
			print "  " pad_right(rows[r], row_width) \
				pad_left(format(value, units[metric]), 11) \
				" |" bar(BAR_WIDTH * value / most)
	}
}

BEGIN {
	BAR_WIDTH = 48
}

FILENAME == ARGV[1] {
	layout[++nr_lines] = $0
	if ($1 == "column") {
		headings[$2] = $3
		units[$2] = $4
	}
	next
}

$1 == experiment {
	if (!($2 in seen)) {
		seen[$2] = 1
		rows[++nr_rows] = $2
		if (length($2) > row_width)
			row_width = length($2)
	}
	add_run($2, $3, $4 + 0)
}

END {
	if (!nr_rows)
		exit
	for (line = 1; line <= nr_lines; line++) {
		nr_words = split(layout[line], word, "\t")
		if (word[1] == "column")
			fill_column(word[2], word[3], word[4])
		else if (word[1] == "versus")
			fill_versus(word, nr_words)
	}
	print_grid()
	for (line = 1; line <= nr_lines; line++) {
		split(layout[line], word, "\t")
		if (word[1] == "ratio") {
			print_ratio(word[2], word[3], word[4])
		} else if (word[1] == "chart") {
			print_chart(word[2])
		} else if (word[1] == "note") {
			paragraph("note")
			print "  " word[2]
		}
	}
	paragraph("note")
}
