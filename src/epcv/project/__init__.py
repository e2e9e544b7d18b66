"""Setting epcv up in a repository."""
