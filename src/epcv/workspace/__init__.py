"""Git, worktrees and child processes."""
