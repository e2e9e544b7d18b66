"""What a person needs to know before merging a change: one model, and its renderings."""
