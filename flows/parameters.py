"""What a deployment's parameters ask for, and the change that they mean."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from epcv.change.ticket import parse_ticket
from epcv.config.model import Budget, Config
from epcv.errors import Refused
from epcv.run.lookup.locate import Change, change_named, exists, find_change
from epcv.run.lookup.request import Request, change_for, existing_change, read_request
from epcv.run.options import Options
from epcv.tasks.ticket import fetch_ticket
from epcv.text import one_line
from epcv.workspace.git.commands import Git

Limit = TypeVar("Limit", int, float)
_NOT_IN_A_BRANCH_NAME = re.compile(r"^-|[\x00-\x20~^:?*\[\\]|\.\.|@\{")


@dataclass(frozen=True)
class Parameters:
    """The parameters of the change, batch or watch flow, each of which describes its own."""

    repository: str
    text: str
    """The change flow's request, or the batch flow's plan."""
    options: Options
    key: str = ""
    until: str = ""
    dollars: float = 0
    tokens: int = 0
    pull_request: bool = False
    queued_only: bool = False
    base: str = ""
    merge: bool = False
    asked_by: str = ""

    @property
    def base_branch(self) -> str:
        """The branch that `base` names, or nothing for the repository's usual one."""
        base = self.base.strip()
        if base.startswith("epcv/"):
            raise Refused(f"base: {base} is a change's branch. Name the branch that it is to be merged into.")
        if base == "HEAD" or _NOT_IN_A_BRANCH_NAME.search(base):
            raise Refused(f"base: {one_line(base)} is no branch's name. Write it as main, or release/2.1.")
        return base

    @property
    def requester(self) -> str:
        """Who asks for the change."""
        return one_line(self.asked_by, 80) or "someone in the Prefect UI"

    @property
    def deadline(self) -> datetime | None:
        """The time that `until` gives. Without a zone it is the worker's local time."""
        until = self.until.strip()
        if not until:
            return None
        try:
            return datetime.fromisoformat(until).astimezone()
        except ValueError as error:
            raise Refused(f"until: {self.until} is no date and time. Write it as 2030-01-31T07:00+01:00.") from error

    def applied_to(self, config: Config) -> Config:
        """Return the configuration with this run's base branch and limits."""
        if self.base_branch:
            config = config.with_forge(base=self.base_branch)
        return self.within_budget(config)

    def within_budget(self, config: Config) -> Config:
        """Return the configuration with the lower of its own and this run's limits."""
        budget = Budget(
            dollars=_lower_limit(self.dollars, config.budget.dollars),
            tokens=_lower_limit(self.tokens, config.budget.tokens),
        )
        return config.model_copy(update={"budget": budget})

    def change_in(self, git: Git, config: Config) -> tuple[Change, Request | None]:
        """Return the change that the text means, and its request if it is a new one."""
        text = self.text.strip()
        _require_inside(git, text)
        if self.options.mode == "batch":
            return find_change(text, git.root), None
        if change := existing_change(text, git.root, by_prefix=not self.key):
            return change, None

        reference = parse_ticket(text, git.root, config)
        if not reference:
            request = Request(read_request(text, git.root), self.key)
            return change_for(request, git), request
        if change := change_named(self.key or reference.key, git):
            return change, None
        ticket = fetch_ticket(reference, git.root, config)
        request = Request(read_request(ticket.markdown, git.root), self.key or ticket.key, ticket.title, ticket.url)
        return change_for(request, git), request


def _lower_limit(first: Limit | None, second: Limit | None) -> Limit | None:
    """Return the lower of two limits, where 0 and None stand for no limit."""
    return min((limit for limit in (first, second) if limit), default=None)


def _require_inside(git: Git, text: str) -> None:
    """Refuse a text that names one of the worker's own files."""
    path = git.root / text
    if text and exists(path) and not path.resolve().is_relative_to(git.root):
        raise Refused(f"{text} is outside the repository. Give the request itself, or a file that is committed.")
