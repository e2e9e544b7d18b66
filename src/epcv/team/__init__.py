"""Sharing changes through a git remote and a work pool. It speaks REST to Prefect, and does not import it."""
