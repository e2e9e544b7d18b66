"""A change: its plan, its state and where they are kept."""
