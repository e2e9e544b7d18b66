"""What a merged change has left in this repository, and removing it. Unmerged work goes only with `force`."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from epcv.change import lock
from epcv.change.held_work import work_ref
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.files import readable_names
from epcv.run.finish.merged import Merged, merged_ref
from epcv.run.finish.squash import squash_branch
from epcv.run.lookup.base import Base, find_base
from epcv.run.lookup.locate import Change
from epcv.run.lookup.status import latest_state, read_status
from epcv.text import one_line, some
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import registered_worktrees, remove_worktree, worktrees_folder

_BRANCH_IN_USE = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


@dataclass(frozen=True)
class Item:
    """One thing that a change has left."""

    kind: Literal["branch", "ref", "stash", "worktree", "files"]
    name: str
    """A ref's full name, a stash entry's message, or a path."""
    commit: str = ""
    unmerged: str = ""
    """What it holds that is in no merged commit."""

    def __str__(self) -> str:
        text = f"{self.kind} {self.name.removeprefix('refs/heads/')}"
        if self.commit:
            text += f" ({self.commit[:10]})"
        if self.unmerged:
            text += f": {self.unmerged}"
        return text


class Cleaning:
    """The cleaning of one change. Only `remove` changes anything."""

    def __init__(self, change: Change, config: Config, base_branch: str | None = None) -> None:
        self.change = change
        self._git = change.git
        self._tip = change.tip()
        self._status = _status_of(change)
        self.state = self._status.state
        self.base = self._find_base(config, base_branch)
        self.merged = Merged(change, self.state, [tip for tip in (self.base.local, self.base.remote) if tip])

    @property
    def is_finished(self) -> bool:
        """Whether nothing is left to plan or to code. An inspection that is still due no longer matters."""
        state = self.state
        if self._status.standing == "rejected":
            return True
        if self._status.gate or (state.planning and state.planning.order):
            return False
        if any(phase.outline for phase in state.phases.values()):
            return False
        return not any(task.status in ("pending", "running") for task in state.tasks.values())

    def in_use(self) -> str | None:
        """Return why the change must be left alone although it is merged, if there is a reason."""
        if self._status.running:
            return "a run is working on it"
        branches = branches_of(self.change.name)
        for root, checked_out in self._git.checkouts().items():
            for branch in (checked_out, *_being_rebased(Git(root))):
                if branch in branches:
                    return f"{branch} is checked out in {root}"
        return None

    @cached_property
    def items(self) -> list[Item]:
        """All that the change has left here, apart from its state and transcripts."""
        found = [self.judge(ref, commit, self.merged) for ref, commit in refs_of(self.change).items()]
        for commit, message in _stashes(self._git):
            if message.startswith(f"epcv {self.change.name}: "):
                found.append(Item("stash", message, commit, self._unmerged_work(commit, self.merged)))
        for root in self._worktrees():
            found.append(Item("worktree", str(root), unmerged="a stopped run left it, and it may hold edits"))
        set_aside = self.change.store.folder / "set-aside"
        if names := readable_names(set_aside):
            found.append(Item("files", str(set_aside), unmerged=some(sorted(names))))
        return found

    def judge(self, ref: str, commit: str, merged: Merged) -> Item:
        """Return a ref of the change as an item, with what it holds that `merged` lacks."""
        if ref.startswith(("refs/heads/", "refs/remotes/")):
            return Item("branch", ref, commit, self._unmerged_commits(ref, commit, merged))
        name = ref.removeprefix(f"refs/epcv/{self.change.name}/")
        if name == "squashed":
            # This is a copy of the branch that epcv made. Once the branch is gone, it may be the only one.
            if self._tip:
                return Item("ref", ref, commit)
            return Item("ref", ref, commit, self._unmerged_commits(ref, commit, merged))
        if name in self._committed_work(merged):
            return Item("ref", ref, commit)
        return Item("ref", ref, commit, self._unmerged_work(commit, merged))

    def remove(self, *, force: bool, first: Callable[[], None] = lambda: None) -> None:
        """Remove the items, and the store too unless one is kept. `first` is called once no run can start."""
        going = [item for item in self.items if force or not item.unmerged]
        is_last_time = len(going) == len(self.items)
        store = self.change.store
        with lock.running(store.run_lock, self.change.name):
            first()
            if self.merged.commit:
                # The next cleaning knows the change by this, if this one keeps something or is cut short.
                self._git.point(merged_ref(self.change.name), self.merged.commit)
            self._delete_refs([item for item in going if item.kind in ("branch", "ref")])
            for item in going:
                self._remove_item(item)
            if is_last_time:
                shutil.rmtree(store.folder)
                self._git("update-ref", "-d", merged_ref(self.change.name))

    def _find_base(self, config: Config, branch: str | None) -> Base:
        """Return the change's base. If that is gone, or is another change's branch, return the default branch."""
        base = find_base(self.change, self.state, config, branch)
        if branch or (base.tip and not str(base.branch).startswith("epcv/")):
            return base
        remote = f"refs/remotes/{config.forge.remote}/"
        default = (self._git.attempt("symbolic-ref", "-q", f"{remote}HEAD") or "").removeprefix(remote)
        for name in (default or "main", "master"):
            base = find_base(self.change, self.state, config, name)
            if base.tip:
                break
        return base

    def _committed_work(self, merged: Merged) -> set[str]:
        """Return the names of the refs that held the work which became the tasks' merged commits."""
        names = set()
        for task_id, record in self.state.tasks.items():
            found = merged.task_commits.get(task_id)
            is_merged = found is not None and found.run >= record.run
            if record.status == "done" and record.landed and not record.work and is_merged:
                names.add(work_ref(task_id, record.run))
        return names

    def _unmerged_commits(self, ref: str, tip: str, merged: Merged) -> str:
        if merged.has_branch(ref, tip):
            return ""
        known = [commit for commit in (merged.commit, self.base.remote or self.base.local) if commit]
        subjects = self._git("log", "--format=%h %s", tip, "--not", *known).splitlines()
        return some([one_line(subject, 80) for subject in subjects]) or "it differs from what was merged"

    def _unmerged_work(self, commit: str, merged: Merged) -> str:
        if merged.has_work(commit):
            return ""
        before = self._git.commit_id(f"{commit}^") or self._git.empty_tree
        paths = [edit.path for edit in self._git.changes(before, commit) if edit.path not in self.change.exports]
        return some(paths) or "it rests on commits that are not merged"

    def _worktrees(self) -> list[Path]:
        folder = worktrees_folder(self._git, self.change.name)
        found = {folder / name for name in readable_names(folder)}
        # A repository that has moved has them in the folder of its earlier place.
        for root in registered_worktrees(self._git, folder.parents[1]):
            if root.parent.name == self.change.name and _is_linked_to(root, self._git):
                found.add(root)
        return sorted(found)

    def _delete_refs(self, items: list[Item]) -> None:
        """Delete all the refs, or none if one has moved since it was judged."""
        commands = "".join(f"delete {item.name} {item.commit}\n" for item in items)
        self._git("update-ref", "--stdin", stdin=commands.encode())

    def _remove_item(self, item: Item) -> None:
        if item.kind == "branch":
            self._git.attempt("config", "--remove-section", f"branch.{item.name.removeprefix('refs/heads/')}")
        elif item.kind == "worktree":
            remove_worktree(self._git, Path(item.name))
        elif item.kind == "stash":
            commits = [commit for commit, _ in _stashes(self._git)]
            if item.commit in commits:
                self._git("stash", "drop", "--quiet", f"stash@{{{commits.index(item.commit)}}}")


