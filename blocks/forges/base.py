"""What every forge does: one pull request for a branch, opened once and then kept up to date."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

from prefect.blocks.core import Block

from epcv.blocks.outgoing import inert, publishable, shortened
from epcv.change.pull_request import Author, CiResult, Discussion, Progress
from epcv.errors import Refused
from epcv.text import one_line
from epcv.workspace.masking import mask

BEGIN, END = "<!-- epcv rewrites what follows -->", "<!-- end of what epcv rewrites -->"
TITLE_LIMIT = 240
_DRAFT = re.compile(r"(?i)\A(?:(?:\[draft\]|\(draft\)|draft:)\s*)+")


@dataclass(frozen=True)
class PullRequest:
    """A pull request or a merge request, as its forge reports it."""

    number: int
    url: str
    state: Literal["open", "closed", "merged"]
    title: str
    body: str
    draft: bool
    commit: str
    """Its branch's tip."""


class Forge(Block, ABC):
    """A host of pull requests. A subclass implements the abstract methods, and for `epcv watch` those after them."""

    noun: ClassVar[str]
    body_limit: ClassVar[int]

    @abstractmethod
    def requests(self, branch: str) -> list[PullRequest]:
        """Return the requests from this branch of this repository, in any state, newest first."""

    @abstractmethod
    def create(self, branch: str, base: str, title: str, body: str, draft: bool) -> PullRequest:
        """Open a request to merge `branch` into `base`."""

    @abstractmethod
    def update(self, request: PullRequest, body: str, draft: bool) -> PullRequest:
        """Replace a request's body and draft state. The title and the base stay as people have set them.

        Where the draft state may not be changed, the result has the state that the request is left in.
        """

    # Following a request. A forge that lacks these can still open and update one.

    def progress(self, number: int) -> Progress:
        """Return where a request stands now."""
        raise self._cannot_follow()

    def ci(self, commit: str, number: int | None = None) -> list[CiResult]:
        """Return the newest result of each CI job for a commit. Give the request's `number` for its head."""
        raise self._cannot_follow()

    def ci_log(self, result: CiResult) -> str:
        """Return the part of a failed job's log that shows the cause, or nothing if there is no log to be had."""
        raise self._cannot_follow()

    def discussions(self, number: int) -> list[Discussion]:
        """Return all that has been said on a request, epcv's own replies included."""
        raise self._cannot_follow()

    def may_write(self, author: Author) -> bool:
        """Return whether this person may push to the repository."""
        raise self._cannot_follow()

    def asking_for_changes(self, number: int) -> list[str]:
        """Return who has asked for changes in a review, and has neither approved since nor been dismissed."""
        raise self._cannot_follow()

    def post_reply(self, number: int, discussion: Discussion, markdown: str) -> None:
        """Post a reply as it is given: in the thread where the forge allows that, and else under the request."""
        raise self._cannot_follow()

    def resolve(self, number: int, discussion: Discussion) -> None:
        """Mark a thread as resolved, if the forge and the token allow it."""
        raise self._cannot_follow()

    def merge(self, number: int, commit: str) -> None:
        """Merge a request, provided that its head is still `commit`. Raise Rejected if the forge declines."""
        raise self._cannot_follow()

    def _cannot_follow(self) -> Refused:
        return Refused(f"{type(self).__name__} cannot follow a {self.noun}.")

    # Opening and updating

    def open_request(self, branch: str) -> PullRequest | None:
        """Return the branch's newest request that is still open, if there is one."""
        return next((request for request in self.requests(branch) if request.state == "open"), None)

    def publish(self, branch: str, base: str, title: str, description: str, draft: bool) -> PullRequest:
        """Update the branch's open request, or open one if it has none."""
        if request := self.open_request(branch):
            return self.update(request, self._body(description, request.body), draft)
        return self.create(branch, base, one_line(mask(title), TITLE_LIMIT), self._body(description, ""), draft)

    def _body(self, description: str, old: str) -> str:
        """Return the `old` body with epcv's part replaced. What people wrote around that part is kept."""
        before, _, rest = old.partition(BEGIN)
        before = f"{before.rstrip()}\n\n".lstrip()
        after = rest.partition(END)[2].rstrip()
        text = inert(publishable(description)).replace(BEGIN, "").replace(END, "")
        room = self.body_limit - len(f"{before}{BEGIN}{END}{after}") - 4
        return f"{before}{BEGIN}\n\n{shortened(text, room)}\n\n{END}{after}"


def has_draft_title(title: str) -> bool:
    return bool(_DRAFT.match(title))


def draft_title(title: str, draft: bool) -> str:
    """Add or remove the prefix that marks a title as a draft's."""
    if draft == has_draft_title(title):
        return title
    return f"Draft: {title}" if draft else _DRAFT.sub("", title)
