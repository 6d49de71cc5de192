"""What training and the report agree on when they join a click to its list."""

CLICK_SKEW = 60_000
"""Coarse or skewed clocks can stamp a click up to this long before the list that it names."""
