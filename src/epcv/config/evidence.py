"""The settings that decide what counts as evidence. They are top-level keys of epcv.toml."""

import hashlib
import posixpath
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PositiveFloat, field_validator, model_validator

from epcv.config.base import Settings


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def _inside_repository(path: str) -> str:
    path = posixpath.normpath(path)
    if posixpath.isabs(path) or path.split("/")[0] == "..":
        raise ValueError("must be a folder inside the repository, named from its root")
    return path


Command = Annotated[str, AfterValidator(_not_blank)]
Folder = Annotated[str, AfterValidator(_inside_repository)]


class Check(Settings):
    """An entry of `checks`: a command alone, or a table with these keys."""

    run: Command
    """A shell command that must exit 0."""
    paths: list[str] = []
    """Run it only for work that touches these, in .gitignore syntax."""
    cwd: Folder = "."
    when: Literal["task", "phase"] = "task"
    timeout: PositiveFloat | None = None
    exclusive: bool = False
    """Never run it beside another job's checks."""
    junit: str = ""
    """The JUnit XML that it writes: a path or a glob, from `cwd`."""
    counts: bool = True
    """Compare its test counts. Turn it off for a runner that caches results or picks tests by what changed."""

    @property
    def key(self) -> str:
        """Identifies the check without showing its command, which may hold a password."""
        return hashlib.sha256(f"{self.run}\0{self.cwd}".encode(errors="replace")).hexdigest()[:12]

    @model_validator(mode="before")
    @classmethod
    def _from_command(cls, value: Any) -> Any:
        return {"run": value} if isinstance(value, str) else value


class Serve(Settings):
    """The `[serve]` table: a server that proofs need."""

    command: Command
    """A shell command that stays in the foreground while proofs run."""
    url: str
    """It is ready once this answers with a status below 500."""
    cwd: Folder = "."
    timeout: PositiveFloat = 60
    """Seconds that it may take to be ready."""

    @field_validator("url")
    @classmethod
    def _is_http(cls, url: str) -> str:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
            raise ValueError("must be an address such as http://127.0.0.1:8000/")
        return url


ConcernKind = Literal[
    "special_cases", "hollow_tests", "stubs", "suppressions", "loosened_settings", "untested_functions", "changed_tests"
]
"""The keys of `[allow]` that excuse a concern."""


class Allow(Settings):
    """Known exceptions, as paths in .gitignore syntax. They live here because no task can change this file."""

    secrets: list[str] = []
    """A finding's fingerprint may stand in place of a path."""
    conflict_markers: list[str] = []
    large_files: list[str] = []
    links: list[str] = []
    """Links that may point outside the repository."""
    special_cases: list[str] = []
    """Source that may branch on the very values that its tests use."""
    hollow_tests: list[str] = []
    """Tests that need not be able to fail, or that may mock what they test."""
    stubs: list[str] = []
    suppressions: list[str] = []
    loosened_settings: list[str] = []
    untested_functions: list[str] = []
    """Source whose functions may be emptied without a test noticing."""
    changed_tests: list[str] = []
    """Old tests that a coder may declare as changed, although the task does not list them."""

    def paths_for(self, kind: ConcernKind) -> list[str]:
        """Return the patterns of the files in which this kind of concern is excused."""
        return list(getattr(self, kind))


class EvidenceSettings(Settings):
    """The top-level keys that say how work is checked."""

    checks: list[Check] = []
    check_timeout: PositiveFloat = 1800
    """Seconds for a check, proof, hook, set-up command or terminal step."""
    allow_no_checks: bool = False
    """Go on although nothing will be tested."""
    protect: list[str] = []
    """Do-not-touch, in .gitignore syntax."""
    flaky: list[Command] = []
    """Tests that are known to fail now and then: a name as the runner prints it, its last part, or a glob."""
    max_file_mb: PositiveFloat = 5
    """A task may not add a larger file, or grow one past this."""
    concerns_as_warnings: bool = False
    """Only warn of work that may prove nothing. An unforeseen change to an old test stays a concern."""
    mutation: bool = True
    """Empty the changed functions, and try small mutants of the changed lines, to see whether the tests notice."""
    mutation_seconds: PositiveFloat | None = None
    """The time for that. By default it is the larger of 30 and one full run of the tests."""
    allow: Allow = Field(default_factory=Allow)
    serve: Serve | None = None
