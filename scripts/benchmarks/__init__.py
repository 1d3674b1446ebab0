# SPDX-License-Identifier: GPL-2.0
"""The benchmarks: their cases, runs, results and report."""
