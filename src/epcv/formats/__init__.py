"""Reading plans, and writing statuses back, in each format. `base.py` says what a format is."""
