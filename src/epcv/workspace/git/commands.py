"""Git's plumbing, behaving the same whatever the user's settings."""

import contextlib
import io
import os
import re
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from epcv.errors import GitError, Refused
from epcv.text import one_line
from epcv.workspace.git.objects import FOLDER, Objects, objects_of, tree_object
from epcv.workspace.process.environment import GIT_LOCATION

# Each of these could hide a change, or run somebody's program in the middle of a snapshot.
_PINNED = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.ignoreStat": "false",
    "core.trustctime": "true",
    "core.checkStat": "default",
    "core.splitIndex": "false",
    "core.safecrlf": "false",
    "core.quotePath": "false",
    "core.commentChar": "#",
    "color.ui": "false",
    "log.showSignature": "false",
    "trailer.separators": ":",
    "rerere.enabled": "false",
    "submodule.recurse": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
    # Jobs share the stash, and git would wait only 0.1 s for its lock.
    "core.filesRefLockTimeout": "3000",
}
_TAKE_PATHS_TOO = ("log", "reflog", "rev-list", "show", "diff", "diff-index", "diff-tree", "reset")
_DISK_FULL = re.compile("No space left|Out of diskspace|quota exceeded|File too large", re.IGNORECASE)
# For commits that only hold work under refs/epcv/: saving must succeed even where the user has no identity.
_KEEPER = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "epcv"), ("EMAIL", "epcv@localhost"))
}
# `git mktree` opens every object that a tree names. Past this many, starting another git is quicker.
_WIDE_TREE = 150
ABSENT = "000000"
Entry = tuple[str, str] | None
"""A path's mode and object, or None for no such path."""


@dataclass(frozen=True)
class FileChange:
    """One path that differs between two trees. A move is a deletion and an addition."""

    path: str
    old_mode: str
    new_mode: str
    old_blob: str
    new_blob: str

    @property
    def added(self) -> bool:
        return self.old_mode == ABSENT

    @property
    def deleted(self) -> bool:
        return self.new_mode == ABSENT

    @property
    def entry(self) -> Entry:
        return None if self.deleted else (self.new_mode, self.new_blob)


