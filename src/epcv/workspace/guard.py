"""Putting back whatever an agent or a check changed that is not code: refs, the plan, protected and private files."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from epcv.files import DRAFT_SUFFIX, readable_names
from epcv.paths import fixed_start, matches, matching
from epcv.text import some
from epcv.workspace.excluded import PAUSE_FILE
from epcv.workspace.git.stale_locks import clear_locks
from epcv.workspace.git_files import GitFiles, Watchers
from epcv.workspace.kept import ALL_COPIES, KeptFiles, Manifest, Signature, signature
from epcv.workspace.process.open_files import being_written
from epcv.workspace.refs import Refs, RefWatch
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
    """The files that matched a protected pattern."""
    folder: list[str]
    """The names in the change folder."""
    refs: Refs
    index: Signature | None
    """The user's index."""


class Guard:
    """Call `capture` before an agent or a check runs, and `undo` after it. Then only the code differs."""

    def __init__(self, workspace: Workspace, *, owns_checkout: bool, watchers: Watchers | None = None) -> None:
        """A guard that `owns_checkout` is in the person's own checkout. The guards of one run share `watchers`."""
        watchers = watchers or Watchers()
        self._workspace = workspace
        self._root = f"{workspace.root}{os.sep}"
        self._kept = KeptFiles(workspace.private / "kept", workspace.writer)
        self._git_files = GitFiles(workspace, self._kept, watchers, with_config=owns_checkout)
        self._refs = RefWatch(workspace, owns_checkout=owns_checkout, named=watchers.named_moves)
        self._patterns: list[str] = []
        self._pinned_plan: tuple[Manifest, list[str]] | None = None
        self._named_as_grown: set[str] = set()

    def protect(self, patterns: Sequence[str]) -> None:
        """Guard the files that match these patterns, in place of any earlier ones."""
        self._patterns = list(patterns)

    def pin_plan(self) -> None:
        """Copy the plan's files now, and restore that copy after every agent or check until `unpin_plan`."""
        if matching(self._patterns, self._workspace.excluded.plan):
            # Protected files are read afresh for each watch, or a person's edit would fail the agent's round.
            self._pinned_plan = None
        else:
            self._pinned_plan = self._capture_plan()

    def unpin_plan(self) -> None:
        self._pinned_plan = None

    def capture(self) -> Watch:
        """Copy the files that are to be left alone, and note the refs."""
        workspace = self._workspace
        excluded = workspace.excluded
        workspace.note_users_files(workspace.root / path for path in excluded.users)
        plan, folder = self._pinned_plan or self._capture_plan()
        protected = self._protected_files()
        in_submodules = self._work_in_submodules() - set(protected)
        others = {*excluded.users, *protected, *self._personal_files(), *in_submodules} - plan.keys()

        files = self._kept.capture((), earlier=plan)
        # A link changes a file's ctime, and in a submodule that is what marks a task's edits.
        files |= self._kept.capture_within_limit(others, excluded.being_written, never_link=in_submodules)
        refs = self._refs.capture()
        index = self._index_signature()
        files |= self._git_files.capture()
        return Watch(files, protected, folder, refs, index)

    def undo(self, watch: Watch, who: str, *, spare: Callable[[str], bool] | None = None) -> list[str]:
        """Put back what `who` has changed since `watch`. Return the protected files that it had touched.

        `spare` is given after a kill. The files that it accepts are a person's edits.
        """
        workspace = self._workspace
        # This comes first, because git cannot work with a broken configuration or a lock that was left behind.
        git_files = {path: was for path, was in watch.files.items() if path.startswith(GIT_PREFIX)}
        self._git_files.undo(git_files, who, spare)
        if not spare:
            self._clear_locks(watch.refs.branch)
        left_on = self._refs.undo(watch.refs, who)

        # A log that was empty may since have been written and renamed. Its link still leads to it.
        workspace.note_users_files(self._kept.link_of(path) for path in workspace.excluded.being_written)
        touched = self._undo_in_working_tree(watch, who, spare)
        if left_on:
            touched -= self._changed_by_switching(left_on)
            self._refs.rebase_work(left_on)
        if not spare and (left_on or self._index_signature() != watch.index):
            workspace.reset_index()
        return sorted(matching(self._patterns, touched))

    # Putting files back

    def _clear_locks(self, branch: str | None) -> None:
        git = self._workspace.git
        locks = [git.directory / "index.lock", git.directory / "HEAD.lock"]
        if branch:
            locks.append(git.common_directory / f"{branch}.lock")
        clear_locks(git.root, locks)

    def _undo_in_working_tree(self, watch: Watch, who: str, spare: Callable[[str], bool] | None) -> set[str]:
        """Put back the plan, protected files and the user's. Return those that had been changed."""
        manifest: Manifest = dict.fromkeys([*self._protected_files(), *self._new_in_plan(watch)])
        manifest |= {path: was for path, was in watch.files.items() if not path.startswith(GIT_PREFIX)}

        for path in set(self._personal_files()) - set(watch.protected):
            self._look_after_personal(path, manifest.pop(path, None), who)
        in_submodules = self._work_in_submodules() - set(watch.protected)
        self._save_work_in_submodules({path: manifest.pop(path, None) for path in in_submodules}, who)

        altered = self._kept.altered(manifest)
        if spare:
            altered = [path for path in altered if not spare(path)]
        altered = self._without_others_writes(altered, manifest, who)
        self._put_back(altered, manifest, who)
        return set(altered)

    def _put_back(self, altered: list[str], manifest: Manifest, who: str) -> None:
        """Make these files as the manifest has them. What they hold now is saved and named."""
        if not altered:
            return
        workspace = self._workspace
        altered = self._without_the_lost(altered, manifest, who)
        for path in altered:
            if manifest[path]:
                workspace.writer.make_room(path)

        edited = [path for path in altered if signature(self._root + path)]
        theirs = workspace.snapshots.with_files(workspace.head_tree, edited)
        for path in altered:
            self._kept.put_back(path, manifest[path])
        ours = workspace.snapshots.with_files(workspace.head_tree, edited)
        workspace.save(ours, theirs, f"Undid changes by {who} outside the code")

        removed = sorted(set(altered) - set(edited))
        if removed:
            workspace.tell(f"Put back {some(removed)}, which {who} had removed.")

    def _look_after_personal(self, path: str, was: Signature | None, who: str) -> None:
        """Put back an ignored file such as .env if it is gone. An edit stands, and the earlier text is saved."""
        if not was or not self._kept.altered({path: was}) or not self._kept.can_put_back(path, was):
            return
        if not os.path.lexists(self._root + path):
            self._kept.put_back(path, was)
            self._workspace.tell(f"Put back the ignored file {path}, which {who} had removed.")
            return
        if self._kept.has_only_grown(path, was) or being_written(self._workspace.root, [path]):
            return
        copy = self._kept.copy_of(path)
        if os.path.lexists(copy):
            said = f"The ignored file {path} was changed while {who} ran. Its earlier text is saved."
            self._workspace.writer.save_copy(copy, path, said)

    def _save_work_in_submodules(self, manifest: Manifest, who: str) -> None:
        """Save and name the person's uncommitted files in submodules, if they have been overwritten or removed.

        They are not put back. The submodule may be gone, and a file written there now would count as the task's edit.
        """
        workspace = self._workspace
        captured = {path: was for path, was in manifest.items() if was}
        altered = [path for path in self._kept.altered(manifest) if path in captured]
        altered = [path for path in altered if not self._kept.has_only_grown(path, captured[path])]
        held_open = being_written(workspace.root, altered)
        to_save = self._without_the_lost([path for path in altered if path not in held_open], manifest, who)
        if not to_save:
            return
        folder = workspace.place_aside("submodules")
        for path in to_save:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            self._kept.write_out(path, captured[path], folder / path)
        command = shlex.join(["cp", "-RP", f"{folder}/.", str(workspace.root)])
        workspace.tell(
            f"Your uncommitted work in a submodule ({some(to_save)}) was changed or removed while {who} ran. "
            f"To get it back: {command}"
        )

    def _without_the_lost(self, altered: list[str], manifest: Manifest, who: str) -> list[str]:
        """Warn of the altered files that cannot be restored, and return the others, sorted."""
        lost = [path for path in altered if not self._kept.can_put_back(path, manifest[path])]
        if lost:
            self._workspace.tell(
                f"{some(lost)} changed while {who} ran, and cannot be put back: epcv keeps copies of only "
                f"{ALL_COPIES // 2**20} MiB of such files. With --worktree, agents work away from them."
            )
        return sorted(set(altered) - set(lost))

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
        news = sorted(grown - self._named_as_grown)
        if news:
            self._named_as_grown |= grown
            workspace.tell(f"Your untracked {some(news)} grew while {who} ran. That is left, and not committed.")
        return [path for path in altered if path not in held_open and path not in grown]

    def _changed_by_switching(self, left_on: str) -> set[str]:
        """Return the files that differ only because the agent checked out another commit. Those are not its edits."""
        git = self._workspace.git
        head = self._workspace.head
        fork = git.attempt("merge-base", left_on, head) or head
        own = {change.path for change in git.changes(fork, left_on)}
        return {change.path for change in git.changes(head, left_on)} - own

    # Which files are guarded

    def _capture_plan(self) -> tuple[Manifest, list[str]]:
        return self._kept.capture(self._workspace.excluded.plan), self._names_in_change_folder()

    def _new_in_plan(self, watch: Watch) -> list[str]:
        names = set(self._names_in_change_folder()) - set(watch.folder)
        return [f"{self._workspace.excluded.folder}/{name}" for name in names if _PLAN_NAME.match(name)]

    def _names_in_change_folder(self) -> list[str]:
        folder = self._workspace.excluded.folder
        if not folder:
            return []
        return readable_names(self._workspace.root / folder)

    def _personal_files(self) -> list[str]:
        ignored = self._workspace.excluded.ignored
        return [path for path in ignored if not path.endswith("/") and _PERSONAL.search(path)]

    def _work_in_submodules(self) -> set[str]:
        """Return the files in submodules that the person had not committed when the run began."""
        if not self._workspace.is_persons:
            return set()
        return self._workspace.excluded.in_submodules - self._workspace.excluded.plan

    def _index_signature(self) -> Signature | None:
        return signature(self._workspace.git.directory / "index")

    def _protected_files(self) -> list[str]:
        """Return the files that match a pattern, ignored ones too. One that is anchored costs a walk of its folder."""
        starts = {fixed_start(pattern) for pattern in self._patterns if not pattern.startswith("!")}
        found = {start for start in starts if start and signature(self._root + start)}
        if "" in starts:
            starts = {""}
        for start in starts:
            found.update(self._files_under(start))
        return [
            path
            for path in matching(self._patterns, found)
            if not _CACHE.search(path) and not path.endswith((f"/{PAUSE_FILE}", ".git", DRAFT_SUFFIX))
        ]

    def _files_under(self, start: str) -> Iterator[str]:
        """Yield the files under a folder. From the root, the ignored folders that no pattern names are skipped."""
        for top, folders, names in os.walk(self._root + start):
            folders[:] = [name for name in folders if name != ".git"]
            if not start:
                folders[:] = [name for name in folders if not self._is_skipped(os.path.join(top, name))]
            for name in names:
                yield os.path.join(top, name).removeprefix(self._root)

    def _is_skipped(self, place: str) -> bool:
        """Whether a folder is ignored and unnamed. `*.lock` does not mean node_modules, but `secrets/` means itself."""
        folder = place.removeprefix(self._root)
        if f"{folder}/" not in self._workspace.excluded.ignored:
            return False
        if matches(self._patterns, f"{folder}/"):
            return False
        return not any(fixed_start(pattern).startswith(folder) for pattern in self._patterns)
