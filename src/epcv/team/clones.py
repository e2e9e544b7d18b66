"""A worker's disk: one cached clone of each repository, and from it a clone for each change."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from epcv.change import lock
from epcv.change.store import STATE_FILE, DamagedState, parse_state
from epcv.config.load import load_config
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import ConfigError, GitError, Stopped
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
"""Seconds to wait before each further try of a fetch or a push."""
_BRANCHES = "refs/remotes/origin/*"
_CREDENTIAL_HELPER = (
    '!f() { test "$1" = get || exit 0; '
    """printf 'username=%s\\npassword=%s\\n' "${EPCV_GIT_USERNAME:-x-access-token}" "$EPCV_GIT_TOKEN"; }; f"""
)


class Cache:
    """A copy of the remote as it is now, with its base branch checked out. Runs only read here."""

    def __init__(self, url: str, base: str, secrets: Mapping[str, str]) -> None:
        self.url = url
        self.base = base
        self.secrets = secrets
        self.folder = Home().root / "clones" / name_for(url)
        self.git = Git(self.folder / "cache")

    @contextlib.contextmanager
    def fresh(self) -> Iterator[Config]:
        """Lock the cache, bring it up to date, and yield the settings of the base branch, which no worker pushes to."""
        Home().prepare()
        with lock.exclusively(self.folder / "cache.lock"):
            if not (self.git.root / ".git").exists():
                with _made_atomically(self.git.root) as draft:
                    Git(self.folder)("init", "--quiet", str(draft))
            self._remove_git_locks()
            remote = self.connect(self.git)
            remote.fetch("--prune", f"+refs/heads/*:{_BRANCHES}", "+refs/epcv/*:refs/epcv/*")
            self._check_out_base(remote)
            config = load_config(self.git.root)
            # The setting is the remote's name in people's clones.
            yield config.with_forge(remote="origin")

    def connect(self, git: Git) -> Remote:
        """Make this cache's remote the `origin` of a repository, and return it."""
        git("config", "remote.origin.url", self.url)
        address = urlsplit(self.url)
        if address.scheme in ("http", "https"):
            setting = f"credential.{address.scheme}://{address.netloc}.helper"
            git.attempt("config", "--local", "--unset-all", setting)
            if "EPCV_GIT_TOKEN" in self.secrets:
                # The empty value turns off every other helper, which might store the token. Ours holds no secret.
                git("config", "--add", setting, "")
                git("config", "--add", setting, _CREDENTIAL_HELPER)
        return Remote(git, secrets=self.secrets, pauses=_PAUSES)

    def prune(self) -> None:
        """Remove the clones that nothing has used for a while, unless one has work that is nowhere else."""
        for lock_file in (self.folder / "changes").glob("*.lock"):
            unused_days = (time.time() - lock_file.stat().st_mtime) / 86400
            if unused_days <= KEPT_DAYS or lock.holder(lock_file) is not None:
                continue
            root = lock_file.with_suffix("")
            if not root.exists() or _is_all_pushed(root):
                shutil.rmtree(root, ignore_errors=True)
                lock_file.unlink()

    def _remove_git_locks(self) -> None:
        """Remove the lock files of a killed git. Only the holder of the cache's lock runs git here."""
        (self.git.directory / "index.lock").unlink(missing_ok=True)
        for stale in list((self.git.directory / "refs").rglob("*.lock")):
            stale.unlink(missing_ok=True)

    def _check_out_base(self, remote: Remote) -> None:
        if not self.base:
            self.base = remote.default_branch() or "main"
        tip = self.git.commit_id(remote.copy_of(self.base))
        if not tip or self.git.read(tip, CONFIG_FILE) is None:
            raise ConfigError(f"{self.url} has no {CONFIG_FILE} on a branch {self.base}. Commit and push it.")
        self.git("switch", "--quiet", "--force", "--detach", tip)