class Git:
    """One working tree of a repository."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = dict(_PINNED)

    @classmethod
    def find(cls, path: Path) -> "Git | None":
        """The working tree that holds `path`, if any."""
        path = path.resolve()
        root = next((folder for folder in (path, *path.parents) if (folder / ".git").exists()), None)
        return cls(root) if root and shutil.which("git") else None

    @classmethod
    def require(cls, path: Path) -> "Git":
        if not shutil.which("git"):
            raise Refused("git is not installed, or not on PATH.")
        if not (git := cls.find(path)):
            raise Refused(f"{path} is not in a git repository. Make one with: git init")
        return git

    def execute(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None, may_prompt: bool = False
    ) -> tuple[int, bytes, str]:
        """Exit code, output and errors. Unless it `may_prompt`, Ctrl-C does not reach it half-way through."""
        settings = [part for name, value in self.settings.items() for part in ("-c", f"{name}={value}")]
        for name in GIT_LOCATION:
            os.environ.pop(name, None)
        if args[0] in _TAKE_PATHS_TOO and "--" not in args:
            # Otherwise a file named HEAD, or named like a branch, makes a revision ambiguous.
            args = (*args, "--")
        for _ in range(3):
            # Not through GitPython, whose import alone would be a fifth of the time that `epcv status` takes.
            done = subprocess.run(
                ["git", "--literal-pathspecs", "--no-replace-objects", *settings, *args],
                cwd=self.root,
                input=stdin,
                env={**os.environ, "LANGUAGE": "C", "LC_ALL": "C", **(env or {})},
                capture_output=True,
                start_new_session=not may_prompt,
            )
            code, out, err = done.returncode, done.stdout, done.stderr.decode(errors="replace").rstrip("\n")
            # A signal to our process group still reaches git in the moment before it has its own session.
            if may_prompt or -code not in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                break
        if code < 0:
            # Never to be read as git's "no", as if a branch or a commit did not exist.
            remedy = " The disk is full: free some space." if -code == signal.SIGXFSZ else ""
            raise GitError(f"git {_command(args)} was ended in {self.root}: {signal.strsignal(-code)}.{remedy}")
        return code, out, err

    def raw(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        code, out, err = self.execute(*args, stdin=stdin, env=env)
        if code:
            remedy = " The disk is full: free some space." if _DISK_FULL.search(err) else ""
            said = one_line(err or os.fsdecode(out), 600)
            raise GitError(f"git {_command(args)} failed in {self.root}: {said}{remedy}")
        return out

    def __call__(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin, env=env)).rstrip("\n")

    def attempt(self, *args: str) -> str | None:
        """The output, or None if git says no."""
        code, out, _ = self.execute(*args)
        return None if code else os.fsdecode(out).rstrip("\n")

    def index_frees(self) -> bool:
        """Wait a little for the user's index, which an editor's `git status` may be holding."""
        deadline = time.monotonic() + 3
        while (locked := (self.directory / "index.lock").exists()) and time.monotonic() < deadline:
            time.sleep(0.02)
        return not locked

    def on_index(self, *args: str, stdin: bytes = b"") -> None:
        for _ in range(5):
            if not self.index_frees():
                break
            if self.execute(*args, stdin=stdin)[0] == 0:
                return
        self(*args, stdin=stdin)

    def stage(self, changes: Iterable[FileChange]) -> None:
        """Set these entries of the user's index, and no others."""
        rows = (f"{change.new_mode} {change.new_blob}\t{change.path}" for change in changes)
        self.on_index("update-index", "--add", "--replace", "-z", "--index-info", stdin=nul_separated(rows))

    def unstage(self, paths: Iterable[str]) -> None:
        flags = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self.on_index("reset", "-q", "HEAD", *flags, stdin=nul_separated(paths))

    def paths(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> list[str]:
        """The output of a command that was given -z."""
        return [os.fsdecode(item) for item in self.raw(*args, stdin=stdin, env=env).split(b"\0") if item]

    @cached_property
    def directory(self) -> Path:
        """This working tree's own git directory."""
        link = self.root / ".git"
        if link.is_dir():
            return link.resolve()
        return (self.root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()

    @cached_property
    def common_directory(self) -> Path:
        pointer = self.directory / "commondir"
        return (self.directory / pointer.read_text().strip()).resolve() if pointer.exists() else self.directory

    def setting(self, name: str, *flags: str) -> str | None:
        """The user's own value, not the pinned one."""
        unpinned = Git(self.root)
        unpinned.settings = {}
        return unpinned.attempt("config", *flags, "--get", name)

    def ignoring(self, paths: Iterable[str]) -> set[str]:
        """Return those of these paths that git ignores and does not track. A folder's ends in a slash."""
        wanted = nul_separated(f"./{path}" for path in paths)
        if not wanted:
            return set()
        # This one command takes plain paths, and refuses to be told so.
        _, output, _ = self.execute("--no-literal-pathspecs", "check-ignore", "-z", "--stdin", stdin=wanted)
        return {os.fsdecode(path).removeprefix("./") for path in output.split(b"\0") if path}

    def commit_id(self, name: str) -> str | None:
        return self.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tree_id(self, name: str) -> str:
        return self("rev-parse", "--verify", f"{name}^{{tree}}")

    def branch(self) -> str | None:
        """None when HEAD is detached."""
        ref = self.attempt("symbolic-ref", "-q", "HEAD")
        return ref.removeprefix("refs/heads/") if ref else None

    def is_on(self, branch: str) -> bool:
        """Where git keeps HEAD in a file, a yes costs no process."""
        with contextlib.suppress(OSError):
            if (self.directory / "HEAD").read_bytes() == os.fsencode(f"ref: refs/heads/{branch}\n"):
                return True
        return self.branch() == branch

    def refs(self, prefix: str) -> dict[str, str]:
        lines = self("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return dict(line.rsplit(" ", 1) for line in lines)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def checkouts(self) -> dict[Path, str | None]:
        """Every working tree that exists, with its branch."""
        found: dict[Path, str | None] = {}
        for block in self("worktree", "list", "--porcelain").split("\n\n"):
            fields = dict(line.partition(" ")[::2] for line in block.splitlines())
            if "bare" not in fields and ((path := Path(fields["worktree"])) / ".git").exists():
                found[path.resolve()] = fields.get("branch", "").removeprefix("refs/heads/") or None
        return found

    def changes(self, before: str, after: str) -> list[FileChange]:
        return sorted(self._changes(self._full(before), self._full(after), ""), key=lambda change: change.path)

    def _changes(self, before: str | None, after: str | None, prefix: str) -> Iterator[FileChange]:
        if before == after:
            return
        old, new = (self._objects.level(tree) if tree else {} for tree in (before, after))
        for name in {name for name, _ in old.items() ^ new.items()}:
            sides = (old.get(name), new.get(name))
            folders = [side[1] if side and side[0] == FOLDER else None for side in sides]
            yield from self._changes(folders[0], folders[1], f"{prefix}{name}/")
            absent = (ABSENT, "0" * len(before or after or ""))
            was, now = (side if side and side[0] != FOLDER else absent for side in sides)
            if was != now:
                yield FileChange(prefix + name, was[0], now[0], was[1], now[1])

    @property
    def _objects(self) -> Objects:
        return objects_of(self.common_directory)

    def _full(self, name: str) -> str:
        return name if re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", name) else self.tree_id(name)

    def listing(self, tree: str, folder: str = "") -> dict[str, tuple[str, str]]:
        """Mode and object of what is directly in a folder of a tree, by path from the root."""
        level, parts = self._objects.level(self._full(tree)), PurePosixPath(folder).parts
        for part in parts:
            mode, inner = level.get(part, ("", ""))
            level = self._objects.level(inner) if mode == FOLDER else {}
        prefix = "".join(f"{part}/" for part in parts)
        return {prefix + name: entry for name, entry in level.items()}

    def diff(self, before: str, after: str, *paths: str, options: Iterable[str] = ()) -> str:
        """A patch. No attribute or driver of the repository's can change it; pass --text to defeat `-diff` too."""
        flags = ("-r", "-p", "--no-ext-diff", "--no-textconv", *options)
        return self.raw("diff-tree", *flags, before, after, "--", *paths).decode(errors="replace")

    def read(self, tree: str, path: str) -> bytes | None:
        code, out, _ = self.execute("cat-file", "blob", f"{tree}:{path}")
        return None if code else out

    def contents(self, blobs: Iterable[str]) -> Iterator[bytes]:
        stream = io.BytesIO(self.raw("cat-file", "--batch", stdin="".join(f"{blob}\n" for blob in blobs).encode()))
        while header := stream.readline().split():
            yield stream.read(int(header[2]) + 1)[:-1] if len(header) == 3 else b""

    def checked_out(self, tree: str, path: str) -> bytes | None:
        """A file as a checkout would write it, line ends and all."""
        code, out, _ = self.execute("cat-file", "--filters", f"{tree}:{path}")
        return None if code else out

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """In bytes. A submodule's commit, which is elsewhere, is left out."""
        lines = self("cat-file", "--batch-check", stdin="".join(f"{blob}\n" for blob in blobs).encode()).splitlines()
        return {fields[0]: int(fields[2]) for line in lines if len(fields := line.split()) == 3}

    def files(self, tree: str, *paths: str) -> dict[str, tuple[str, str]]:
        """Mode and object of each file in a tree, or of those under `paths`."""
        return self.entries("-r", tree, "--", *paths)

    def entries(self, *args: str) -> dict[str, tuple[str, str]]:
        rows = (row.split("\t", 1) for row in self.paths("ls-tree", "-z", *args))
        return {path: (head[:6], head.rpartition(" ")[2]) for head, path in rows}

    def graft(self, tree: str | None, entries: Mapping[str, Entry]) -> str:
        """A tree like this one, with these paths replaced. Only the folders on the way to them are read."""
        if tree and not entries:
            return tree
        level: dict[str, Entry] = dict(self.listing(tree)) if tree else {}
        below: dict[str, dict[str, Entry]] = {}
        for path, entry in entries.items():
            name, _, rest = path.partition("/")
            if rest:
                below.setdefault(name, {})[rest] = entry
            else:
                level[name] = entry
        for name, inner in below.items():
            old = level.get(name)
            folder = old[1] if old and old[0] == FOLDER else None
            if folder or any(inner.values()):
                made = self.graft(folder, inner)
                level[name] = None if made == self.empty_tree else (FOLDER, made)
        kept = {name: entry for name, entry in level.items() if entry}
        if len(kept) > _WIDE_TREE:
            return self("hash-object", "-w", "-t", "tree", "--literally", "--stdin", stdin=tree_object(kept))
        return self._objects.write(kept)

    @cached_property
    def empty_tree(self) -> str:
        return self._objects.write({})

    def keep(self, tree: str, message: str, *parents: str) -> str:
        """A commit that only holds work: unsigned, and never on a branch."""
        flags = [part for parent in parents for part in ("-p", parent)]
        return self("commit-tree", "--no-gpg-sign", *flags, tree, stdin=message.encode(errors="replace"), env=_KEEPER)

    def point(self, ref: str, commit: str, *, expected: str | None = None) -> None:
        """Set a ref. Git refuses unless it is at `expected` now; an empty one means that it must not exist."""
        old = [] if expected is None else [expected]
        self("update-ref", "-m", "epcv", ref, commit, *old, env=_KEEPER)


def _command(args: tuple[str, ...]) -> str:
    return args[2] if args[0] == "-c" else args[0]


def nul_separated(items: Iterable[str]) -> bytes:
    return b"".join(os.fsencode(item) + b"\0" for item in items)
