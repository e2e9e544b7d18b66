"""The `[tracker]` and `[forge]` tables. Credentials are never among them: they come from the environment."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from epcv.config.base import Settings

TrackerKind = Literal["jira", "github", "linear"]
ForgeKind = Literal["github", "gitlab", "gitea", "forgejo"]


def web_address(text: str) -> str:
    """Return a service's base address with its scheme and no final slash, or raise ValueError."""
    text = text.strip()
    parts = urlsplit(text if "://" in text else f"https://{text}")
    if "@" in parts.netloc:
        raise ValueError("an address must hold no user name or token; credentials come from the environment")
    is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    if not is_http or re.search(r"[\s?#]", text):
        raise ValueError("expected an address such as https://host.example")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def repository_path(text: str) -> str:
    """Return a repository's path as `owner/name`, without `.git`, or raise ValueError."""
    path = text.strip().strip("/").removesuffix(".git")
    if not re.fullmatch(r"[\w.+-]+(/[\w.+-]+)+", path) or {".", ".."} & set(path.split("/")):
        raise ValueError('expected a path such as "owner/name"')
    return path


WebAddress = Annotated[str, AfterValidator(web_address)]
RepositoryPath = Annotated[str, AfterValidator(repository_path)]


class TrackerSettings(Settings):
    """The `[tracker]` table: where tickets are."""

    kind: TrackerKind | None = None
    """Where a bare key such as PAY-123 is looked up. Unset, it is inferred from the environment."""
    url: WebAddress | None = None
    """The Jira site or GitHub Enterprise host, as a browser opens it."""
    api_url: WebAddress | None = None
    """Only where the API is not in its usual place, as behind a gateway."""
    cloud: bool | None = None
    """Jira Cloud or Data Center. Unset, a site under atlassian.net or jira.com is Cloud."""
    repository: RepositoryPath | None = None
    """The GitHub repository that `#42` refers to. Unset, the remote's."""
    post: bool = False
    """Post the specification and the final report to the ticket, once each."""

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if (self.url or self.api_url) and not self.kind:
            raise ValueError('an address needs kind = "jira", "github" or "linear" beside it')
        if self.cloud is not None and self.kind != "jira":
            raise ValueError('cloud needs kind = "jira" beside it')
        return self


class ForgeSettings(Settings):
    """The `[forge]` table: where pull requests are opened."""

    kind: ForgeKind | None = None
    """Unset, it is inferred from the remote's host."""
    url: WebAddress | None = None
    """The GitHub Enterprise, self-managed GitLab, Gitea or Forgejo host, as a browser opens it."""
    api_url: WebAddress | None = None
    """Only where the API is not in its usual place, as behind a gateway."""
    remote: str = Field(default="origin", pattern=r"^[^\s-]\S*$")
    """The git remote that `epcv finish --pr` pushes to."""
    repository: RepositoryPath | None = None
    """The remote's path on the forge, where its URL does not show it."""
    base: str | None = Field(default=None, pattern=r"^[^\s-]\S*$")
    """The branch to merge into. Unset, the one that the change began on."""
    bots: list[str] = Field(default=[])
    """The bots whose review comments `epcv watch` acts on."""
    watch_cycles: PositiveInt = 3
    """How many times `epcv watch` changes the branch before it leaves the rest to a person."""

    @property
    def site_kind(self) -> Literal["github", "gitlab", "gitea"] | None:
        """The API that the forge has. Forgejo has Gitea's."""
        if self.kind == "forgejo":
            return "gitea"
        return self.kind

    @model_validator(mode="after")
    def _has_a_kind(self) -> Self:
        if (self.url or self.api_url) and not self.kind:
            raise ValueError('an address needs kind = "github", "gitlab", "gitea" or "forgejo" beside it')
        return self