def branches_of(change: str) -> tuple[str, str]:
    """Return the names of a change's branch and of its squash."""
    return f"epcv/{change}", squash_branch(change)


def is_ref_of(change: str, ref: str) -> bool:
    """Return whether a ref is one of a change's branches, or holds its work."""
    return ref.startswith(f"refs/epcv/{change}/") or ref in [f"refs/heads/{name}" for name in branches_of(change)]


def refs_of(change: Change) -> dict[str, str]:
    """Return the commit of each of a change's local refs."""
    refs = change.git.refs("refs/heads/epcv") | change.git.refs(f"refs/epcv/{change.name}")
    refs.pop(merged_ref(change.name), None)
    return {ref: commit for ref, commit in refs.items() if is_ref_of(change.name, ref)}


def _status_of(change: Change) -> Status:
    """Return a change's status. Without its branch, the plan in the checkout may be from before the work."""
    if change.tip():
        return read_status(change)
    state = latest_state(change, None)
    return Status(state, running=state.on_worker or lock.holder(change.store.run_lock) is not None)


def _stashes(git: Git) -> list[tuple[str, str]]:
    """Return the commit and the message of each stash entry, the newest first."""
    rows = [row.partition(" ") for row in git("stash", "list", "--format=%H %s").split("\n") if row]
    return [(commit, message) for commit, _, message in rows]


def _being_rebased(git: Git) -> Iterator[str]:
    """Yield the branch that an unfinished rebase or bisection will return to."""
    for file in _BRANCH_IN_USE:
        with contextlib.suppress(OSError):
            yield (git.directory / file).read_text().strip().removeprefix("refs/heads/")


def _is_linked_to(root: Path, git: Git) -> bool:
    """Return whether a worktree exists, and is not that of another copy of the repository."""
    if not (root / ".git").is_file():
        return False
    worktree = Git(root)
    return not worktree.directory.exists() or worktree.common_directory == git.common_directory
