"""Finding a change and reading its status, without changing anything."""
