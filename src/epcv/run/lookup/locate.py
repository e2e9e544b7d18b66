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
    """A change's name, and where its files, its branch and its store are."""

    git: Git
    """The checkout from which it was named."""
    name: str
    folder: str
    """The change folder, from the repository's root."""
    plan: str
    """The plan's file or folder, likewise."""

    @cached_property
    def store(self) -> Store:
        return Store(self.git.common_directory / "epcv" / self.name)

    def path_of(self, name: str) -> str:
        """Return the path, from the repository's root, of a file in the change folder."""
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
        """Return the tip of the change's branch, or else of a remote's copy of it."""
        if local := self.git.commit_id(f"refs/heads/{self.branch}"):
            return local
        remotes = self.git.refs(f"refs/remotes/*/{self.branch}")
        return remotes.get(f"refs/remotes/origin/{self.branch}") or next(iter(remotes.values()), None)

    def checked_out_in(self) -> Path | None:
        """Return the working tree that has the change's branch checked out, if one does."""
        if self.git.branch() == self.branch:
            return self.git.root
        for path, branch in self.git.checkouts().items():
            if branch == self.branch:
                return path
        return None

    def home(self) -> Path | None:
        """Return the working tree that has the change's current files, or None if they are only on its branch."""
        if found := self.checked_out_in():
            return found
        tip = self.tip()
        if tip and not self.git.is_ancestor(tip, "HEAD"):
            return None
        with contextlib.suppress(OSError):
            drafted = Path((self.store.folder / "drafted-in").read_text())
            if not (self.git.root / self.folder).exists() and (drafted / self.folder).exists():
                return drafted
        return self.git.root


def key_in(name: str) -> str:
    """Return the ticket's key that begins a change's name, or nothing."""
    match = _KEY.match(name)
    return match[0] if match else ""


def find_change(text: str, cwd: Path) -> Change:
    """Return the change that `text` names, as a path or by name. If there is none, refuse and list those there are."""
    change = change_at(cwd / text)
    if change:
        return change
    git = Git.require(cwd)
    change = change_named(text, git) or change_beginning_with(text, git)
    if change:
        return change
    known = sorted(change_names(git))
    hint = 'Start one with: epcv run "your request"'
    if known:
        hint = f"The changes here: {some(known)}."
    raise Refused(f"There is no change or plan file called {text}. {hint}")


def exists(path: Path) -> bool:
    """Return whether the path exists. A request in words is tried as a path too, and may be too long for one."""
    with contextlib.suppress(OSError, ValueError):
        return path.exists()
    return False


def change_at(path: Path) -> Change | None:
    """Return the change whose folder or plan is at `path`, or None if nothing is there."""
    if not exists(path):
        return None
    _require_same_repository(path)
    path = path.resolve()
    git = Git.find(path)
    if not git:
        raise Refused(f"{path} is not in a git repository. Move it into one, or make one with: git init")
    folder = path if path.is_dir() else path.parent
    is_change_folder = folder.parent == git.root / changes_folder(git.root)
    with contextlib.suppress(OSError, DamagedState):
        state = parse_state((folder / STATE_FILE).read_bytes(), folder / STATE_FILE)
        if is_change_folder and state.plan != state.folder and (git.root / state.plan).is_file():
            return change_at(git.root / state.plan)  # The folder holds only the records of a plan that is elsewhere.
    if path.is_dir() and (is_change_folder or request_file(path)) and not has_plan(path):
        return _folder_change(git, path)
    plan = read_plan(path)
    if plan.capabilities.task_files:
        return _folder_change(git, plan.path)
    return _file_change(git, plan.path)


def _file_change(git: Git, plan: Path) -> Change:
    """Return the change of a plan that is one file. It is named after the file's path."""
    relative = plan.relative_to(git.root).as_posix()
    name = slug(relative, 80)
    if not relative.isascii() or len(relative) > 80:
        # The slug has lost a part of the path, so another plan could have the same one.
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
    """Return the folder's request, such as 00.request.md or 00.jira-request.txt."""
    for path in sorted(folder.glob("0*request.*")):
        if re.fullmatch(r"0[01][.-][\w.-]*request\.\w+", path.name):
            return path
    return None


def _folder_change(git: Git, folder: Path) -> Change:
    """Return the change in this folder. It is named after the folder, with a suffix if another has that name."""
    relative = folder.relative_to(git.root).as_posix()
    name = _fit_for_a_branch(folder.name)
    stored = _stored(Change(git, name, relative, relative).store)
    if stored and stored.folder == relative:
        return Change(git, name, relative, stored.plan)
    if stored and (git.root / stored.folder).exists():
        name = f"{name}-{digest(relative)[:6]}"
    return Change(git, name, relative, relative)


def _fit_for_a_branch(name: str) -> str:
    """Return a folder's name without what git forbids in a branch's name."""
    return re.sub(r"[^\w.-]+|\.\.+|\.lock$", "-", name).strip("-.") or "change"


