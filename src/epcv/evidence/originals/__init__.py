"""Finding the earlier form of what judges a task's work: its tests, the pre-commit hook, and its proof's scripts.

A coder can edit all of those, so the rules also run the work against them as they were.
"""
