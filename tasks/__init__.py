"""The steps of the workflow, each a Prefect task."""
