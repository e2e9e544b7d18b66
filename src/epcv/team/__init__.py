"""Sharing changes through a git remote and a work pool. Nothing here imports Prefect, so commands start quickly."""
