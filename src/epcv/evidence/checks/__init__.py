"""Running the project's checks and a task's proofs, and reading their results."""
