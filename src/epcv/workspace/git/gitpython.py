"""Every use of GitPython: it starts each git process, and it reads HEAD and branches without one.

Its other readers are left to git's own commands, because they would be wrong here:

- Its commits and trees, and its long-lived `git cat-file`, take only SHA-1 ids. That process also has no lock against
  other threads, and Ctrl-C ends it.
- Its remotes come from the repository's own config file alone, so they miss the user's `url.<base>.insteadOf`.
- `Repo` refuses a repository that an agent has broken, which is when epcv most needs to find the git directory.
"""

import os
import subprocess
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

from epcv.errors import Refused
from epcv.workspace.process.environment import GIT_LOCATION

if TYPE_CHECKING:
    from git import Repo

GitProcess = subprocess.Popen[bytes]
NO_GIT = "git is not installed, or not on PATH."


def start_git(
    folder: Path, args: Sequence[str], *, env: Mapping[str, str] | None = None, own_session: bool = True
) -> GitProcess:
    """Start git in `folder`, in English, with a pipe for each stream. It is ended if the result is dropped.

    In its `own_session`, git cannot prompt, and Ctrl-C does not reach it.
    """
    _prepare()
    from git import Git, GitCommandNotFound

    # For a folder that is gone, GitPython would use the current one, which may be a person's checkout.
    folder.stat()
    command = ["git", "-C", os.path.abspath(folder), *args]
    try:
        process = Git(folder).execute(
            command, istream=subprocess.PIPE, as_process=True, env=env, start_new_session=own_session
        )
    except GitCommandNotFound as error:
        raise Refused(NO_GIT) from error
    # GitPython's wrapper has every attribute of the process.
    return cast(GitProcess, process)


class RefReader:
    """Reads refs from their files, which costs no process.

    None means that git must be asked: the ref may not exist, or the repository may use reftable or SHA-256.
    """

    def __init__(self, root: Path) -> None:
        self._root = root

    def commit_of(self, ref: str) -> str | None:
        """Return the commit of HEAD, or of a branch that is given by its full name."""
        if ref != "HEAD" and not ref.startswith("refs/heads/"):
            return None
        if self._repo is None:
            return None
        from git import SymbolicReference

        try:
            return SymbolicReference.dereference_recursive(self._repo, ref)
        except (OSError, TypeError, ValueError):
            return None

    def current_branch(self) -> str | None:
        """Return the full name of the branch that is checked out."""
        if self._repo is None:
            return None
        try:
            branch = self._repo.head.reference
            # Reading the branch also rules out the placeholder that HEAD names under reftable.
            is_alias = not branch.is_detached
        except (OSError, TypeError, ValueError):
            return None
        if is_alias:
            return None
        return str(branch.path)

    @cached_property
    def _repo(self) -> "Repo | None":
        _prepare()
        from git import Repo

        try:
            return Repo(self._root, expand_vars=False)
        except Exception:
            # A damaged repository raises many kinds of error. Git will say what is wrong with it.
            return None


def _prepare() -> None:
    """Import GitPython, and drop the variables that would aim it at another repository.

    The import comes this late because it runs git, and fails without it. `epcv doctor` must still be able to say so.
    """
    for name in GIT_LOCATION:
        os.environ.pop(name, None)
    try:
        import git  # noqa: F401
    except ImportError as error:
        program = os.environ.get("GIT_PYTHON_GIT_EXECUTABLE")
        if program:
            raise Refused(f"GIT_PYTHON_GIT_EXECUTABLE names {program}, which does not run. Unset it.") from error
        raise Refused(NO_GIT) from error
