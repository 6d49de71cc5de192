"""Models that are learnt from recorded behaviour."""
