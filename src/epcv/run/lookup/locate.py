"""Finding a change by its folder, its name or its key, from any branch or worktree."""

import contextlib
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from epcv.change.history import CHANGE_TRAILER
from epcv.change.plan import digest
from epcv.change.state import State
from epcv.change.store import STATE_FILE, DamagedState, Store, parse_state
from epcv.errors import Refused
from epcv.formats.craftsman.tracker import PROGRESS_FILE
from epcv.formats.registry import has_plan, read_plan
from epcv.text import slug, some
from epcv.workspace.git.commands import Git
from epcv.workspace.workspace import CHANGES, changes_folder

REQUEST_FILE = "00.request.md"
_KEY = re.compile(r"[A-Za-z][A-Za-z0-9_]*-\d+(?=-|$)")


@dataclass(frozen=True)
class Change:
    git: Git
    """The checkout from which it was named."""
    name: str
    folder: str
    plan: str

    @cached_property
    def store(self) -> Store:
        return Store(self.git.common_directory / "epcv" / self.name)

    def path_of(self, name: str) -> str:
        """Of a file in the change folder, from the root."""
        return f"{self.folder}/{name}".removeprefix("./")

    @property
    def exports(self) -> set[str]:
        """The files that epcv writes anew for each commit."""
        return {self.path_of(PROGRESS_FILE), self.path_of(STATE_FILE)}

    @property
    def branch(self) -> str:
        return f"epcv/{self.name}"

    def new_state(self) -> State:
        return State(change=self.name, key=key_in(self.name), folder=self.folder, plan=self.plan)

    def tip(self) -> str | None:
        """The change's branch, or else a remote's copy of it."""
        if local := self.git.commit_id(f"refs/heads/{self.branch}"):
            return local
        remotes = self.git.refs(f"refs/remotes/*/{self.branch}")
        return remotes.get(f"refs/remotes/origin/{self.branch}") or next(iter(remotes.values()), None)

    def checked_out_in(self) -> Path | None:
        if self.git.branch() == self.branch:
            return self.git.root
        return next((path for path, branch in self.git.checkouts().items() if branch == self.branch), None)

    def home(self) -> Path | None:
        """The working tree that has its current files. None if they are only on its branch."""
        if found := self.checked_out_in():
            return found
        if (tip := self.tip()) and not self.git.is_ancestor(tip, "HEAD"):
            return None
        with contextlib.suppress(OSError):
            drafted = Path((self.store.folder / "drafted-in").read_text())
            if not (self.git.root / self.folder).exists() and (drafted / self.folder).exists():
                return drafted
        return self.git.root


def key_in(name: str) -> str:
    return found[0] if (found := _KEY.match(name)) else ""


def find_change(text: str, cwd: Path) -> Change:
    if change := change_at(cwd / text) or change_named(text, Git.require(cwd)):
        return change
    known = sorted(change_names(Git.require(cwd)))
    hint = f"The changes here: {some(known)}." if known else 'Start one with: epcv run "your request"'
    raise Refused(f"There is no change or plan file called {text}. {hint}")


def exists(path: Path) -> bool:
    """A request in words is tried as a path too, and may be too long for one."""
    with contextlib.suppress(OSError, ValueError):
        return path.exists()
    return False


def change_at(path: Path) -> Change | None:
    """The change whose folder or plan is at `path`."""
    if not exists(path):
        return None
    _require_same_repository(path)
    path = path.resolve()
    if not (git := Git.find(path)):
        raise Refused(f"{path} is not in a git repository. Move it into one, or make one with: git init")
    folder = path if path.is_dir() else path.parent
    own_folder = folder.parent == git.root / changes_folder(git.root)
    with contextlib.suppress(OSError, DamagedState):
        state = parse_state((folder / STATE_FILE).read_bytes(), folder / STATE_FILE)
        if own_folder and state.plan != state.folder and (git.root / state.plan).is_file():
            return change_at(git.root / state.plan)
    if path.is_dir() and (own_folder or request_file(path)) and not has_plan(path):
        return _folder_change(git, path)
    plan = read_plan(path)
    if plan.capabilities.task_files:
        return _folder_change(git, plan.path)
    relative = plan.path.relative_to(git.root).as_posix()
    name = slug(relative, 80)
    if not relative.isascii() or len(relative) > 80:
        name = f"{name}-{digest(relative)[:6]}".lstrip("-")
    return Change(git, name, f"{changes_folder(git.root)}/{name}", relative)


