"""A worker's disk: one cached clone of each repository, and from it a clone for each change."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from epcv.change import lock
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError, Stopped
from epcv.run.checkout.recovery import clear_stale_locks, recover
from epcv.run.checkout.setup import run_setup
from epcv.run.lookup.locate import Change
from epcv.server.home import Home
from epcv.team.naming import name_for
from epcv.team.remote import Remote, loose_work
from epcv.workspace.git.commands import Git
from epcv.workspace.git.worktrees import copy_ignored
from epcv.workspace.process.runner import Runner

KEPT_DAYS = 14
_PAUSES = (2, 10)
_BRANCHES = "refs/remotes/origin/*"
_HELPER = (
    '!f() { test "$1" = get || exit 0; '
    """printf 'username=%s\\npassword=%s\\n' "${EPCV_GIT_USERNAME:-x-access-token}" "$EPCV_GIT_TOKEN"; }; f"""
)


class Cache:
    """The remote as it is now, with its base branch checked out. Runs only read here."""

    def __init__(self, url: str, base: str, secrets: Mapping[str, str]) -> None:
        self.url, self.base, self.secrets = url, base, secrets
        self.folder = Home().root / "clones" / name_for(url)
        self.git = Git(self.folder / "cache")

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Config]:
        """Holds the cache meanwhile. The settings are the base branch's, which no worker pushes to."""
        Home().prepare()
        with lock.exclusively(self.folder / "cache.lock"):
            if not (self.git.root / ".git").exists():
                _make(self.git.root, lambda draft: Git(self.folder)("init", "--quiet", str(draft)))
            for stale in (self.git.directory / "index.lock", *(self.git.directory / "refs").rglob("*.lock")):
                stale.unlink(missing_ok=True)
            remote = self.connect(self.git)
            remote.fetch("--prune", f"+refs/heads/*:{_BRANCHES}", "+refs/epcv/*:refs/epcv/*")
            self.base = self.base or remote.default_branch() or "main"
            tip = self.git.commit_id(remote.copy_of(self.base))
            if not tip or self.git.read(tip, CONFIG_FILE) is None:
                raise ConfigError(f"{self.url} has no {CONFIG_FILE} on a branch {self.base}. Commit and push it.")
            self.git("switch", "--quiet", "--force", "--detach", tip)
            yield load_config(self.git.root)

    def connect(self, git: Git) -> Remote:
        """The helper holds no secret, and replaces any other, which might store one."""
        git("config", "remote.origin.url", self.url)
        address = urlsplit(self.url)
        if address.scheme in ("http", "https"):
            helper = f"credential.{address.scheme}://{address.netloc}.helper"
            git.attempt("config", "--local", "--unset-all", helper)
            for value in ("", _HELPER) if "EPCV_GIT_TOKEN" in self.secrets else ():
                git("config", "--add", helper, value)
        return Remote(git, secrets=self.secrets, pauses=_PAUSES)

    def prune(self) -> None:
        """Remove the clones that nothing has used for a while, unless one has work that is nowhere else."""
        for held in (self.folder / "changes").glob("*.lock"):
            root = held.with_suffix("")
            if time.time() - held.stat().st_mtime > KEPT_DAYS * 86400 and lock.holder(held) is None:
                git, name = Git(root), root.name
                own = ("--branches=epcv/*", f"--glob=refs/epcv/{name}/stashed/*")
                pushed = ("--remotes", f"--glob=refs/epcv/{name}/kept/*")
                if not root.exists() or git.attempt("rev-list", "-1", *own, "--not", *pushed) == "":
                    shutil.rmtree(root, ignore_errors=True)
                    held.unlink()


