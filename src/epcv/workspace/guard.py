"""Putting back whatever an agent or a check changed that is not code: refs, the plan, protected and private files."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from epcv.files import DRAFT_SUFFIX, readable_names
from epcv.paths import fixed_start, matches, matching
from epcv.workspace.git_files import GitFiles, Watchers
from epcv.workspace.kept import KeptFiles, Manifest, Signature, signature
from epcv.workspace.refs import Refs, RefWatch
from epcv.workspace.stale_locks import clear_locks
from epcv.workspace.workspace import Workspace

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
        self._kept = KeptFiles(workspace.private / "kept")
        self._git_files = GitFiles(workspace, self._kept, watchers or Watchers(), with_config=owns_checkout)
        self._refs = RefWatch(workspace, owns_checkout=owns_checkout)
        self._pinned: tuple[Manifest, list[str]] | None = None
        self.protect([])

    def protect(self, patterns: Sequence[str]) -> None:
        self._patterns = list(patterns)

    def pin_plan(self) -> None:
        """Until `unpin_plan`, each watch goes by the plan as it is now. An edit between two of them is undone too."""
        # Protected files are looked at afresh for each watch, or a person's edit would fail the agent's round.
        protected = matching(self._patterns, self._workspace.belongings.plan)
        self._pinned = None if protected else self._plan_as_it_is()

    def unpin_plan(self) -> None:
        self._pinned = None

    def _plan_as_it_is(self) -> tuple[Manifest, list[str]]:
        return self._kept.capture(self._root + path for path in self._workspace.belongings.plan), self._folder()

    def capture(self) -> Watch:
        (plan, folder), protected = self._pinned or self._plan_as_it_is(), self._protected_files()
        paths = [self._root + path for path in (*self._workspace.belongings.users, *protected, *self._personal())]
        files, refs = self._kept.capture(paths, plan), self._refs.capture()
        index = signature(self._workspace.git.directory / "index")
        return Watch(files | self._git_files.capture(), protected, folder, refs, index)

    def undo(self, watch: Watch, who: str, *, spare: Callable[[str], bool] | None = None) -> list[str]:
        """Returns the protected files that had been touched. Files that `spare` accepts are a person's edits."""
        workspace, plan_folder = self._workspace, self._workspace.belongings.folder
        gits = {path: was for path, was in watch.files.items() if path.startswith(self._git_files.folder)}
        self._undo_in_git_directory(watch, gits, who, spare)
        left_on = self._refs.undo(watch.refs)
        planted = [
            f"{plan_folder}/{name}" for name in set(self._folder()) - set(watch.folder) if _PLAN_NAME.match(name)
        ]
        new = [self._root + path for path in (*self._protected_files(), *planted)]
        manifest = dict.fromkeys(new) | watch.files
        for path in gits:
            del manifest[path]
        for path in set(self._personal()) - set(watch.protected):
            if (was := manifest.pop(self._root + path, None)) and not os.path.lexists(self._root + path):
                self._kept.put_back(self._root + path, was)
                workspace.tell(f"Put back the ignored file {path}, which {who} had removed.")
        altered = [path for path in self._kept.altered(manifest) if not (spare and spare(path))]
        inside = [path.removeprefix(self._root) for path in altered]
        if left_on:
            # Switching to another commit changes files too, and that is not the agent's edit.
            checked_out = workspace.git.changes(workspace.head, left_on)
            fork = workspace.git.attempt("merge-base", left_on, workspace.head) or workspace.head
            own = {change.path for change in workspace.git.changes(fork, left_on)}
            innocent = {change.path for change in checked_out} - own
        if altered:
            self._put_back(altered, inside, manifest, who)
        if left_on:
            self._refs.rebase_work(left_on)
            inside = [path for path in inside if path not in innocent]
        if not spare and (left_on or signature(workspace.git.directory / "index") != watch.index):
            workspace.reset_index()
        return sorted(matching(self._patterns, inside))

    def _undo_in_git_directory(
        self, watch: Watch, known: Manifest, who: str, spare: Callable[[str], bool] | None
    ) -> None:
        """First of all, because git cannot work with a broken configuration or a lock that was left behind."""
        git = self._workspace.git
        self._git_files.undo(known, who, spare)
        if not spare:
            branch = [git.common_directory / f"{watch.refs.branch}.lock"] if watch.refs.branch else []
            clear_locks(git.root, [git.directory / "index.lock", git.directory / "HEAD.lock", *branch])

    def _put_back(self, altered: list[str], inside: list[str], manifest: Manifest, who: str) -> None:
        workspace = self._workspace
        theirs = workspace.snapshots.with_files(workspace.head_tree, inside)
        for path in altered:
            self._kept.put_back(path, manifest[path])
        ours = workspace.snapshots.with_files(workspace.head_tree, inside)
        workspace.save(ours, theirs, f"Undid changes by {who} outside the code")

    def _personal(self) -> list[str]:
        return [path for path in self._workspace.belongings.ignored if path[-1] != "/" and _PERSONAL.search(path)]

    def _folder(self) -> list[str]:
        folder = self._workspace.belongings.folder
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
            folder in self._workspace.belongings.ignored
            and not matches(self._patterns, folder)
            and not any(fixed_start(pattern).startswith(folder[:-1]) for pattern in self._patterns)
        )
