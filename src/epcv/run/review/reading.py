"""Making a change's review from its state, its plan and its branch. No ref and no checkout changes."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from epcv.change.history import CHANGE_TRAILER
from epcv.change.plan import Plan
from epcv.change.replies import Requirement
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import PlanError
from epcv.formats.drafting import read_requirements
from epcv.run.lookup.base import Base, find_base
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import files_of, plan_at
from epcv.run.plan.removals import without_forgotten
from epcv.run.review.model import ChangedFile, Kind, Merging, Remark, Review, Work
from epcv.run.review.remarks import remarks_on
from epcv.run.verification.record import PlanPaths
from epcv.text import one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.git.patches import line_after, read_hunks


def read_review(change: Change, config: Config, status: Status, base_branch: str | None = None) -> Review:
    """Return the review of a change that no caller has the plan of."""
    with files_of(change) as root:
        plan = None
        # While a gate is open, a person may be in the middle of an edit.
        with contextlib.suppress(PlanError):
            plan = plan_at(root / change.plan)
        if plan:
            plan = without_forgotten(plan, status.state)
        return make_review(change, find_base(change, status.state, config, base_branch), status, plan, root)


def make_review(change: Change, base: Base, status: Status, plan: Plan | None, root: Path) -> Review:
    """Return the review of a change whose plan was read under `root`."""
    git = change.git
    remarks = list(remarks_on(status, plan))
    paths = PlanPaths.of(change, plan, root)
    work = Work()
    merging = Merging(base.branch, merged=bool(status.commits))
    tip = change.tip()
    if tip:
        merging = _merging(base, tip)
        # Once the base has the whole branch, their newest shared commit is the tip itself.
        fork = base.start if merging.merged else base.fork(tip)
        if fork:
            work = work_between(git, fork, tip, paths.holds)
            # A squash is epcv's own, and reaches the branch with the commits that people push on top of it.
            for name in other_commits(git, tip, [fork, *status.state.squashes], paths.holds):
                remarks.append(Remark(Kind.OTHER_COMMIT, f"No verifier has judged {name}."))
        remarks = [_at_tip(git, remark, status, tip) for remark in remarks]
    remarks.sort(key=lambda remark: list(Kind).index(remark.kind))
    attention = [remark for remark in remarks if remark.kind is not Kind.MUTANT]
    mutants = [remark for remark in remarks if remark.kind is Kind.MUTANT]
    return Review(status, plan, work, merging, attention, mutants, _requirements(plan, root / change.folder), paths)


def work_between(git: Git, before: str, after: str, is_plans: Callable[[str], bool]) -> Work:
    """Return the difference between two commits or trees, without the plan's files."""
    plans_files = {found.path: found.old_entry for found in git.changes(before, after) if is_plans(found.path)}
    old_tree = git.tree_id(before)
    new_tree = git.graft(git.tree_id(after), plans_files)
    files = []
    for row in git.paths("diff-tree", "-r", "-z", "--numstat", "--no-renames", old_tree, new_tree):
        added, removed, path = row.split("\t", 2)
        if added == "-":
            files.append(ChangedFile(path, binary=True))
        else:
            files.append(ChangedFile(path, int(added), int(removed)))
    return Work(old_tree, new_tree, files)


def _merging(base: Base, tip: str) -> Merging:
    base_tip = base.tip
    if not base_tip:
        return Merging()
    if base.git.is_ancestor(tip, base_tip):
        return Merging(base.branch, merged=True)
    return Merging(base.branch, base.commits_behind(tip), base.conflicts_with(tip))


def other_commits(git: Git, tip: str, excluded: Sequence[str], is_plans: Callable[[str], bool]) -> list[str]:
    """List the commits that epcv did not make and that change more than the plan, back to the `excluded` ones."""
    search = ("--reverse", "--invert-grep", f"--grep=^{CHANGE_TRAILER}: ", "--format=%H %P%x00%s", "--ignore-missing")
    names = []
    for line in git("log", *search, tip, "--not", *excluded, "--").splitlines():
        ids, _, subject = line.partition("\0")
        commit, *parents = ids.split()
        if len(parents) > 1:
            # A combined diff has only what a merge takes from none of its parents.
            is_work = "\n@@@" in git("diff-tree", "--cc", "--no-ext-diff", "--no-textconv", commit)
        else:
            before = parents[0] if parents else git.empty_tree
            is_work = not all(is_plans(found.path) for found in git.changes(before, commit))
        if is_work:
            names.append(f"{commit[:10]} ({one_line(subject, 80)})")
    return names


def _at_tip(git: Git, remark: Remark, status: Status, tip: str) -> Remark:
    """Return the remark with its line where later commits have moved it."""
    commit = status.commit(remark.task) if remark.task else None
    if not commit or not remark.path or not remark.line:
        return remark
    edits = [found for found in git.changes(commit, tip) if found.path == remark.path]
    if not edits:
        return remark
    [edit] = edits
    if edit.deleted:
        return replace(remark, line=None)
    after = git.graft(git.tree_id(commit), {edit.path: edit.entry})
    hunks = read_hunks(git, git.tree_id(commit), after, edits)[edit.path]
    return replace(remark, line=line_after(hunks, remark.line))


def _requirements(plan: Plan | None, folder: Path) -> dict[str, Requirement]:
    if plan and plan.capabilities.task_files:
        with contextlib.suppress(PlanError):
            return read_requirements(folder)
    return {}
