"""A plan that has changed in this checkout, while its change goes on from the copy on its branch."""

from epcv.change.report import REPORT_FILE
from epcv.run.lookup.locate import Change
from epcv.text import some


def divergence(change: Change) -> str | None:
    """Return what to tell a person whose checkout has another plan than the change's branch, or None if it has not.

    Usually it is their next plan, put where the last one was.
    """
    if change.home():
        return None
    tip = change.tip()
    if not tip:
        return None
    unseen = _unseen(change, tip)
    if not unseen:
        return None
    branch = change.branch
    steps = []
    if change.git.commit_id(f"refs/heads/{branch}"):
        steps.append(f"git branch -m {branch} ANOTHER-NAME")
    for ref in change.git.refs(f"refs/remotes/*/{branch}"):
        remote = ref.split("/")[2]
        steps.append(f"git push {remote} --delete {branch}")
    return (
        f"{some(unseen)} has changed here, but {change.name} goes by its copy on the branch {branch}.\n"
        f"To go on with that change: git switch {branch}, and merge or repeat the edits there.\n"
        f"If it is merged or dropped, and this is a new plan: {'; '.join(steps)}"
    )


def _unseen(change: Change, tip: str) -> list[str]:
    """Return the plan's files whose content here is none that the branch has ever had."""
    git = change.git
    path = change.plan
    fork = git.attempt("merge-base", "HEAD", tip)
    if not fork:
        return []
    here = {name: blob for name, (_, blob) in git.files("HEAD", path).items()}
    at_fork = git.files(fork, path)
    # An uncommitted edit goes along to the branch, unless the branch has changed that file too.
    if (git.root / path).is_file() and git.files(tip, path) != at_fork:
        here[path] = git("hash-object", "--", path)
    history = git("log", "--format=", "--raw", "--no-abbrev", "--no-renames", "-m", f"{fork}..{tip}", "--", path)
    known = set(history.split())
    known.update(blob for _, blob in at_fork.values())
    return [name for name, blob in here.items() if blob not in known and _is_part_of_plan(change, name)]


def _is_part_of_plan(change: Change, name: str) -> bool:
    """Return whether a file under the plan's path is the plan's, and not one that epcv writes anew."""
    if name == change.plan:
        return True
    if change.folder == ".":
        return False  # Every file of the repository is under that path.
    return name not in change.exports and name != change.path_of(REPORT_FILE)
