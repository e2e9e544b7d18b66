"""Running, confining and ending child processes."""
