"""Putting back whatever an agent or a check changed that is not code: refs, the plan, protected and private files."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from epcv.files import DRAFT_SUFFIX, readable_names
from epcv.paths import fixed_start, matches, matching
from epcv.text import some
from epcv.workspace.git.refs import Refs, RefWatch
from epcv.workspace.git.settings import GitFiles, Watchers
from epcv.workspace.git.stale_locks import clear_locks
from epcv.workspace.kept import ALL_COPIES, KeptFiles, Manifest, Signature, signature
from epcv.workspace.process.open_files import being_written
from epcv.workspace.workspace import Workspace
from epcv.workspace.writer import GIT_PREFIX

# New files of these names would add to the plan without passing its gate.
_PLAN_NAME = re.compile(r"(\d+[-.])?(tasks?\b(?!-report)|progress\.|state\.json|plan\b|specification)", re.IGNORECASE)
# Running the code in a protected folder leaves these behind, and that is no edit.
_CACHE = re.compile(r"(^|/)(__pycache__|node_modules/\.\w+|\.\w+_cache|\.DS_Store)(/|$)")
# Ignored files that no build makes again, and that `git clean -x` takes.
_PERSONAL = re.compile(r"(^|/)\.env[^/]*$|(^|[/._-])(local|secrets?|credentials)[^/]*$|\.(env|pem|key)$")


@dataclass
class Watch:
    """How things stood before an agent or a check ran."""

    files: Manifest
    protected: list[str]
    folder: list[str]
    refs: Refs
    index: Signature | None


class Guard:
    def __init__(self, workspace: Workspace, *, owns_checkout: bool, watchers: Watchers | None = None) -> None:
        self._workspace = workspace
        self._root = f"{workspace.root}{os.sep}"
        self._kept = KeptFiles(workspace.private / "kept", workspace.writer)
        self._git_files = GitFiles(workspace, self._kept, watchers or Watchers(), with_config=owns_checkout)
        self._refs = RefWatch(workspace, owns_checkout=owns_checkout)
        self._pinned: tuple[Manifest, list[str]] | None = None
        self._named: set[str] = set()
        self.protect([])

    def protect(self, patterns: Sequence[str]) -> None:
        self._patterns = list(patterns)

    def pin_plan(self) -> None:
        """Until `unpin_plan`, each watch goes by the plan as it is now. An edit between two of them is undone too."""
        # Protected files are looked at afresh for each watch, or a person's edit would fail the agent's round.
        protected = matching(self._patterns, self._workspace.excluded.plan)
        self._pinned = None if protected else self._plan_as_it_is()

    def unpin_plan(self) -> None:
        self._pinned = None

    def _plan_as_it_is(self) -> tuple[Manifest, list[str]]:
        return self._kept.capture(self._workspace.excluded.plan), self._folder()

    def capture(self) -> Watch:
        excluded = self._workspace.excluded
        plan, folder = self._pinned or self._plan_as_it_is()
        protected = self._protected_files()
        others = {*excluded.users, *protected, *self._personal()} - plan.keys()
        files = self._kept.capture((), plan) | self._kept.capture_within_limit(others, excluded.being_written)
        refs = self._refs.capture()
        index = signature(self._workspace.git.directory / "index")
        return Watch(files | self._git_files.capture(), protected, folder, refs, index)

    def undo(self, watch: Watch, who: str, *, spare: Callable[[str], bool] | None = None) -> list[str]:
        """Returns the protected files that had been touched. Files that `spare` accepts are a person's edits."""
        workspace = self._workspace
        gits = {path: was for path, was in watch.files.items() if path.startswith(GIT_PREFIX)}
        self._undo_in_git_directory(watch, gits, who, spare)
        left_on = self._refs.undo(watch.refs, who)

        manifest = dict.fromkeys([*self._protected_files(), *self._new_in_plan(watch)])
        manifest |= {path: was for path, was in watch.files.items() if path not in gits}
        for path in set(self._personal()) - set(watch.protected):
            self._look_after_personal(path, manifest.pop(path, None), who)
        altered = [path for path in self._kept.altered(manifest) if not (spare and spare(path))]
        altered = self._without_others_writes(altered, manifest, who)

        touched = set(altered)
        if left_on:
            touched -= self._changed_by_switching(left_on)
        self._put_back(altered, manifest, who)
        if left_on:
            self._refs.rebase_work(left_on)
        if not spare and (left_on or signature(workspace.git.directory / "index") != watch.index):
            workspace.reset_index()
        return sorted(matching(self._patterns, touched))

    def _new_in_plan(self, watch: Watch) -> list[str]:
        names = set(self._folder()) - set(watch.folder)
        return [f"{self._workspace.excluded.folder}/{name}" for name in names if _PLAN_NAME.match(name)]

    def _changed_by_switching(self, left_on: str) -> set[str]:
        """Return the files that differ only because the agent checked out another commit. Those are not its edits."""
        git = self._workspace.git
        head = self._workspace.head
        fork = git.attempt("merge-base", left_on, head) or head
        own = {change.path for change in git.changes(fork, left_on)}
        return {change.path for change in git.changes(head, left_on)} - own

    def _look_after_personal(self, path: str, was: Signature | None, who: str) -> None:
        """Put back an ignored file such as .env if it is gone. An edit stands, and the earlier text is saved."""
        if not was or not self._kept.altered({path: was}) or not self._kept.can_put_back(path, was):
            return
        if not os.path.lexists(self._root + path):
            self._kept.put_back(path, was)
            self._workspace.tell(f"Put back the ignored file {path}, which {who} had removed.")
            return
        copy = self._kept.copy_of(path)
        if self._kept.has_only_grown(path, was) or being_written(self._workspace.root, [path]):
            return
        if os.path.lexists(copy):
            said = f"The ignored file {path} was changed while {who} ran. Its earlier text is saved."
            self._workspace.writer.save_copy(copy, path, said)

    def _without_others_writes(self, altered: list[str], manifest: Manifest, who: str) -> list[str]:
        """Leave out the files that another program may be writing: putting one back would take away its lines."""
        workspace = self._workspace
        if not workspace.is_persons:
            return altered
        held_open = being_written(workspace.root, altered)
        # A program that opens its log for each line cannot be told from an agent. Leaving the lines loses nothing.
        grown = {
            path
            for path in workspace.excluded.users.intersection(altered) - held_open
            if not matches(self._patterns, path) and self._kept.has_only_grown(path, manifest[path])
        }
        if news := sorted(grown - self._named):
            self._named |= grown
            workspace.tell(f"Your untracked {some(news)} grew while {who} ran. That is left, and not committed.")
        return [path for path in altered if path not in held_open and path not in grown]

    def _undo_in_git_directory(
        self, watch: Watch, known: Manifest, who: str, spare: Callable[[str], bool] | None
    ) -> None:
        """First of all, because git cannot work with a broken configuration or a lock that was left behind."""
        git = self._workspace.git
        self._git_files.undo(known, who, spare)
        if not spare:
            branch = [git.common_directory / f"{watch.refs.branch}.lock"] if watch.refs.branch else []
            clear_locks(git.root, [git.directory / "index.lock", git.directory / "HEAD.lock", *branch])

    def _put_back(self, altered: list[str], manifest: Manifest, who: str) -> None:
        if not altered:
            return
        workspace = self._workspace
        if lost := [path for path in altered if not self._kept.can_put_back(path, manifest[path])]:
            workspace.tell(
                f"{some(lost)} changed while {who} ran, and cannot be put back: epcv keeps copies of only "
                f"{ALL_COPIES // 2**20} MiB of such files. With --worktree, agents work away from them."
            )
        altered = sorted(set(altered) - set(lost))
        for path in altered:
            if manifest[path]:
                workspace.writer.make_room(path)
        edited = [path for path in altered if signature(self._root + path)]
        theirs = workspace.snapshots.with_files(workspace.head_tree, edited)
        for path in altered:
            self._kept.put_back(path, manifest[path])
        ours = workspace.snapshots.with_files(workspace.head_tree, edited)
        workspace.save(ours, theirs, f"Undid changes by {who} outside the code")
        if removed := sorted(set(altered) - set(edited)):
            workspace.tell(f"Put back {some(removed)}, which {who} had removed.")

    def _personal(self) -> list[str]:
        return [path for path in self._workspace.excluded.ignored if path[-1] != "/" and _PERSONAL.search(path)]

    def _folder(self) -> list[str]:
        folder = self._workspace.excluded.folder
        return readable_names(self._workspace.root / folder) if folder else []

    def _protected_files(self) -> list[str]:
        """Ignored ones too. A pattern that is anchored in a folder costs a walk of that folder alone."""
        starts = {fixed_start(pattern) for pattern in self._patterns if not pattern.startswith("!")}
        found = {start for start in starts if start and signature(self._root + start)}
        for start in {""} if "" in starts else starts:
            for top, folders, names in os.walk(self._root + start):
                folders[:] = [name for name in folders if name != ".git" and (start or not self._is_ignored(top, name))]
                found.update(os.path.join(top, name).removeprefix(self._root) for name in names)
        return [
            path
            for path in matching(self._patterns, found)
            if not _CACHE.search(path) and not path.endswith(("/PAUSE.md", ".git", DRAFT_SUFFIX))
        ]

    def _is_ignored(self, top: str, name: str) -> bool:
        """`*.lock` does not mean the lock files in node_modules, but `secrets/` does mean an ignored folder."""
        folder = os.path.join(top, name).removeprefix(self._root) + "/"
        return (
            folder in self._workspace.excluded.ignored
            and not matches(self._patterns, folder)
            and not any(fixed_start(pattern).startswith(folder[:-1]) for pattern in self._patterns)
        )
