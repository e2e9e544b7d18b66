"""What differs between a run in a terminal and a run on a worker."""

import contextlib
import math
from typing import TYPE_CHECKING

from epcv.change.state import Gate
from epcv.errors import Stopped
from epcv.run.display import GateView
from epcv.run.result import RunResult

if TYPE_CHECKING:
    from epcv.run.context import Run


class Host:
    """The place where a run happens.

    This base class serves a run that starts no flow. `flows/` has the two that do: `LocalHost` and `WorkerHost`.
    """

    longest_wait: float = math.inf
    """The seconds for which a rate limit may keep this process waiting, whatever `max_wait` says."""

    def start(self) -> None:
        """Act on the start of the flow run."""

    def log(self, text: str) -> None:
        """Keep a message that the display has shown."""

    def agent_slot(self, run: "Run") -> contextlib.AbstractContextManager[object]:
        """Return what must be held during a model call."""
        return contextlib.nullcontext()

    def after_commit(self) -> None:
        """Act on a new commit on the change's branch."""

    def wait_at_gate(self, run: "Run", gate: Gate, view: GateView) -> None:
        """Return when somebody has answered the gate, or has resumed the run without an answer."""
        raise Stopped(f"Waiting at the {gate.kind} gate. {view.question}")

    def finish(self, run: "Run", result: RunResult) -> None:
        """Act on the end of the flow run."""
