"""Finds candidates: merges the caller's paths under quotas, and adds paths over the catalog."""
