"""Commands and terminal output. Prefect is imported only inside the commands that run flows."""
