"""Takes a change request to verified git commits."""
