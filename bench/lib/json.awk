# SPDX-License-Identifier: MIT
# Writes the raw runs as JSON. The first file has lines of "object, name, value"
# and the second of "experiment, row, metric, value", parted by tabs.

function quote(text,    i, c, out) {
	for (i = 1; i <= length(text); i++) {
		c = substr(text, i, 1)
		out = out (c == "\"" || c == "\\" ? "\\" c : c < " " ? "?" : c)
	}
	return "\"" out "\""
}

function append(list, item) {
	return list == "" ? item : list ", " item
}

NR == FNR {
	members[$1] = append(members[$1],
		quote($2) ": " ($3 ~ /^[0-9]+$/ ? $3 : quote($3)))
	next
}

{
	key = "\"experiment\": " quote($1) ", \"row\": " quote($2) \
		", \"metric\": " quote($3)
	if (!(key in runs))
		keys[++nr_keys] = key
	runs[key] = append(runs[key], sprintf("%.15g", $4))
}

END {
	print "{"
	print "  \"about\": {" members["about"] "},"
	print "  \"settings\": {" members["settings"] "},"
	print "  \"results\": ["
	for (i = 1; i <= nr_keys; i++)
		print "    {" keys[i] ", \"runs\": [" runs[keys[i]] "]}" \
			(i < nr_keys ? "," : "")
	print "  ]"
	print "}"
}
