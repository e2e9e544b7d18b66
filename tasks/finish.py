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


@dataclass(frozen=True)
class Finished:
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
    tell: Callable[[str], None] = lambda _: None,
    say: Callable[[str], None] = lambda _: None,
) -> Finished:
    """Verify the tip, write the two files, and squash or open a pull request if asked.

    It takes the change's run lock, so it is called after a run and not within one. Only `pr` reaches the network.
    Without `verify` no command is run, and the tip counts as verified only if the record says so.
    """
    if with_folder is not None and not squash:
        raise Refused("--with-folder and --without-folder say what goes into the squash. Add --squash.")
    with wrapping_up(change, config, tell) as work:
        branch = squash_branch(change.name) if squash else change.branch
        proposal = _Proposal(work, branch) if pr else None
        squashed = Squash(work) if squash else None
        if verify:
            work.verify(say)
        summary = work.write()
        commit = squashed.make(summary.message, with_folder) if squashed else work.tip
        request = proposal.submit(commit, summary, hooks=hooks) if proposal else None
        return Finished(branch, commit, summary.finished, request, work.base_branch, work.status)


class _Proposal:
    """A pull request. Whatever would prevent it is refused on creation, before anything is written or pushed."""

    def __init__(self, work: WrapUp, branch: str) -> None:
        self._work, self._branch = work, branch
        self._remote = Upstream(work.git, work.config.forge.remote)
        self._forge: Forge = forge_for(work.git.root, work.config)
        try:
            self._earlier = self._forge.requests(branch)
            self._require_no_twin()
        except Rejected as error:
            raise Refused(f"Nothing was pushed. {error}") from error
        if (stacked := work.base_branch or "").startswith("epcv/") and not self._forge.open_request(stacked):
            # It began where the last run left the checkout, on a branch that is going nowhere.
            work.base_branch = None
        self._base = work.base_branch = work.base_branch or self._remote.default_branch() or ""
        self._tips = self._remote.fetch(self._base, branch) if self._base else {}
        self._require_pushable()

    def _require_no_twin(self) -> None:
        change = self._work.change
        squashing = self._branch != change.branch
        if twin := self._forge.open_request(change.branch if squashing else squash_branch(change.name)):
            raise Refused(
                f"{twin.url} is open for this change, {'with its task history' if squashing else 'squashed'}. "
                f"To update it, {'leave out' if squashing else 'add'} --squash. To open another, close it first."
            )

    def _require_pushable(self) -> None:
        work, remote, branch = self._work, self._remote.name, self._branch
        if self._base not in self._tips or self._base == branch:
            raise Refused(
                f"{remote} has no branch {self._base or 'that is its default'} to merge {branch} into. "
                f'Push one, or name another as base = "main" under [forge] in {CONFIG_FILE}.'
            )
        if branch == work.change.branch and not work.git.is_ancestor(self._tips.get(branch, work.tip), work.tip):
            raise Refused(
                f"{remote}/{branch} has commits that yours lacks, and epcv never forces a push. "
                f"Bring them in: git switch {branch} && git merge {remote}/{branch}"
            )

    def submit(self, commit: str, summary: Summary, *, hooks: bool) -> PullRequest:
        work, last = self._work, next(iter(self._earlier), None)
        if last and last.commit == commit and all(request.state != "open" for request in self._earlier):
            work.tell(f"Nothing was pushed: the {self._forge.noun} was {last.state}, and nothing has changed since.")
            return last
        if ahead := int(work.git("rev-list", "--count", work.fork(), f"^{self._tips[self._base]}")):
            work.tell(
                f"The branch begins with commits that {self._remote.name}/{self._base} lacks: {ahead}. They go too."
            )
        self._remote.push(self._branch, hooks=hooks)
        title, body = summary.message.strip().partition("\n")[0], re.sub(r"\A# .*\n+", "", summary.description)
        return self._forge.publish(self._branch, self._base, title, body, draft=not summary.finished)
