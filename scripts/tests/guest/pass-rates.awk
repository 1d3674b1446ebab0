# SPDX-License-Identifier: GPL-2.0
# usage: awk -f pass-rates.awk STOCK CLASS
# Compare two files of "pass NAME" and "fail NAME", with a line for each run, and print TAP.
#
# What always passed on the stock kernel must pass with the class. If it ran several times, its pass
# rate must not be lower by Fisher's exact test, one-sided, at 1%.

function choose(n, k,	product, i) {
	product = 1
	for (i = 1; i <= k; i++)
		product *= (n - k + i) / i
	return k > n ? 0 : product
}

# The chance that, of the passes in 2 * n equal runs, no more than "here" are among the last n.
function chance(stock, here, n,	sum, k) {
	for (k = 0; k <= here; k++)
		sum += choose(n, k) * choose(n, stock + here - k)
	return sum / choose(2 * n, stock + here)
}

{
	name = substr($0, 6)
}

NR == FNR {
	if (/^(pass|fail) / && !runs[name]++)
		names[++count] = name
	stock[name] += $1 == "pass"
	next
}

{
	here[name] += $1 == "pass"
	if (/^fail /)
		print "# " $0
	else if (!/: case [0-9]+$/)
		print /^#/ ? $0 : "# " $0
	fflush()
}

END {
	for (i = 1; i <= count; i++) {
		name = names[i]
		if (!stock[name]) {
			print "# fails on the unpatched kernel: " name
			continue
		}
		good = (here[name] || stock[name] < runs[name]) &&
		       chance(stock[name], here[name], runs[name]) >= 0.01
		printf "%sok %d %s: %d of %d runs, and %d unpatched\n", good ? "" : "not ", ++number,
		       name, here[name], runs[name], stock[name]
	}
	print "1.." number + 0
}
