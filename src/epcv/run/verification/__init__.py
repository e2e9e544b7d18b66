"""Verifying the tip of a change's branch, and the record of what has been verified."""
