"""Changing the new code on purpose, to see whether its tests notice."""
