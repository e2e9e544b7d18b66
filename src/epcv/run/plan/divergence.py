"""A plan that has changed in this checkout, while its change goes on from the copy on its branch."""

from epcv.change.report import REPORT_FILE
from epcv.run.lookup.locate import Change
from epcv.text import some


def divergence(change: Change) -> str | None:
    """What to tell a person who means this checkout's plan; usually the next plan, put where the last one was."""
    if change.home() or not (tip := change.tip()) or not (unseen := _unseen(change, tip)):
        return None
    branch, local = change.branch, change.git.commit_id(f"refs/heads/{change.branch}")
    remote = change.git.refs(f"refs/remotes/*/{branch}")
    steps = [f"git branch -m {branch} ANOTHER-NAME"] * bool(local)
    steps += [f"git push {ref.split('/')[2]} --delete {branch}" for ref in remote]
    return (
        f"{some(unseen)} has changed here, but {change.name} goes by its copy on the branch {branch}.\n"
        f"To go on with that change: git switch {branch}, and merge or repeat the edits there.\n"
        f"If it is merged or dropped, and this is a new plan: {'; '.join(steps)}"
    )


def _unseen(change: Change, tip: str) -> list[str]:
    """The plan's files whose content here is none that the branch has ever had."""
    git, path = change.git, change.plan
    if not (fork := git.attempt("merge-base", "HEAD", tip)):
        return []
    here = {name: blob for name, (_, blob) in git.files("HEAD", path).items()}
    at_fork = git.files(fork, path)
    # An uncommitted edit goes along to the branch, unless the branch has changed that file too.
    if (git.root / path).is_file() and git.files(tip, path) != at_fork:
        here[path] = git("hash-object", "--", path)
    history = git("log", "--format=", "--raw", "--no-abbrev", "--no-renames", "-m", f"{fork}..{tip}", "--", path)
    known = {*history.split(), *(blob for _, blob in at_fork.values())}
    written = {*change.exports, change.path_of(REPORT_FILE)}
    own = (name for name in here if name == path or (change.folder != "." and name not in written))
    return [name for name in own if here[name] not in known]
