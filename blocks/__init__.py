"""The outside world, as Prefect blocks."""
