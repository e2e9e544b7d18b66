"""Running git. Nothing here knows of a workspace, or of whose a file is."""
