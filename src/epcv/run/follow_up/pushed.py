"""How a pull request's branch on the remote stands to the change's branch here."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

from epcv.change import lock
from epcv.change.state import MergeSource
from epcv.errors import Refused
from epcv.run.finish.squash import last_squash, squash_branch
from epcv.run.lookup.base import Base
from epcv.run.lookup.locate import Change
from epcv.run.review.reading import other_commits
from epcv.text import one_line
from epcv.workspace.git.commands import Git
from epcv.workspace.writer import Writer

_SEEN_FILE = "request-head"


def last_seen(change: Change) -> str | None:
    """Return the request's head as it was last taken in, if this repository has followed the request."""
    with contextlib.suppress(OSError):
        return change.git.commit_id((change.store.folder / _SEEN_FILE).read_text())
    return None


def note_seen(change: Change, head: str) -> None:
    change.store.folder.mkdir(parents=True, exist_ok=True)
    (change.store.folder / _SEEN_FILE).write_text(head)


@dataclass(frozen=True)
class RequestBranch:
    """The branch of a change's pull request, as it has just been fetched."""

    change: Change
    name: str
    """With its remote, as in `origin/epcv/PAY-7-refunds`."""
    head: str
    base: Base
    squashed: bool
    is_plans: Callable[[str], bool]

    @property
    def _git(self) -> Git:
        return self.change.git

    @property
    def _tip(self) -> str:
        return self.change.tip() or self.head

    def has_dropped(self, seen: str) -> bool:
        """Return whether a forced push has taken a commit off the request that the branch here still has."""
        own = self._git.commit_id(f"refs/heads/{squash_branch(self.change.name)}") if self.squashed else self._tip
        return own is not None and self._git.is_ancestor(seen, own) and not self._git.is_ancestor(seen, self.head)

    def follow_rewrite(self, seen: str, tell: Callable[[str], None]) -> None:
        """Take the request's new history in place of the old. Refuse if there is work here that it never had."""
        branch = self.change.branch
        if self.squashed or not self._same_work(seen, self._tip):
            own = squash_branch(self.change.name) if self.squashed else branch
            raise Refused(
                f"{self.name} was pushed by force, and epcv will not bring back what that took out. "
                f"Make {own} match it, with whatever {branch} should keep."
            )
        kept = Writer(self._git, self.change.name, tell).keep_commit(self._tip)
        self._move_branch(self.head, "reset", "--quiet", "--keep")
        tell(f"{self.name} was pushed by force, and {branch} now follows it. Its old tip is kept as {kept}.")

    def pushed_by_others(self) -> MergeSource | None:
        """Return what to merge, if the request has work that the change's branch lacks."""
        if self._git.is_ancestor(self.head, self._tip):
            return None
        shared = self._last_squash() or ""
        if shared == self.head:
            return None
        return MergeSource(commit=self.head, name=self.name, shared=shared)

    def fast_forward(self) -> bool:
        """Move the change's branch up to the request's. Return False if that takes a merge."""
        if self.squashed or not self._git.is_ancestor(self._tip, self.head):
            return False
        self._move_branch(self.head, "merge", "--quiet", "--ff-only", "--no-overwrite-ignore")
        return True

    def persons_unpushed_commits(self) -> list[str]:
        """List the commits here that a person has made and not pushed. They may be unfinished."""
        published = [self.head, *filter(None, [self.base.remote])]
        if squash := self._last_squash():
            for commit in self._git("rev-list", "--first-parent", self._tip, "--not", *published, "--").split():
                if self._same_work(commit, squash):
                    published.append(commit)
                    break
        return other_commits(self._git, self._tip, published, self.is_plans)

    def lacks_work(self) -> bool:
        """Return whether there is something to push. The plan's files alone are not worth a run of CI."""
        if not self._same_work(self.head, self._tip):
            return True
        return self.base.commits_behind(self._tip) < self.base.commits_behind(self.head)

    def _last_squash(self) -> str | None:
        """Return the newest commit of a squashed request that epcv made, or has taken in."""
        if not self.squashed:
            return None
        return last_squash(self.change, self.head, self._tip, self.base.fork(self.head) or self.head)

    def _same_work(self, one: str, other: str) -> bool:
        return all(self.is_plans(found.path) for found in self._git.changes(one, other))

    def _move_branch(self, commit: str, *command: str) -> None:
        """Point the change's branch at `commit`. Where it is checked out, git's `command` does that."""
        with lock.running(self.change.store.run_lock, self.change.name):
            checkout = self.change.checked_out_in()
            if not checkout:
                ref = f"refs/heads/{self.change.branch}"
                self._git.point(ref, commit, expected=self._git.commit_id(ref) or "")
                return
            code, _, errors = Git(checkout).execute(*command, commit)
        if code:
            raise Refused(f"The commits that were pushed cannot be taken into {checkout}: {one_line(errors, 600)}")
