# SPDX-License-Identifier: GPL-2.0
"""What a guest is made of."""