class Clone:
    """One change's clone. It stays between runs, so that setup is quick and a killed run's work is found."""

    def __init__(self, cache: Cache, found: Change, warn: Callable[[str], None]) -> None:
        self.git = Git(cache.folder / "changes" / found.name)
        self.change = Change(self.git, found.name, found.folder, found.plan)
        self.lock = cache.folder / "changes" / f"{found.name}.lock"
        self._cache = cache
        self._warn = warn
        self._remote = Remote(self.git, secrets=cache.secrets, pauses=_PAUSES)
        self._saved = f"refs/epcv/{found.name}/stashed"

    def update(self) -> None:
        """Make the clone match the remote, unless it is simply ahead. The caller must hold the cache."""
        self._prepare()
        branch = self.change.branch
        local = self.git.commit_id(f"refs/heads/{branch}")
        last_seen = self.git.commit_id(self._remote.copy_of(branch))
        self._fetch_from_cache()
        pushed = self.git.commit_id(self._remote.copy_of(branch))

        if self._is_ahead(local, pushed, last_seen):
            self.git("switch", "--quiet", branch)
            return
        if local:
            self._save_unpushed_tasks(local)
        self.change.store.path.unlink(missing_ok=True)
        if pushed:
            self._reset_to(branch, pushed)
            return
        self._reset_to(self._cache.base, self._remote.copy_of(self._cache.base))
        if local:
            self.git("update-ref", "-d", f"refs/heads/{branch}")

    def set_up(self, config: Config, runner: Runner) -> None:
        """Run the project's `setup`, and undo what it does to tracked files, such as a lock file."""
        if self._cache.url.startswith("/"):
            copy_ignored(Path(self._cache.url), self.git.root, config.copy_files)
        edited_before = self._edited_files()
        try:
            if failure := run_setup(self.git.root, config, runner, "on a worker"):
                raise Stopped(f"{failure}\nFix it in epcv.toml.")
        finally:
            edited_by_setup = self._edited_files() - edited_before
            if edited_by_setup:
                self.git("restore", "--source=HEAD", "--staged", "--worktree", "--", *edited_by_setup)

    def push(self) -> None:
        """Push the loose work and then the branch, so that the branch never names what a teammate cannot fetch."""
        self.push_work(loose_work(self.change.store.read()))
        self._remote.push_branch(self.change)

    def push_work(self, commits: list[str]) -> None:
        """Push these commits, and all that this clone has saved, beside the branch."""
        saved = self.git.refs(self._saved).values()
        self._remote.push_work(self.change.name, [*commits, *saved], self._warn)

    def is_only_behind(self, flow_run_id: str) -> bool:
        """Fetch the branch, and return whether it has only gained commits and is still claimed by this flow run."""
        branch = self.change.branch
        remote_branch = self._remote.copy_of(branch)
        last_seen = self.git.commit_id(remote_branch)
        try:
            self._remote.fetch("--no-prune", f"+refs/heads/{branch}:{remote_branch}")
            exported = self.git.read(remote_branch, self.change.path_of(STATE_FILE))
            claimant = parse_state(exported or b"", STATE_FILE).flow_run_id
        except (GitError, DamagedState):
            return False
        return claimant == flow_run_id and last_seen is not None and self.git.is_ancestor(last_seen, remote_branch)

    def give_up_branch(self) -> None:
        """Make the next run start from the remote's branch, and not from commits that cannot be pushed."""
        self.git("update-ref", "-d", self._remote.copy_of(self.change.branch))

    def shrink(self) -> None:
        """Remove the untracked and ignored files. Once the change is done, only its transcripts are of use here."""
        self.git.attempt("clean", "--quiet", "--force", "-d", "-x")

    def _prepare(self) -> None:
        """Make the clone if it is missing, recover from a killed run, and configure it."""
        if not (self.git.root / ".git").exists():
            with _made_atomically(self.git.root) as draft:
                self._cache.git("clone", "--quiet", "--no-checkout", "-o", "origin", ".", str(draft))
        clear_stale_locks(self.git, self.change.name, since=0)
        recover(self.git.root, self._warn, shared=False)
        self._cache.connect(self.git)
        for key, value in (("user.name", "epcv"), ("user.email", "epcv@localhost")):
            if not self.git.setting(key):
                self.git("config", key, value)

    def _fetch_from_cache(self) -> None:
        source = str(self._cache.git.root)
        kept = f"refs/epcv/{self.change.name}/kept/*"
        self.git("fetch", "--quiet", "--prune", source, f"+{_BRANCHES}:{_BRANCHES}", f"+{kept}:{kept}")

    def _is_ahead(self, local: str | None, pushed: str | None, last_seen: str | None) -> bool:
        """Return whether the local branch has all of the remote's, which nobody has wound back since it was seen."""
        if not (local and pushed and last_seen):
            return False
        return self.git.is_ancestor(last_seen, pushed) and self.git.is_ancestor(pushed, local)

    def _save_unpushed_tasks(self, local: str) -> None:
        """Keep a branch that is about to be reset, if it has a task's commit that the remote lacks."""
        if not self.git("log", "--format=%(trailers:key=Epcv-Task)", local, "--not", "--remotes").strip():
            return
        short = local[:10]
        self.git.point(f"{self._saved}/{short}", local)
        self._warn(f"The remote's {self.change.branch} has moved on. This worker's own commits are kept as {short}.")

    def _reset_to(self, branch: str, start: str) -> None:
        self.git("switch", "--quiet", "--force", "--no-track", "-C", branch, start)
        self.git("clean", "--quiet", "--force", "-d")

    def _edited_files(self) -> set[str]:
        return set(self.git.paths("diff", "--name-only", "-z", "HEAD"))


def _is_all_pushed(root: Path) -> bool:
    """Return whether the remote has every commit of a change's clone. If git fails, the answer is no."""
    own = ("--branches=epcv/*", f"--glob=refs/epcv/{root.name}/stashed/*")
    pushed = ("--remotes", f"--glob=refs/epcv/{root.name}/kept/*")
    return Git(root).attempt("rev-list", "-1", *own, "--not", *pushed) == ""


@contextlib.contextmanager
def _made_atomically(root: Path) -> Iterator[Path]:
    """Yield a path to make a repository at, and then rename it to `root`, so that a kill leaves none half made."""
    draft = root.with_name(f".{root.name}.new")
    shutil.rmtree(draft, ignore_errors=True)
    shutil.rmtree(root, ignore_errors=True)
    root.parent.mkdir(parents=True, exist_ok=True)
    yield draft
    os.rename(draft, root)
