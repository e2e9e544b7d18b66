"""`attend` of release 4b5d28f, which found the run itself and returned a Prefect state."""

from collections.abc import Callable

from prefect import State

from epcv.flows.lifecycle import as_state, lifecycle
from epcv.run.context import CURRENT_RUN, Run


def attend(work: Callable[[Run], None]) -> State[None]:
    return as_state(lifecycle(CURRENT_RUN.get(), work))
