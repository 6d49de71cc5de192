"""Judging settings on recorded traffic."""
