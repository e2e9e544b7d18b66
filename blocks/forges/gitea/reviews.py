"""Reviews on Gitea. It has no threads: the comments on one line of one commit are taken as one."""

from collections import defaultdict

from epcv.blocks.forges.gitea.paging import PAGE_SIZE, all_pages
from epcv.blocks.service import Api, Shape
from epcv.change.pull_request import Author, Comment, Discussion

_DELETED_USER = -1
_ACTIONS_USER = -2


class _User(Shape):
    id: int
    login: str


class _Said(Shape):
    id: int
    user: _User | None = None
    body: str = ""

    @property
    def author(self) -> Author:
        if not self.user or self.user.id == _DELETED_USER:
            return Author("")
        return Author(self.user.login, str(self.user.id), is_bot=self.user.id == _ACTIONS_USER)

    def comment(self, kind: str) -> Comment:
        return Comment(f"{kind}-{self.id}", self.author, self.body)


class Review(_Said):
    state: str
    official: bool = False
    """It counts towards the approvals that the base requires."""
    dismissed: bool = False
    comments_count: int = 0


class _LineComment(_Said):
    path: str
    commit_id: str = ""
    position: int = 0
    original_position: int = 0
    """The line in the old file, for a comment on a line that was removed."""
    diff_hunk: str = ""
    resolver: _User | None = None


def discussions(api: Api, repo: str, number: int) -> list[Discussion]:
    reviews = _submitted(api, repo, number)
    alone = [review.comment("review") for review in reviews]
    # This list is not paged.
    alone += [said.comment("comment") for said in api.get(f"{repo}/issues/{number}/comments", list[_Said])]
    threads = _threads(api, f"{repo}/pulls/{number}", reviews)
    return threads + [Discussion(comment.id, (comment,)) for comment in alone if comment.text.strip()]


def verdicts(api: Api, repo: str, number: int) -> list[Review]:
    """Return each person's newest approval or request for changes, unless it was dismissed."""
    newest = {}
    for review in _submitted(api, repo, number):
        if review.state in ("APPROVED", "REQUEST_CHANGES"):
            newest[review.author] = review
    return [review for review in newest.values() if not review.dismissed]


def _submitted(api: Api, repo: str, number: int) -> list[Review]:
    path = f"{repo}/pulls/{number}/reviews"
    reviews = all_pages(api, lambda page: api.get(path, list[Review], page=page, limit=PAGE_SIZE))
    return [review for review in reviews if review.state != "PENDING"]


def _threads(api: Api, pull: str, reviews: list[Review]) -> list[Discussion]:
    comments = []
    for review in reviews:
        if review.comments_count:
            comments += api.get(f"{pull}/reviews/{review.id}/comments", list[_LineComment])
    by_line = defaultdict(list)
    for comment in sorted(comments, key=lambda comment: comment.id):
        by_line[comment.path, comment.commit_id, comment.position, comment.original_position].append(comment)
    return [_thread(group) for group in by_line.values()]


def _thread(comments: list[_LineComment]) -> Discussion:
    first = comments[0]
    return Discussion(
        id=str(first.id),
        comments=tuple(comment.comment("comment") for comment in comments),
        path=first.path,
        line=first.position or first.original_position or None,
        excerpt=first.diff_hunk,
        is_open=not any(comment.resolver for comment in comments),
        is_resolved=any(comment.resolver for comment in comments),
    )
