"""Keeping the plan's files, the store and the branch's commits in step."""
