"""Finding which files make up the tests as they were before a task."""
