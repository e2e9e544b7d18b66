"""The working trees that a run holds: making them, setting them up, and recovering them after a kill."""
