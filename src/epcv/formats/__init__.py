"""Plan formats."""
