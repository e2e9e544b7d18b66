"""An attribute that `GitFiles` had in release 4b5d28f."""

import os

folder = property(lambda files: f"{files._workspace.git.common_directory}{os.sep}")
