"""Finding the commit that a branch is compared with, or the command that fetches it."""

import os
import shlex
from dataclasses import dataclass

from epcv.errors import Refused
from epcv.workspace.git.commands import Git

_USUAL_BRANCHES = ("main", "master", "trunk", "develop")
_IN_ACTIONS = "In a GitHub workflow, give actions/checkout `fetch-depth: 0` instead."


@dataclass(frozen=True)
class Base:
    """What a branch is compared with."""

    name: str
    """Such as `origin/main`."""
    tip: str
    """The commit that has the settings."""
    merge_base: str
    """The commit that the branch's own work starts from."""


def find_base(git: Git, name: str | None) -> Base:
    """Return the base that has this name, or else the usual one. A refusal names the command that fixes it."""
    if not git.commit_id("HEAD"):
        raise Refused(f"{git.root} has no commit to compare with. Make the first one with: git commit")
    if name is None:
        name = _default_name(git)
    tip = git.commit_id(name)
    if not tip:
        raise Refused(_unknown(git, name))

    heads = ["HEAD"]
    if git.commit_id("MERGE_HEAD"):
        # What an unfinished merge has brought in from the base is not the branch's work.
        heads.append("MERGE_HEAD")
    merge_base = git.attempt("merge-base", tip, *heads)
    if merge_base:
        return Base(name, tip, merge_base)
    if _is_shallow(git):
        raise Refused(f"This clone is too shallow to show where the branch left {name}. {_fetch(git, _remote(git))}")
    raise Refused(f"This branch has no history in common with {name}. Name another base: epcv check --base REF")


def _default_name(git: Git) -> str:
    """Return the target of the pull request that CI is running for, or else the default branch."""
    remote = _remote(git)
    if target := os.environ.get("GITHUB_BASE_REF"):
        return f"{remote}/{target}"

    candidates = [f"{remote}/{branch}" for branch in _USUAL_BRANCHES]
    if default := git.attempt("symbolic-ref", "-q", "--short", f"refs/remotes/{remote}/HEAD"):
        candidates.insert(0, default)
    for name in [*candidates, *_USUAL_BRANCHES]:
        if git.commit_id(name):
            return name

    message = "There is no main or master branch to compare with."
    if _is_shallow(git):
        raise Refused(f"{message} {_fetch_all_branches(git, remote)}")
    raise Refused(f"{message} Name the base: epcv check --base REF")


def _unknown(git: Git, name: str) -> str:
    """Return what to tell somebody who has named a base that is not here."""
    message = f"There is no branch or commit {shlex.quote(name)} here."
    remotes = git("remote").splitlines()
    remote = _remote(git)
    if git.commit_id(f"refs/remotes/{remote}/{name}"):
        return f"{message} Name the remote's: {shlex.join(['epcv', 'check', '--base', f'{remote}/{name}'])}"

    is_branch_name = git.attempt("check-ref-format", "--branch", name) is not None
    if not is_branch_name and _is_shallow(git):
        return f"{message} {_fetch(git, remote)}"
    if not remotes or not is_branch_name:
        return f"{message} Choose one from `git branch --all`, and run: epcv check --base REF"

    prefix, _, branch = name.partition("/")
    if prefix in remotes:
        return f"{message} {_fetch(git, prefix, f'{branch}:refs/remotes/{name}')}"
    return f"{message} {_fetch(git, remote, f'{name}:{name}')}"


def _fetch_all_branches(git: Git, remote: str) -> str:
    return _fetch(git, remote, f"+refs/heads/*:refs/remotes/{remote}/*")


def _fetch(git: Git, remote: str, *refspecs: str) -> str:
    """Return advice to fetch these refs, with all the history that a shallow clone lacks."""
    command = ["git", "fetch"]
    if _is_shallow(git):
        command.append("--unshallow")
    advice = f"Fetch it with: {shlex.join([*command, remote, *refspecs])}"
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return f"{advice}\n{_IN_ACTIONS}"
    return advice


def _remote(git: Git) -> str:
    remotes = git("remote").splitlines()
    if remotes and "origin" not in remotes:
        return remotes[0]
    return "origin"


def _is_shallow(git: Git) -> bool:
    return git("rev-parse", "--is-shallow-repository") == "true"
