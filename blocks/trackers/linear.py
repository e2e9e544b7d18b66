"""Linear, through its GraphQL API. Its text is Markdown already."""

from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from epcv.blocks.outgoing import inert, shortened
from epcv.blocks.service import Api, Rejected, Shape, reveal
from epcv.blocks.trackers.adf import quoted
from epcv.blocks.trackers.base import Comment, Issue, Tracker
from epcv.change.ticket import TicketRef

API_URL = "https://api.linear.app/graphql"
# Linear publishes no limit; this one is GitHub's.
_COMMENT_LIMIT = 65_000

READ = """
query ($id: String!, $after: String) {
  issue(id: $id) {
    id title url description
    state { name }
    labels { nodes { name } }
    parent { identifier title }
    comments(first: 100, after: $after) {
      nodes { body quotedText createdAt user { name } externalUser { name } botActor { name } }
      pageInfo { hasNextPage endCursor }
    }
  }
}"""
COMMENT = """
mutation ($input: CommentCreateInput!) {
  commentCreate(input: $input) { success }
}"""


class _Named(Shape):
    name: str | None = None


class _Labels(Shape):
    nodes: list[_Named]


class _Parent(Shape):
    identifier: str
    title: str


class _Comment(Shape):
    body: str
    quotedText: str | None = None
    """The text that an inline comment is about."""
    createdAt: str
    user: _Named | None = None
    externalUser: _Named | None = None
    botActor: _Named | None = None

    @property
    def author(self) -> str:
        return (self.user or self.externalUser or self.botActor or _Named()).name or ""

    @property
    def markdown(self) -> str:
        if not self.quotedText:
            return self.body
        return f"{quoted(self.quotedText)}\n\n{self.body}"


class _PageInfo(Shape):
    hasNextPage: bool
    endCursor: str | None = None


class _Comments(Shape):
    nodes: list[_Comment]
    pageInfo: _PageInfo


class _Issue(Shape):
    id: str
    title: str
    url: str
    description: str | None = None
    state: _Named
    labels: _Labels
    parent: _Parent | None = None
    comments: _Comments


class _Found(Shape):
    issue: _Issue


class _Outcome(Shape):
    success: bool


class _Created(Shape):
    commentCreate: _Outcome


class Linear(Tracker):
    """Reads and comments on the issues of a Linear workspace."""

    _block_type_name = "EPCV Linear"

    token: SecretStr = Field(description="A personal API key, or an OAuth access token.")
    api_url: str = Field(default=API_URL, description="The GraphQL endpoint.")

    def read(self, ticket_id: str) -> Issue:
        api = self._api()
        after = None
        comments: list[Comment] = []
        for _ in api.page_numbers():
            issue = api.graphql(READ, _Found, id=ticket_id, after=after).issue
            comments += [Comment(node.author, node.createdAt, node.markdown) for node in issue.comments.nodes]
            if not issue.comments.pageInfo.hasNextPage:
                break
            after = issue.comments.pageInfo.endCursor
        facts = {
            "State": issue.state.name or "",
            "Labels": ", ".join(label.name or "" for label in issue.labels.nodes),
            "Part of": f"{issue.parent.identifier} {issue.parent.title}" if issue.parent else "",
        }
        comments.sort(key=lambda comment: comment.time)
        return Issue(issue.title, issue.url, issue.description or "", facts, comments, handle=issue.id)

    def find(self, ref: TicketRef) -> Issue:
        """Fetch an issue, and check that it is in the workspace that `ref` names.

        The token decides the workspace, and another workspace may have a ticket with the same key.
        """
        issue = self.read(ref.id)
        wanted = _workspace_path(ref.url or issue.url)
        found = _workspace_path(issue.url)
        if wanted != found:
            raise Rejected(f"It is in the workspace {wanted[1:]}, but LINEAR_API_KEY belongs to {found[1:]}.")
        return issue

    def comment(self, issue: Issue, markdown: str, footer: str) -> None:
        body = shortened(inert(markdown), _COMMENT_LIMIT)
        new = {"issueId": issue.handle, "body": f"{body}\n\n---\n\n{footer}"}
        reply = self._api().graphql(COMMENT, _Created, repeatable=False, input=new)
        if not reply.commentCreate.success:
            raise Rejected(f"Linear did not add the comment to {issue.url}, and gave no reason.")

    def _api(self) -> Api:
        token = reveal(self.token, "LINEAR_API_KEY")
        # A personal key is sent bare.
        authorization = f"Bearer {token}" if token.startswith("lin_oauth_") else token
        advice = "Check the ticket's key, and that LINEAR_API_KEY belongs to its workspace."
        return Api("Linear", self.api_url, {"Authorization": authorization}, advice)


def _workspace_path(issue_url: str) -> str:
    return urlsplit(issue_url).path.lower().partition("/issue/")[0]
