"""The folders in which epcv keeps its own files, outside any repository."""

import os
from pathlib import Path

import platformdirs

from epcv.errors import Refused


def data_folder() -> Path:
    """Return the folder for the embedded server and a worker's clones."""
    chosen = os.environ.get("EPCV_HOME") or platformdirs.user_data_path("epcv")
    return Path(os.path.realpath(os.path.expanduser(chosen)))


def is_writable(folder: Path) -> bool:
    """Whether this folder can be written to or, if it is missing, made. Nothing is created."""
    folder = folder.absolute()
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    return os.path.isdir(nearest) and os.access(nearest, os.W_OK | os.X_OK)


def require_writable(folder: Path, contents: str, variable: str = "EPCV_HOME") -> None:
    """Refuse to go on unless `folder` can hold `contents`, and name the variable that moves it."""
    if not is_writable(folder):
        raise Refused(
            f"epcv cannot keep {contents} in {folder}: it is not writable. Set {variable} to a folder that is."
        )
