"""Setting up a repository: what `epcv init` proposes, the editors' files, and what `epcv doctor` looks at."""
