"""Failures that cross module borders."""


class UserError(Exception):
    """Something that the person at the command line can mend. Shown as one line, with no traceback."""


class PartitionsLost(Exception):
    """Another worker may own this batch's partitions now, so the batch must be dropped."""
