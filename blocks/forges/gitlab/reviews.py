"""Reviews on GitLab, where threads and single comments are all discussions."""

import re

from epcv.blocks.service import Api, Shape
from epcv.change.pull_request import Author, Comment, Discussion

# A note does not say whether its author is a bot, but GitLab names the accounts that it makes for tokens.
_BOT = re.compile(r"(?:project|group)_\d+_bot|service_account_")


class _User(Shape):
    id: int
    username: str


class _Position(Shape):
    new_path: str | None = None
    old_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(Shape):
    id: int
    body: str
    author: _User | None = None
    system: bool = False
    confidential: bool | None = None
    internal: bool | None = None
    resolvable: bool = False
    resolved: bool | None = None
    position: _Position | None = None

    def comment(self) -> Comment:
        author = Author("")
        if self.author:
            author = Author(self.author.username, str(self.author.id), is_bot=bool(_BOT.match(self.author.username)))
        return Comment(f"note-{self.id}", author, self.body)


class _Discussion(Shape):
    id: str
    notes: list[_Note]


class _Reviewer(Shape):
    user: _User
    state: str


def discussions(api: Api, request: str) -> list[Discussion]:
    found = []
    for discussion in api.pages(f"{request}/discussions", list[_Discussion]):
        notes = [note for note in discussion.notes if not (note.system or note.confidential or note.internal)]
        if not notes:
            continue
        place = notes[0].position or _Position()
        found.append(
            Discussion(
                id=discussion.id,
                comments=tuple(note.comment() for note in notes),
                path=place.new_path or place.old_path or "",
                line=place.new_line or place.old_line,
                is_open=any(note.resolvable and not note.resolved for note in notes),
                is_resolved=all(note.resolved for note in notes),
            )
        )
    return found


def asking_for_changes(api: Api, request: str) -> list[str]:
    reviewers = api.pages(f"{request}/reviewers", list[_Reviewer])
    return [reviewer.user.username for reviewer in reviewers if reviewer.state == "requested_changes"]
