"""The pull request that a change has, with what one poll reads of it."""

from dataclasses import dataclass, field
from functools import cached_property

from epcv.blocks.forges.base import Forge, PullRequest
from epcv.blocks.outgoing import inert, publishable, shortened
from epcv.change.pull_request import Author, Discussion
from epcv.change.status import Status
from epcv.errors import Refused
from epcv.run.finish.squash import squash_branch
from epcv.run.follow_up.comments import answered_in, is_fixed, marker, replies_due

_LONGEST_REPLY = 20_000


@dataclass(frozen=True)
class Followed:
    """A change's pull request."""

    request: PullRequest
    branch: str
    squashed: bool


def find_request(forge: Forge, change: str) -> Followed:
    """Return the change's open request, or else the one that ended last."""
    squashed = squash_branch(change)
    found = []
    for branch in (f"epcv/{change}", squashed):
        found += [Followed(request, branch, branch == squashed) for request in forge.requests(branch)]
    if not found:
        raise Refused(f"{change} has no {forge.noun} to follow. Open one with: epcv finish {change} --pr")
    return max(found, key=lambda item: (item.request.state == "open", item.request.number))


@dataclass
class Conversation:
    """What has been said on a request, as one poll reads it."""

    forge: Forge
    number: int
    bots: list[str]
    _writers: dict[Author, bool] = field(default_factory=dict)

    @cached_property
    def discussions(self) -> list[Discussion]:
        return self.forge.discussions(self.number)

    def is_trusted(self, author: Author) -> bool:
        """Return whether this author's words may reach a model: a bot that is named, or a person who may push."""
        login = author.login.casefold()
        named = [name.casefold() for name in self.bots]
        if author.is_bot:
            return login in named or f"{login}[bot]" in named
        # Gitea's bots are ordinary accounts. A name that ends in [bot] never matches one.
        if login in named:
            return True
        if author not in self._writers:
            self._writers[author] = bool(login) and self.forge.may_write(author)
        return self._writers[author]

    def post_replies(self, status: Status, *, is_pushed: bool) -> list[str]:
        """Post each reply that is due, and resolve the threads that are fixed. Return the ids of the comments."""
        answered = []
        for discussion, comment_id, text in replies_due(self.discussions, status, self.is_trusted, is_pushed=is_pushed):
            # This comes first, since it can be repeated after a kill and a reply cannot.
            if discussion.is_open and is_fixed(discussion, status.state):
                self.forge.resolve(self.number, discussion)
            body = shortened(inert(publishable(text)), _LONGEST_REPLY)
            self.forge.post_reply(self.number, discussion, f"{body}\n\n{marker(comment_id)}")
            answered.append(comment_id)
        if answered:
            del self.discussions
        return answered

    def open_threads(self, status: Status) -> int:
        """Count the threads that wait for a person.

        Where a forge takes no reply in a thread it cannot resolve one either, so there a fixed thread is as good as
        resolved. Elsewhere, a fixed thread that is open has been opened again.
        """
        count = 0
        for discussion in self.discussions:
            has_reply = any(map(answered_in, discussion.comments))
            if discussion.is_open and (has_reply or not is_fixed(discussion, status.state)):
                count += 1
        return count
