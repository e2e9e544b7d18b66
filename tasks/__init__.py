"""The phases, each a Prefect task."""
