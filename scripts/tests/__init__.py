# SPDX-License-Identifier: GPL-2.0
"""The tests that are not part of the series."""
