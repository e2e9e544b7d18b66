"""What a deployment's parameters ask for, and the change that they mean."""

from dataclasses import dataclass
from datetime import datetime

from epcv.change.ticket import parse_ticket
from epcv.config.model import Budget, Config
from epcv.errors import Refused
from epcv.run.lookup.locate import Change, change_named, exists, find_change
from epcv.run.lookup.request import Request, change_for, existing_change, read_request
from epcv.run.options import Options
from epcv.tasks.ticket import fetch_ticket
from epcv.workspace.git.commands import Git


@dataclass(frozen=True)
class Parameters:
    repository: str
    text: str
    options: Options
    key: str = ""
    until: str = ""
    dollars: float = 0
    tokens: int = 0
    pull_request: bool = False
    queued_only: bool = False

    @property
    def deadline(self) -> datetime | None:
        try:
            return datetime.fromisoformat(self.until.strip()).astimezone() if self.until.strip() else None
        except ValueError as error:
            raise Refused(f"until: {self.until} is no date and time. Write it as 2030-01-31T07:00+01:00.") from error

    def within_budget(self, config: Config) -> Config:
        """The lower of the two limits holds."""
        dollars = min(filter(None, (self.dollars, config.budget.dollars)), default=None)
        tokens = min(filter(None, (self.tokens, config.budget.tokens)), default=None)
        return config.model_copy(update={"budget": Budget(dollars=dollars, tokens=tokens)})

    def change_in(self, git: Git, config: Config) -> tuple[Change, Request | None]:
        text = self.text.strip()
        if text and exists(git.root / text) and not (git.root / text).resolve().is_relative_to(git.root):
            raise Refused(f"{text} is outside the repository. Give the request itself, or a file that is committed.")
        if self.options.mode == "batch":
            return find_change(text, git.root), None
        if change := existing_change(text, git.root):
            return change, None
        if not (ref := parse_ticket(text, git.root, config)):
            request = Request(read_request(text, git.root), self.key)
        elif change := change_named(self.key or ref.key, git):
            return change, None
        else:
            ticket = fetch_ticket(ref, git.root, config)
            request = Request(read_request(ticket.markdown, git.root), self.key or ticket.key, ticket.title, ticket.url)
        return change_for(request, git), request
