"""Reaching Prefect: the user's server, or the embedded one. Only `process` imports Prefect."""
