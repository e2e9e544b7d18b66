"""ralphex plans."""
