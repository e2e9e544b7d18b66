"""What following a pull request needs of the place where it runs, and what a poll answers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from epcv.blocks.forges.base import Forge
from epcv.change.status import Status
from epcv.config.model import Config
from epcv.errors import Exit
from epcv.run.lookup.locate import Change
from epcv.run.options import Options
from epcv.run.result import RunResult


class WatchHost(ABC):
    """The place where a request is followed, a terminal or a worker, which decides how work is run and pushed."""

    change: Change
    has_stale_description = False
    """Work has been pushed, as a worker's is with each commit, and has not been published."""

    @abstractmethod
    def config(self) -> Config:
        """Return the settings as they are now."""

    def use_base(self, branch: str) -> None:  # noqa: B027
        """Adjust the settings to the request's base, which has just been fetched. A terminal's need no change."""

    @abstractmethod
    def status(self) -> Status:
        """Return where the change stands now."""

    @abstractmethod
    def forge(self) -> Forge:
        """Return the forge, with its credentials."""

    @abstractmethod
    def fetch(self, *branches: str) -> dict[str, str]:
        """Fetch these branches, and return the tips of those that the remote has."""

    @abstractmethod
    def run(self, options: Options) -> RunResult:
        """Run the change once."""

    @abstractmethod
    def verify(self) -> Status:
        """Verify the tip."""

    @abstractmethod
    def publish(self, *, squashed: bool) -> None:
        """Push the verified work, and bring the request's description up to date."""

    @abstractmethod
    def say(self, text: str) -> None:
        """Report progress."""


@dataclass(frozen=True)
class Standing:
    """Where a poll has left the request."""

    exit_code: Exit
    message: str
    final: bool = False
    """Another poll would change nothing."""


def ended(state: str, url: str) -> Standing | None:
    """Return where a request stands that has been merged or closed, or None if it is open."""
    if state == "merged":
        return Standing(Exit.DONE, f"Merged: {url}", final=True)
    if state == "closed":
        return Standing(Exit.FAILED, f"Closed without merging: {url}", final=True)
    return None


def waiting(what: str) -> Standing:
    return Standing(Exit.STOPPED, f"Waiting for {what.rstrip('.')}.")