class Clone:
    """One change's. It stays between runs, so that set-up is quick and a killed run's work is found."""

    def __init__(self, cache: Cache, found: Change, warn: Callable[[str], None]) -> None:
        self.git = Git(cache.folder / "changes" / found.name)
        self.change = Change(self.git, found.name, found.folder, found.plan)
        self.lock = cache.folder / "changes" / f"{found.name}.lock"
        self._cache, self._warn = cache, warn
        self._remote = Remote(self.git, secrets=cache.secrets, pauses=_PAUSES)
        self._saved = f"refs/epcv/{found.name}/stashed"

    def update(self) -> None:
        """Make it the remote's equal, unless it is simply ahead. The cache must be held."""
        git, cache, change = self.git, self._cache, self.change
        if not (git.root / ".git").exists():
            _make(
                git.root, lambda draft: cache.git("clone", "--quiet", "--no-checkout", "-o", "origin", ".", str(draft))
            )
        clear_stale_locks(git, change.name, since=0)
        recover(git.root, self._warn, shared=False)
        cache.connect(git)
        for key, value in (("user.name", "epcv"), ("user.email", "epcv@localhost")):
            if not git.setting(key):
                git("config", key, value)
        copy, kept = self._remote.copy_of(change.branch), f"refs/epcv/{change.name}/kept/*"
        known, local = git.commit_id(copy), git.commit_id(f"refs/heads/{change.branch}")
        git("fetch", "--quiet", "--prune", str(cache.git.root), f"+{_BRANCHES}:{_BRANCHES}", f"+{kept}:{kept}")
        tip = git.commit_id(copy)
        if tip and known and local and git.is_ancestor(known, tip) and git.is_ancestor(tip, local):
            git("switch", "--quiet", change.branch)
            return
        if local and git("log", "--format=%(trailers:key=Epcv-Task)", local, "--not", "--remotes").strip():
            git.point(f"{self._saved}/{local[:10]}", local)
            self._warn(
                f"The remote's {change.branch} has moved on. This worker's own commits are kept as {local[:10]}."
            )
        change.store.path.unlink(missing_ok=True)
        start = (change.branch, tip) if tip else (cache.base, self._remote.copy_of(cache.base))
        git("switch", "--quiet", "--force", "--no-track", "-C", *start)
        git("clean", "--quiet", "--force", "-d")
        if local and not tip:
            git("update-ref", "-d", f"refs/heads/{change.branch}")

    def set_up(self, config: Config, runner: Runner) -> None:
        git = self.git
        if self._cache.url.startswith("/"):
            copy_ignored(Path(self._cache.url), git.root, config.copy_files)
        edited = set(git.paths("diff", "--name-only", "-z", "HEAD"))
        try:
            if failure := run_setup(git.root, config, runner, "on a worker"):
                raise Stopped(f"{failure}\nMend it in epcv.toml.")
        finally:
            # What setup did to tracked files, such as a lock file, is no task's work.
            if touched := set(git.paths("diff", "--name-only", "-z", "HEAD")) - edited:
                git("restore", "--source=HEAD", "--staged", "--worktree", "--", *touched)

    def push(self) -> None:
        """The work first, so that the branch never names what a teammate cannot fetch."""
        self.push_work(loose_work(self.change.store.read()))
        self._remote.push_branch(self.change)

    def push_work(self, commits: list[str]) -> None:
        self._remote.push_work(self.change.name, [*commits, *self.git.refs(self._saved).values()], self._warn)

    def give_up_branch(self) -> None:
        """The next run starts from the remote's, and not from commits that cannot be pushed."""
        self.git("update-ref", "-d", self._remote.copy_of(self.change.branch))

    def shrink(self) -> None:
        """Once the change is done, only its transcripts are of use here."""
        self.git.attempt("clean", "--quiet", "--force", "-d", "-x")


def _make(root: Path, make: Callable[[Path], object]) -> None:
    """Under another name, so that a kill leaves no half-made repository."""
    draft = root.with_name(f".{root.name}.new")
    for folder in (draft, root):
        shutil.rmtree(folder, ignore_errors=True)
    root.parent.mkdir(parents=True, exist_ok=True)
    make(draft)
    os.rename(draft, root)
