"""Reads the commands that a project's CI runs."""
