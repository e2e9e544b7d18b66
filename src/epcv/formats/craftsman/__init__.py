"""Craftsman folders: task files, with their statuses in PROGRESS.md or progress.json."""
