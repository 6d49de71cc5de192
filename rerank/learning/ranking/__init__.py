"""Click and interaction prediction. Only `training` needs JAX."""

RECENT_CLICKS = 20
"""How many of a user's latest clicks the model attends to."""