def _stored(store: Store) -> State | None:
    """Return the store's state, or None if it is missing or damaged."""
    with contextlib.suppress(DamagedState):
        if store.exists():
            return store.read()
    return None


def change_named(text: str, git: Git) -> Change | None:
    """Find a change by its name, its key, or the path that its folder or plan has on another branch."""
    stores = {folder.name: Store(folder) for folder in _store_folders(git)}
    # The stores come first, because they can be listed without git.
    return _pick(text, set(stores), stores, git) or _pick(text, change_names(git), stores, git)


def change_beginning_with(text: str, git: Git) -> Change | None:
    """Find the one change whose name begins with `text`, or does so after its key."""
    prefix = text.casefold().removeprefix("epcv/")
    if not prefix:
        return None
    matching = []
    for name in sorted(change_names(git)):
        key = key_in(name).casefold()
        if _KEY.fullmatch(prefix) and key.startswith(prefix):
            continue  # PAY-1 is a ticket of its own, and never PAY-12.
        if name.casefold().startswith((prefix, f"{key}-{prefix}")):
            matching.append(name)
    return _only(text, _load_all(matching, git))


def _only(text: str, found: list[Change]) -> Change | None:
    if len(found) > 1:
        raise Refused(f"{text} could be {' or '.join(change.name for change in found)}. Give the whole name.")
    return found[0] if found else None


def _pick(text: str, names: set[str], stores: dict[str, Store], git: Git) -> Change | None:
    """Return the one of these changes that `text` means. A name wins over a key or a path."""
    wanted = {text.casefold(), text.removeprefix("epcv/")}
    if "changes/" in text:
        wanted.add(Path(text).name.casefold())
    matching = [name for name in names if name in wanted or name.casefold() in wanted]
    if not matching:
        matching = [name for name in names if text.casefold() in _other_names(name, stores.get(name))]
    return _only(text, _load_all(matching, git))


def _other_names(name: str, store: Store | None) -> set[str]:
    """Return what else a person may call this change: its key, and the path of its plan."""
    others = {key_in(name)}
    if store:
        with contextlib.suppress(Refused):
            if state := _stored(store):
                others |= {state.key, state.plan}
    return {other.casefold() for other in others if other}


def _store_folders(git: Git) -> list[Path]:
    """Return the folder of each change that has a store in this repository."""
    return [path.parent for path in (git.common_directory / "epcv").glob(f"*/{STATE_FILE}")]


def _folders(git: Git) -> dict[str, Path]:
    """Return the change folders in this checkout, by the names of their changes."""
    found = [*(git.root / CHANGES).glob("*/"), *(git.root / ".agent/changes").glob("*/")]
    return {_fit_for_a_branch(path.name): path for path in found if path.is_dir()}


def change_names(git: Git) -> set[str]:
    """Return the name of every change that has a store, a folder or a branch here."""
    refs = git("for-each-ref", "--format=%(refname)", "refs/heads/epcv/*", "refs/remotes/*/epcv/*").splitlines()
    names = {folder.name for folder in _store_folders(git)}
    names.update(_folders(git))
    names.update(ref.rpartition("/")[2] for ref in refs)
    return names


def all_changes(git: Git) -> list[Change]:
    """Return every change of the repository, sorted by name."""
    return _load_all(sorted(change_names(git)), git)


def _load_all(names: list[str], git: Git) -> list[Change]:
    changes = [_load(name, git) for name in names]
    return [change for change in changes if change]


def _load(name: str, git: Git) -> Change | None:
    """Return the change of this name, placed by its state, or else by its folder in this checkout."""
    usual = f"{changes_folder(git.root)}/{name}"
    unplaced = Change(git, name, usual, usual)
    with contextlib.suppress(Refused):
        state = _stored(unplaced.store) or _exported(unplaced)
        if state and not _has_moved(name, state, git):
            return Change(git, name, state.folder, state.plan)
    if folder := _folders(git).get(name):
        with contextlib.suppress(Refused):
            return change_at(folder)
        return _folder_change(git, folder)
    if unplaced.store.exists():
        return unplaced
    return None


def _has_moved(name: str, state: State, git: Git) -> bool:
    """Return whether the change's folder is gone from where its state says, while one of its name is elsewhere."""
    if state.plan != state.folder:
        return False
    return name in _folders(git) and not (git.root / state.folder).exists()


def _exported(change: Change) -> State | None:
    """Return the state that is committed on the change's branch.

    A folder that a person wrote may be anywhere, but each of epcv's commits touches its state.json.
    """
    tip = change.tip()
    if not tip:
        return None
    search = ("-1", "--fixed-strings", f"--grep={CHANGE_TRAILER}: {change.name}", "--format=", "--name-only", "-z")
    touched = change.git.paths("log", *search, tip, "--")
    candidates = [f"{change.folder}/{STATE_FILE}"]
    candidates += [path for path in touched if path.endswith(f"/{STATE_FILE}")]
    for path in candidates:
        data = change.git.read(tip, path)
        if not data:
            continue
        with contextlib.suppress(DamagedState):
            state = parse_state(data, path)
            if state.change == change.name:
                return state
    return None
