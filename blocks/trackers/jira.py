"""Jira: REST API 3 with Atlassian Document Format on Cloud, API 2 with wiki markup on Data Center."""

import base64
import json
import re
from functools import partial
from typing import Any

import httpx
from pydantic import Field, SecretStr

from epcv.blocks.outgoing import shortened
from epcv.blocks.service import Api, Rejected, Shape, reveal
from epcv.blocks.trackers import adf, wiki
from epcv.blocks.trackers.base import Comment, Issue, Tracker
from epcv.workspace.masking import register_secret

COMMENT_LIMIT = 32_767
# Many sites keep part of the description in custom fields.
_DESCRIPTIVE_FIELD = re.compile(r"(?i)acceptance|definition of done|reproduce|(expected|actual) (result|behaviou?r)")
# On a service desk, a comment without this is mailed to the customer. Other projects ignore it.
_INTERNAL = {"key": "sd.public.comment", "value": {"internal": True}}

RichText = adf.Node | str | None


class _Named(Shape):
    name: str = ""
    displayName: str = ""


class _Summary(Shape):
    summary: str = ""


class _Relative(Shape):
    key: str
    fields: _Summary = _Summary()

    def __str__(self) -> str:
        return f"{self.key} {self.fields.summary}"


class _Attachment(Shape):
    filename: str


class _Fields(Shape, extra="allow"):
    summary: str
    description: RichText = None
    issuetype: _Named | None = None
    status: _Named | None = None
    labels: list[str] | None = None
    parent: _Relative | None = None
    subtasks: list[_Relative] | None = None
    attachment: list[_Attachment] | None = None


class _Issue(Shape):
    key: str
    fields: _Fields
    names: dict[str, str | None] | None = None


class _Property(Shape):
    key: str
    value: Any = None

    @property
    def marks_internal(self) -> bool:
        if self.key != _INTERNAL["key"] or not isinstance(self.value, dict):
            return False
        return self.value.get("internal") in (True, "true")


class _Comment(Shape):
    author: _Named | None = None
    created: str = ""
    body: RichText = None
    visibility: object = None
    jsdPublic: bool = True
    properties: list[_Property] | None = None

    @property
    def restricted(self) -> bool:
        internal = any(item.marks_internal for item in self.properties or [])
        return bool(self.visibility) or not self.jsdPublic or internal

    def comment(self) -> Comment:
        author = self.author.displayName if self.author else ""
        return Comment(author, self.created, _markdown(self.body), self.restricted)


class _Page(Shape):
    comments: list[_Comment]
    total: int


class _Created(Shape):
    id: str


class Jira(Tracker):
    """Reads and comments on the issues of a Jira Cloud or Data Center site."""

    _block_type_name = "EPCV Jira"

    url: str = Field(description="The site, as a browser opens it.")
    api_url: str | None = Field(default=None, description="For a scoped token: https://api.atlassian.com/ex/jira/ID.")
    cloud: bool = Field(default=True, description="Off for Data Center.")
    user: str | None = Field(default=None, description="The account's e-mail. Without it the token is a bearer token.")
    token: SecretStr = Field(description="An API token or a personal access token.")

    def read(self, ticket_id: str) -> Issue:
        api = self._api()
        issue = api.get(f"/issue/{ticket_id}", _Issue, fields="*all,-comment,-worklog", expand="names")
        comments_path = f"/issue/{issue.key}/comment"
        comments = _read_comments(api, comments_path)
        return Issue(
            title=issue.fields.summary,
            url=f"{self.url}/browse/{issue.key}",
            description=_description(issue),
            facts=_facts(issue.fields),
            comments=comments,
            handle=comments_path,
        )

    def comment(self, issue: Issue, markdown: str, footer: str) -> None:
        def body(text: str) -> dict[str, Any] | str:
            if self.cloud:
                return adf.from_markdown(text, footer).model_dump(exclude_defaults=True)
            return wiki.from_markdown(text, footer)

        fitting = shortened(markdown, COMMENT_LIMIT, lambda text: len(json.dumps(body(text), separators=(",", ":"))))
        self._api().send("POST", issue.handle, {"body": body(fitting), "properties": [_INTERNAL]}, _Created)

    def _api(self) -> Api:
        if self.cloud:
            version = 3
            variables = "JIRA_EMAIL and JIRA_API_TOKEN"
        else:
            version = 2
            variables = "JIRA_PERSONAL_TOKEN"
        url = f"{self.api_url or self.url}/rest/api/{version}"
        headers = {"Authorization": self._authorization()}
        check = partial(_require_login, variables)
        return Api("Jira", url, headers, f"Check the ticket's key, and {variables}.", check=check)

    def _authorization(self) -> str:
        token = reveal(self.token, "Jira's token")
        if not self.user:
            return f"Bearer {token}"
        encoded = base64.b64encode(f"{self.user}:{token}".encode()).decode()
        register_secret(encoded)
        return f"Basic {encoded}"


def _require_login(variables: str, response: httpx.Response) -> None:
    """Raise if the token was not accepted. Jira then answers as to a visitor, and says so only in a header."""
    reason = response.headers.get("x-seraph-loginreason", "")
    if "AUTHENTICATED_FAILED" in reason or "AUTHENTICATION_DENIED" in reason:
        raise Rejected(f"Jira did not accept the token, which may have expired. Check {variables}.")


def _read_comments(api: Api, path: str) -> list[Comment]:
    comments: list[Comment] = []
    for _ in api.page_numbers():
        page = api.get(path, _Page, startAt=len(comments), maxResults=100, orderBy="created", expand="properties")
        comments += [item.comment() for item in page.comments]
        if not page.comments or len(comments) >= page.total:
            break
    return comments


def _facts(fields: _Fields) -> dict[str, str]:
    return {
        "Type": (fields.issuetype or _Named()).name,
        "State": (fields.status or _Named()).name,
        "Labels": ", ".join(fields.labels or []),
        "Part of": str(fields.parent or ""),
        "Subtasks": "; ".join(map(str, fields.subtasks or [])),
        "Attachments, not fetched": ", ".join(item.filename for item in fields.attachment or []),
    }


def _markdown(text: RichText) -> str:
    if isinstance(text, adf.Node):
        return adf.to_markdown(text)
    return wiki.to_markdown(text or "")


def _description(issue: _Issue) -> str:
    """Return the description, followed by the custom fields that continue it, such as acceptance criteria."""
    parts = [_markdown(issue.fields.description)]
    names = issue.names or {}
    for field, value in (issue.fields.model_extra or {}).items():
        name = names.get(field) or ""
        if not _DESCRIPTIVE_FIELD.search(name):
            continue
        rich_text = value if isinstance(value, str) else adf.parse(value)
        if text := _markdown(rich_text):
            parts.append(f"## {name}\n\n{text}")
    return "\n\n".join(part for part in parts if part)
