"""The end of a change: its commit message and description, a squash, and a pull request."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from epcv.blocks.forges.base import Forge, PullRequest
from epcv.blocks.forges.choose import forge_for
from epcv.blocks.service import Rejected
from epcv.change.status import Status
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused
from epcv.run.finish.pushing import Upstream
from epcv.run.finish.squash import Squash, squash_branch
from epcv.run.finish.wrap_up import Summary, WrapUp, wrapping_up
from epcv.run.lookup.locate import Change
from epcv.text import counted


@dataclass(frozen=True)
class Finished:
    """What `finish_change` made of a change."""

    branch: str
    """The one to merge: the change's own, or its squash."""
    commit: str
    complete: bool
    """Nothing in the change is unfinished, and its tip is verified."""
    request: PullRequest | None = None
    base: str | None = None
    status: Status | None = field(default=None, compare=False)


def finish_change(
    change: Change,
    config: Config,
    *,
    squash: bool = False,
    with_folder: bool | None = None,
    pr: bool = False,
    hooks: bool = True,
    verify: bool = True,
    keep_draft: bool = False,
    tell: Callable[[str], None] = lambda _: None,
    say: Callable[[str], None] = lambda _: None,
) -> Finished:
    """Verify the tip, write the two files, and squash or open a pull request if asked.

    It takes the change's run lock, so it is called after a run and not within one. Only `pr` reaches the network.
    Without `verify` no command is run, and the tip counts as verified only if the record says so. With
    `keep_draft`, a request that is a draft stays one.
    """
    if with_folder is not None and not squash:
        raise Refused("--with-folder and --without-folder say what goes into the squash. Add --squash.")
    with wrapping_up(change, config, tell) as work:
        branch = squash_branch(change.name) if squash else change.branch
        # Both may refuse, so they are made before anything is run or written.
        proposal = None
        if pr:
            proposal = _Proposal(work, branch)
            work = work.onto(proposal.base)
        squashed = Squash(work) if squash else None

        if verify:
            work.verify(say)
        summary = work.write()
        commit = work.tip
        if squashed:
            if with_folder is None and change.folder != ".":
                with_folder = config.commit.squash_with_folder
            commit = squashed.make(summary.message, with_folder)
            say(_about_the_plans_files(work, commit))
        request = None
        if proposal:
            request = proposal.submit(work, commit, summary, hooks=hooks, keep_draft=keep_draft)
        return Finished(branch, commit, summary.finished, request, work.base_branch, work.status)


def _about_the_plans_files(work: WrapUp, squash: str) -> str:
    """Say how many of a squash's files are the plan's, and how to leave those out."""
    total, plans = work.count_files(squash)
    sentence = f"The squash changes {counted(total, 'file')}: {total - plans} of the work, and {plans} of the plan."
    folder = work.change.folder
    if not plans or folder == "." or not work.git.listing(squash, folder):
        return sentence
    return (
        f"{sentence} To leave the change folder out, add --without-folder, or set squash_with_folder = false under "
        f"[commit] in {CONFIG_FILE}."
    )


class _Proposal:
    """A pull request. Whatever would prevent it is refused on creation, before anything is written or pushed."""

    def __init__(self, work: WrapUp, branch: str) -> None:
        self._branch = branch
        self._remote = Upstream(work.git, work.config.forge.remote)
        self._forge: Forge = forge_for(work.git.root, work.config)
        try:
            self._earlier = self._forge.requests(branch)
            self._require_no_other_request(work.change)
        except Rejected as error:
            raise Refused(f"Nothing was pushed. {error}") from error
        self.base = self._choose_base(work.base_branch)
        self._remote_tips = self._remote.fetch(self.base, branch) if self.base else {}
        self._require_pushable(work)

    def _require_no_other_request(self, change: Change) -> None:
        """Refuse to open a squashed request beside one with the task history, or the other way round."""
        if self._branch == change.branch:
            other_branch = squash_branch(change.name)
            form = "squashed"
            advice = "add --squash"
        else:
            other_branch = change.branch
            form = "with its task history"
            advice = "leave out --squash"
        other = self._forge.open_request(other_branch)
        if other:
            raise Refused(
                f"{other.url} is open for this change, {form}. To update it, {advice}. To open another, close it first."
            )

    def _choose_base(self, wanted: str | None) -> str:
        """Return the branch to merge into, or nothing if none is known. The remote's default is the fallback."""
        if wanted and wanted.startswith("epcv/") and not self._forge.open_request(wanted):
            # The change began where the last run left the checkout, on a branch that nobody is going to merge.
            wanted = None
        return wanted or self._remote.default_branch() or ""

    def _require_pushable(self, work: WrapUp) -> None:
        remote = self._remote.name
        branch = self._branch
        if self.base not in self._remote_tips or self.base == branch:
            raise Refused(
                f"{remote} has no branch {self.base or 'that is its default'} to merge {branch} into. "
                f'Push one, or name another as base = "main" under [forge] in {CONFIG_FILE}.'
            )
        pushed = self._remote_tips.get(branch, work.tip)
        if branch == work.change.branch and not work.git.is_ancestor(pushed, work.tip):
            raise Refused(
                f"{remote}/{branch} has commits that yours lacks, and epcv never forces a push. "
                f"Bring them in: git switch {branch} && git merge {remote}/{branch}"
            )

    def submit(self, work: WrapUp, commit: str, summary: Summary, *, hooks: bool, keep_draft: bool) -> PullRequest:
        """Push the branch, and open or update its request. That is a draft while the change is not finished."""
        ended = self._ended_request(commit)
        if ended:
            work.tell(f"Nothing was pushed: the {self._forge.noun} was {ended.state}, and nothing has changed since.")
            return ended
        ahead = int(work.git("rev-list", "--count", work.fork(), f"^{self._remote_tips[self.base]}"))
        if ahead:
            work.tell(
                f"The branch begins with commits that {self._remote.name}/{self.base} lacks: {ahead}. They go too."
            )
        self._remote.push(self._branch, hooks=hooks)
        title = summary.message.strip().partition("\n")[0]
        body = re.sub(r"\A# .*\n+", "", summary.description)  # The forge shows the title itself.
        is_draft = any(request.state == "open" and request.draft for request in self._earlier)
        draft = not summary.finished or (keep_draft and is_draft)
        request = self._forge.publish(self._branch, self.base, title, body, draft=draft)
        if request.draft != draft:
            wanted = "a draft" if draft else "ready"
            work.tell(f"The {self._forge.noun} could not be marked as {wanted} with this token. Do it at {request.url}")
        return request

    def _ended_request(self, commit: str) -> PullRequest | None:
        """Return the latest request if it was merged or closed at this very commit, and no other is open."""
        if not self._earlier or any(request.state == "open" for request in self._earlier):
            return None
        latest = self._earlier[0]
        return latest if latest.commit == commit else None
