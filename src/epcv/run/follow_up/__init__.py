"""More work for a finished change: merging its base, fixing red CI, and answering reviews."""
