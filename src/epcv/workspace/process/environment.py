"""What a child process inherits."""

import os
from collections.abc import Mapping

# Set inside hooks and by `git rebase --exec`; they would aim a child's git at another repository or index.
GIT_LOCATION = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_OBJECT_DIRECTORY")
_WITHHELD_PREFIXES = ("PREFECT_", "EPCV_GIT_")
_WITHHELD = {*GIT_LOCATION, "EPCV_ROLE", "EPCV_CHANGE", "EPCV_TASK", "EPCV_ROUND"}


def child_environment(extra: Mapping[str, str | None] | None = None) -> dict[str, str]:
    """Return the user's environment, less the credentials that let a child answer its own gates.

    `extra` adds variables, or removes those whose value is None.
    """
    kept = {
        name: value
        for name, value in os.environ.items()
        if name not in _WITHHELD and not name.upper().startswith(_WITHHELD_PREFIXES)
    }
    changed = {**kept, **(extra or {})}
    return {name: value for name, value in changed.items() if value is not None}