def _require_same_repository(path: Path) -> None:
    """Refuse a change folder that a linked .agents puts elsewhere: it would be run on whatever repository is there."""
    typed = Path(os.path.abspath(path))
    for parent in typed.parents:
        if typed.is_relative_to(parent / CHANGES) and (parent / ".git").exists():
            if not typed.resolve().is_relative_to(parent.resolve()):
                raise Refused(
                    f"{typed.relative_to(parent)} leads through a link to {typed.resolve()}, so it could not be "
                    f"committed in this repository. Make {CHANGES} an ordinary folder, or a link to one inside it."
                )
            return


def request_file(folder: Path) -> Path | None:
    names = (path for path in sorted(folder.glob("0*")) if re.fullmatch(r"0[01][.-][\w.-]*request\.\w+", path.name))
    return next(names, None)


def _folder_change(git: Git, folder: Path) -> Change:
    relative = folder.relative_to(git.root).as_posix()
    change = Change(git, _fit_for_a_branch(folder.name), relative, relative)
    stored = _stored(change.store)
    if stored and stored.folder != relative and (git.root / stored.folder).exists():
        return Change(git, f"{change.name}-{digest(relative)[:6]}", relative, relative)
    return Change(git, change.name, relative, stored.plan if stored and stored.folder == relative else relative)


def _fit_for_a_branch(name: str) -> str:
    return re.sub(r"[^\w.-]+|\.\.+|\.lock$", "-", name).strip("-.") or "change"


def _stored(store: Store) -> State | None:
    with contextlib.suppress(DamagedState):
        return store.read() if store.exists() else None
    return None


def change_named(text: str, git: Git) -> Change | None:
    """By name, by key, or by the path that its folder or plan has on another branch."""
    stores = {folder.name: Store(folder) for folder in _store_folders(git)}
    wanted = {text.casefold(), Path(text).name.casefold() if "changes/" in text else "", text.removeprefix("epcv/")}
    # The stores come first, because they can be listed without git.
    for everywhere in (False, True):
        names = change_names(git) if everywhere else set(stores)
        exact = [name for name in names if wanted & {name, name.casefold()}]
        keyed = [name for name in names if text.casefold() in _other_names(name, stores.get(name))]
        found = [change for name in exact or keyed if (change := _load(name, git))]
        if len(found) > 1:
            raise Refused(f"{text} could be {' or '.join(change.name for change in found)}. Give the whole name.")
        if found:
            return found[0]
    return None


def _other_names(name: str, store: Store | None) -> set[str]:
    others = {key_in(name)}
    with contextlib.suppress(Refused):
        if store and (state := _stored(store)):
            others |= {state.key, state.plan}
    return {other.casefold() for other in others if other}


def _store_folders(git: Git) -> list[Path]:
    return [path.parent for path in (git.common_directory / "epcv").glob(f"*/{STATE_FILE}")]


def _folders(git: Git) -> dict[str, Path]:
    found = [*(git.root / CHANGES).glob("*/"), *(git.root / ".agent/changes").glob("*/")]
    return {_fit_for_a_branch(path.name): path for path in found if path.is_dir()}


def change_names(git: Git) -> set[str]:
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads/epcv/*", "refs/remotes/*/epcv/*").splitlines()
    return {*(path.name for path in _store_folders(git)), *_folders(git), *(ref.rpartition("/")[2] for ref in refs)}


def all_changes(git: Git) -> list[Change]:
    return [change for name in sorted(change_names(git)) if (change := _load(name, git))]


def _load(name: str, git: Git) -> Change | None:
    usual = f"{changes_folder(git.root)}/{name}"
    unplaced = Change(git, name, usual, usual)
    with contextlib.suppress(Refused):
        if state := _stored(unplaced.store) or _exported(unplaced):
            moved = _folders(git).get(name) if state.plan == state.folder else None
            if not moved or (git.root / state.folder).exists():
                return Change(git, name, state.folder, state.plan)
    if folder := _folders(git).get(name):
        with contextlib.suppress(Refused):
            return change_at(folder)
        return _folder_change(git, folder)
    return unplaced if unplaced.store.exists() else None


def _exported(change: Change) -> State | None:
    """From the branch. A folder written by hand may be anywhere, but each of epcv's commits touches its state.json."""
    if not (tip := change.tip()):
        return None
    search = ("-1", "--fixed-strings", f"--grep={CHANGE_TRAILER}: {change.name}", "--format=", "--name-only", "-z")
    touched = change.git.paths("log", *search, tip, "--")
    for path in (f"{change.folder}/{STATE_FILE}", *(path for path in touched if path.endswith(f"/{STATE_FILE}"))):
        with contextlib.suppress(DamagedState):
            if (data := change.git.read(tip, path)) and (state := parse_state(data, path)).change == change.name:
                return state
    return None
