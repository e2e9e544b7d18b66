"""One module for each command. Each imports what is slow inside its function, so that `epcv` starts quickly."""
