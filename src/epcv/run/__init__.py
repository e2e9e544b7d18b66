"""The mechanics of one run, without Prefect: everything the flows and tasks act on."""
