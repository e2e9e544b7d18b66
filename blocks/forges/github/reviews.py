"""Reviews on GitHub. Threads and comments come from GraphQL, which says what is resolved and what is hidden."""

from typing import Generic, TypeVar

from pydantic import AliasChoices, AliasPath, Field

from epcv.blocks.service import Api, Shape
from epcv.change.pull_request import Author, Comment, Discussion

T = TypeVar("T")

_PAGE = "pageInfo { hasNextPage endCursor }"
_COMMENT = "fullDatabaseId body isMinimized author { login __typename }"
_THREAD_COMMENTS = "nodes { " + _COMMENT + " state diffHunk } " + _PAGE
_OF_REQUEST = """
query ($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { page: %s } }
}"""
THREADS = _OF_REQUEST % (
    "reviewThreads(first: 50, after: $after) { nodes { id isResolved path line originalLine "
    "comments(first: 50) { " + _THREAD_COMMENTS + " } } " + _PAGE + " }"
)
CONVERSATION = _OF_REQUEST % ("comments(first: 100, after: $after) { nodes { " + _COMMENT + " } " + _PAGE + " }")
REST_OF_THREAD = (
    "query ($id: ID!, $after: String) { node(id: $id) { ... on PullRequestReviewThread { "
    "comments(first: 100, after: $after) { " + _THREAD_COMMENTS + " } } } }"
)
REPLY = """
mutation ($id: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $id, body: $body}) { clientMutationId }
}"""
RESOLVE = "mutation ($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"


class _Actor(Shape):
    login: str
    type: str = Field(default="User", validation_alias=AliasChoices("type", "__typename"))


def _author(actor: _Actor | None) -> Author:
    # REST names a deleted account "ghost".
    if not actor or actor.login == "ghost":
        return Author("")
    return Author(actor.login.removesuffix("[bot]"), is_bot=actor.type == "Bot")


class _Comment(Shape):
    fullDatabaseId: str | int
    body: str
    author: _Actor | None = None
    isMinimized: bool = False
    state: str = ""
    diffHunk: str = ""

    @property
    def is_shown(self) -> bool:
        return not self.isMinimized and self.state != "PENDING"

    def comment(self, kind: str) -> Comment:
        return Comment(f"{kind}-{self.fullDatabaseId}", _author(self.author), self.body)


class _PageInfo(Shape):
    hasNextPage: bool
    endCursor: str | None = None


class _Page(Shape, Generic[T]):
    nodes: list[T]
    pageInfo: _PageInfo


class _Thread(Shape):
    id: str
    isResolved: bool
    path: str
    line: int | None = None
    originalLine: int | None = None
    comments: _Page[_Comment]


class _OfRequest(Shape, Generic[T]):
    page: _Page[T] = Field(validation_alias=AliasPath("repository", "pullRequest", "page"))


class _OfThread(Shape):
    page: _Page[_Comment] = Field(validation_alias=AliasPath("node", "comments"))


class _Review(Shape):
    id: int
    user: _Actor | None = None
    state: str
    body: str | None = None


def discussions(rest: Api, graphql: Api, repository: str, number: int) -> list[Discussion]:
    threads = [
        _discussion(graphql, thread) for thread in _all(graphql, THREADS, _OfRequest[_Thread], repository, number)
    ]
    alone = []
    for review in _reviews(rest, repository, number):
        if review.body and review.state != "PENDING":
            alone.append(Comment(f"review-{review.id}", _author(review.user), review.body))
    conversation = _all(graphql, CONVERSATION, _OfRequest[_Comment], repository, number)
    alone += [said.comment("comment") for said in conversation if said.is_shown]
    return [thread for thread in threads if thread.comments] + [Discussion(one.id, (one,)) for one in alone]


def asking_for_changes(rest: Api, repository: str, number: int) -> list[str]:
    newest = {}
    for review in _reviews(rest, repository, number):
        if review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED"):
            newest[_author(review.user)] = review.state
    return [author.login for author, state in newest.items() if state == "CHANGES_REQUESTED"]


def _reviews(rest: Api, repository: str, number: int) -> list[_Review]:
    return rest.pages(f"/repos/{repository}/pulls/{number}/reviews", list[_Review])


def _all(graphql: Api, query: str, shape: type[_OfRequest[T]], repository: str, number: int) -> list[T]:
    """Return the nodes of every page of one of a request's lists."""
    owner, _, name = repository.partition("/")
    nodes: list[T] = []
    after = None
    for _page_number in graphql.page_numbers():
        page = graphql.graphql(query, shape, owner=owner, name=name, number=number, after=after).page
        nodes += page.nodes
        if not page.pageInfo.hasNextPage:
            break
        after = page.pageInfo.endCursor
    return nodes


def _discussion(graphql: Api, thread: _Thread) -> Discussion:
    """Return a thread with all its comments, which are paged apart from the threads."""
    page = thread.comments
    comments = list(page.nodes)
    for _ in graphql.page_numbers():
        if not page.pageInfo.hasNextPage:
            break
        page = graphql.graphql(REST_OF_THREAD, _OfThread, id=thread.id, after=page.pageInfo.endCursor).page
        comments += page.nodes
    return Discussion(
        id=thread.id,
        comments=tuple(comment.comment("line") for comment in comments if comment.is_shown),
        path=thread.path,
        # An outdated thread has only its original line.
        line=thread.line or thread.originalLine,
        excerpt=comments[0].diffHunk if comments else "",
        is_open=not thread.isResolved,
        is_resolved=thread.isResolved,
    )
