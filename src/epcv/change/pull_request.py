"""What a forge says of a pull request that epcv follows, in the same words for every forge."""

from dataclasses import dataclass
from typing import Literal

CiState = Literal["passed", "failed", "running", "cancelled", "needs approval"]


@dataclass(frozen=True)
class Progress:
    """Where a request stands."""

    state: Literal["open", "closed", "merged"]
    head: str
    """The commit at its branch's tip."""
    base: str
    """The branch that it is to be merged into."""
    draft: bool = False
    mergeable: bool | None = None
    """False for a conflict, and None while the forge has yet to find out."""
    must_be_updated: bool = False
    """The forge merges only a branch that has all of its base, and this one does not."""
    obstacle: str = ""
    """What else the forge waits for before it would merge, such as an approval or a required check, in a few words."""


@dataclass(frozen=True)
class CiResult:
    """The newest result of one CI job."""

    name: str
    """The same for the same job on another commit."""
    state: CiState
    description: str = ""
    url: str = ""
    job: str = ""
    """What the forge needs to find its log."""


@dataclass(frozen=True)
class Author:
    login: str
    """A bot's has no `[bot]` at its end. It is empty for an account that was deleted."""
    id: str = ""
    is_bot: bool = False


@dataclass(frozen=True)
class Comment:
    id: str
    """Unique within its request, and never changed. It has only letters, digits, hyphens and underscores."""
    author: Author
    text: str


@dataclass(frozen=True)
class Discussion:
    """A thread; or a review's own text or a comment under the request, each of which stands alone."""

    id: str
    comments: tuple[Comment, ...]
    """Oldest first, without drafts, hidden comments and the forge's own notes."""
    path: str = ""
    line: int | None = None
    excerpt: str = ""
    """The lines of the diff that it is about."""
    is_open: bool = False
    """It can be resolved, and has not been."""
    is_resolved: bool = False
