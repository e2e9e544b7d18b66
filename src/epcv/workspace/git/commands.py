"""`Git`, through which the rest of epcv reads and writes a repository."""

import io
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from epcv.errors import Refused
from epcv.files import readable_names
from epcv.workspace.git.gitpython import NO_GIT, RefReader
from epcv.workspace.git.objects import objects_of
from epcv.workspace.git.program import GitProgram, nul_separated, split_at_nuls
from epcv.workspace.git.trees import ABSENT, Entry, FileChange, Trees

__all__ = ["ABSENT", "Entry", "FileChange", "Git", "nul_separated"]

# For commits that only hold work under refs/epcv/: saving must succeed even where the user has no identity.
_OWN_IDENTITY = {
    "GIT_AUTHOR_NAME": "epcv",
    "GIT_AUTHOR_EMAIL": "epcv@localhost",
    "GIT_COMMITTER_NAME": "epcv",
    "GIT_COMMITTER_EMAIL": "epcv@localhost",
}
_INDEX_WAIT_SECONDS = 3
_INDEX_TRIES = 5


class Git(GitProgram):
    """One working tree of a repository. Call it to run any command that has no method here."""

    # Where things are

    @classmethod
    def find(cls, path: Path) -> "Git | None":
        """Return the working tree that holds `path`, if there is one and git is installed."""
        if not shutil.which("git"):
            return None
        path = path.resolve()
        for folder in (path, *path.parents):
            # Like git, pass over an empty one. Codex's sandbox can leave one in /tmp.
            if (folder / ".git").is_file() or readable_names(folder / ".git"):
                return cls(folder)
        return None

    @classmethod
    def require(cls, path: Path) -> "Git":
        """Return the working tree that holds `path`, or refuse."""
        if not shutil.which("git"):
            raise Refused(NO_GIT)
        git = cls.find(path)
        if not git:
            raise Refused(f"{path} is not in a git repository. Make one with: git init")
        return git

    @cached_property
    def directory(self) -> Path:
        """This working tree's own git directory. It is found even when git cannot use it."""
        link = self.root / ".git"
        if link.is_dir():
            return link.resolve()
        target = os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()
        return (self.root / target).resolve()

    @cached_property
    def common_directory(self) -> Path:
        """The git directory that all the repository's working trees share."""
        pointer = self.directory / "commondir"
        if not pointer.exists():
            return self.directory
        return (self.directory / pointer.read_text().strip()).resolve()

    def checkouts(self) -> dict[Path, str | None]:
        """Return every working tree that exists, with its branch."""
        found = {}
        for block in self("worktree", "list", "--porcelain").split("\n\n"):
            fields = {}
            for line in block.splitlines():
                key, _, value = line.partition(" ")
                fields[key] = value
            root = Path(fields["worktree"])
            if "bare" not in fields and (root / ".git").exists():
                found[root.resolve()] = fields.get("branch", "").removeprefix("refs/heads/") or None
        return found

    # Refs and commits

    def commit_id(self, name: str) -> str | None:
        """Return the commit that `name` stands for, if there is one."""
        commit = self._ref_reader.commit_of(name)
        if commit:
            return commit
        return self.attempt("rev-parse", "-q", "--verify", "--end-of-options", f"{name}^{{commit}}")

    def tree_id(self, name: str) -> str:
        return self("rev-parse", "--verify", f"{name}^{{tree}}")

    def branch(self) -> str | None:
        """Return the branch that is checked out, or None if HEAD is detached."""
        ref = self._ref_reader.current_branch() or self.attempt("symbolic-ref", "-q", "HEAD")
        if not ref:
            return None
        return ref.removeprefix("refs/heads/")

    def is_on(self, branch: str) -> bool:
        return self.branch() == branch

    def refs(self, prefix: str) -> dict[str, str]:
        """Return the object of each ref under `prefix`, by the ref's full name."""
        lines = self("for-each-ref", "--format=%(refname) %(objectname)", prefix).splitlines()
        return dict(line.rsplit(" ", 1) for line in lines)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.attempt("merge-base", "--is-ancestor", older, newer) is not None

    def keep(self, tree: str, message: str, *parents: str) -> str:
        """Make a commit that only holds work. It is unsigned, and never goes on a branch."""
        flags = ["--no-gpg-sign"]
        for parent in parents:
            flags += ["-p", parent]
        return self("commit-tree", *flags, tree, stdin=message.encode(errors="replace"), env=_OWN_IDENTITY)

    def point(self, ref: str, commit: str, *, expected: str | None = None) -> None:
        """Set a ref. Git refuses unless it is at `expected` now; an empty one means that it must not exist."""
        args = [ref, commit]
        if expected is not None:
            args.append(expected)
        self("update-ref", "-m", "epcv", *args, env=_OWN_IDENTITY)

    @cached_property
    def _ref_reader(self) -> RefReader:
        return RefReader(self.root)

    # Trees

    @property
    def empty_tree(self) -> str:
        return self._trees.empty

    def changes(self, before: str, after: str) -> list[FileChange]:
        """Return the files that differ between two trees, sorted by path."""
        return self._trees.changes(before, after)

    def listing(self, tree: str, folder: str = "") -> dict[str, tuple[str, str]]:
        """Return the mode and object of what is directly in a folder of a tree, by path from the root."""
        return self._trees.listing(tree, folder)

    def graft(self, tree: str | None, entries: Mapping[str, Entry]) -> str:
        """Return a tree like `tree`, with these paths replaced."""
        return self._trees.graft(tree, entries)

    def files(self, tree: str, *paths: str) -> dict[str, tuple[str, str]]:
        """Return the mode and object of each file in a tree, or of those under `paths`."""
        return self.entries("-r", tree, "--", *paths)

    def entries(self, *args: str) -> dict[str, tuple[str, str]]:
        """Return the mode and object of each path that `git ls-tree` lists."""
        found = {}
        for row in self.paths("ls-tree", "-z", *args):
            details, path = row.split("\t", 1)
            mode, _, oid = details.split()
            found[path] = (mode, oid)
        return found

    def diff(self, before: str, after: str, *paths: str, options: Iterable[str] = ()) -> str:
        """Return the `patch` as text."""
        return self.patch(before, after, *paths, options=options).decode(errors="replace")

    def patch(self, before: str, after: str, *paths: str, options: Iterable[str] = ()) -> bytes:
        """Return a patch that no driver of the repository's can change. Pass --text to defeat `-diff` too."""
        flags = ("-r", "-p", "--no-ext-diff", "--no-textconv", *options)
        return self.raw("diff-tree", *flags, before, after, "--", *paths)

    @cached_property
    def _trees(self) -> Trees:
        return Trees(self, objects_of(self.common_directory))

    # The contents of files

    def read(self, tree: str, path: str) -> bytes | None:
        """Return a file as it is stored, or None if the tree has no such file."""
        return self._cat_file("blob", f"{tree}:{path}")

    def checked_out(self, tree: str, path: str) -> bytes | None:
        """Return a file as a checkout would write it, line ends and all."""
        return self._cat_file("--filters", f"{tree}:{path}")

    def contents(self, blobs: Iterable[str]) -> Iterator[bytes]:
        """Yield each blob's bytes. One that is missing reads as empty."""
        stream = io.BytesIO(self.raw("cat-file", "--batch", stdin=_one_per_line(blobs)))
        while header := stream.readline().split():
            if len(header) == 3:
                size = int(header[2])
                yield stream.read(size + 1).removesuffix(b"\n")
            else:
                yield b""

    def sizes(self, blobs: Iterable[str]) -> dict[str, int]:
        """Return each blob's size in bytes. A submodule's commit, which is elsewhere, is left out."""
        sizes = {}
        for line in self("cat-file", "--batch-check", stdin=_one_per_line(blobs)).splitlines():
            match line.split():
                case [blob, _, size]:
                    sizes[blob] = int(size)
        return sizes

    def _cat_file(self, form: str, name: str) -> bytes | None:
        code, output, _ = self.execute("cat-file", form, name)
        if code:
            return None
        return output

    # The user's index and ignore rules

    def index_frees(self) -> bool:
        """Wait a little for the user's index, which an editor's `git status` may hold. Return whether it is free."""
        deadline = time.monotonic() + _INDEX_WAIT_SECONDS
        while (self.directory / "index.lock").exists():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.02)
        return True

    def on_index(self, *args: str, stdin: bytes = b"") -> None:
        """Run a command that writes the user's index. It is tried again, since another git may take the lock first."""
        for _ in range(_INDEX_TRIES):
            if not self.index_frees():
                break
            code, _output, _errors = self.execute(*args, stdin=stdin)
            if code == 0:
                return
        self(*args, stdin=stdin)

    def stage(self, changes: Iterable[FileChange]) -> None:
        """Set these entries of the user's index, and no others."""
        rows = nul_separated(change.index_row for change in changes)
        self.on_index("update-index", "--add", "--replace", "-z", "--index-info", stdin=rows)

    def unstage(self, paths: Iterable[str]) -> None:
        flags = ("--pathspec-from-file=-", "--pathspec-file-nul")
        self.on_index("reset", "-q", "HEAD", *flags, stdin=nul_separated(paths))

    def ignoring(self, paths: Iterable[str]) -> set[str]:
        """Return those of these paths that git ignores and does not track. A folder's path ends in a slash."""
        wanted = nul_separated(f"./{path}" for path in paths)
        if not wanted:
            return set()
        # This one command takes plain paths, and refuses to be told so.
        _, output, _ = self.execute("--no-literal-pathspecs", "check-ignore", "-z", "--stdin", stdin=wanted)
        return {path.removeprefix("./") for path in split_at_nuls(output)}


def _one_per_line(items: Iterable[str]) -> bytes:
    return "".join(f"{item}\n" for item in items).encode()
