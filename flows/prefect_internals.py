"""What the flows rely on in Prefect that Prefect does not document. Check it when Prefect is upgraded.

The server lies below the flows and must be importable without Prefect, so it has its own list,
`epcv.server.prefect_internals`. `tests/server/test_prefect_internals.py` has a test for each entry of both.
"""

import contextlib
import importlib
import logging
import sys
import uuid
from collections.abc import Callable, Iterator
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, cast

import httpx
from prefect.client.schemas.objects import FlowRun
from prefect.context import SettingsContext, TagsContext, get_settings_context
from prefect.exceptions import CancelledRun, FailedRun, Pause
from prefect.input import Keyset, RunInput

from epcv.errors import EpcvError

if TYPE_CHECKING:
    from prefect.client.orchestration import SyncPrefectClient
    from prefect.workers.process import ProcessWorker


class LeaveFlowRun(Pause):
    """Raised in a flow, this ends its work in this process and leaves the flow run in the state that it has."""


class ReplaceableForm(RunInput):
    """A form that need not be the first to be saved under its key."""

    @classmethod
    def save(cls, *args: Any, **keywords: Any) -> None:
        """Save the form. If this comes late, a command has put a form of its own in its place, and answered that."""
        try:
            super().save(*args, **keywords)
        except httpx.HTTPStatusError as error:
            if error.response.status_code != HTTPStatus.CONFLICT:
                raise


def replace_form(client: "SyncPrefectClient", flow_run: FlowRun, form: type[RunInput]) -> None:
    """Put another form in the place of a paused run's. The server checks each answer against the saved one."""
    if not flow_run.state or not flow_run.state.is_paused():
        return
    keyset = flow_run.state.state_details.run_input_keyset
    if not keyset:
        return
    for part in ("schema", "description"):
        with contextlib.suppress(httpx.HTTPStatusError):
            client.delete_flow_run_input(flow_run.id, keyset[part])
    form.save(cast("Keyset", keyset), flow_run.id)


def import_for_first_flow_run() -> None:
    """Import what Prefect would otherwise import when the first flow is called."""
    for name in ("fastapi.encoders", "prefect.utilities.visualization"):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)


def hide_tracebacks_of_endings() -> None:
    """Keep the engine from logging a traceback for a run that fails, is skipped or stops in an ordinary way.

    On a worker it raises a returned `Failed` or `Cancelled` as an exception, once that state is stored and logged.
    """
    for name in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
        logging.getLogger(name).addFilter(_without_ordinary_tracebacks)


def _without_ordinary_tracebacks(record: logging.LogRecord) -> bool:
    """Drop the record of a returned state. Of one of epcv's own errors, keep only the message."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, EpcvError):
        record.exc_info = None
    return not isinstance(error, FailedRun | CancelledRun)


@contextlib.contextmanager
def client_retries(retries: int) -> Iterator[None]:
    """Limit how often Prefect's client repeats a request in this thread.

    `temporary_settings` would build the settings anew, and so read the project's .env and TOML files, which may be
    broken.
    """
    current = get_settings_context()
    client = current.settings.client.model_copy(update={"max_retries": retries})
    settings = current.settings.model_copy(update={"client": client})
    with SettingsContext.model_construct(profile=current.profile, settings=settings):
        yield


def make_unique(function: Callable[..., object]) -> None:
    """Give a subflow's function a name that no other has had.

    Prefect knows a subflow by its function's name and a count. The count starts again after a suspension, and threads
    race for it; either would hand back an earlier subflow's result without running this one.
    """
    function.__qualname__ = f"task_{uuid.uuid4().hex}"


def without_tags() -> contextlib.AbstractContextManager[object]:
    """Return a context in which tasks inherit no tags. For each task with tags, Prefect asks about their limits."""
    return TagsContext()


def process_worker(pool: str, name: str, limit: int, is_stopping: Callable[[], bool]) -> "ProcessWorker":
    """Return a process worker that starts each run directly, and takes no more once `is_stopping()` is true."""
    # No flow needs this import, which is slow.
    from prefect.utilities.processutils import command_to_string
    from prefect.workers.process import ProcessJobConfiguration, ProcessWorker

    class DirectJob(ProcessJobConfiguration):
        def prepare_for_flow_run(self, *args: Any, **keywords: Any) -> None:
            # With no command set, Prefect starts further processes to fetch a flow's code, which here is installed.
            self.command = self.command or command_to_string([sys.executable, "-P", "-m", "prefect.engine"])
            super().prepare_for_flow_run(*args, **keywords)

    class Worker(ProcessWorker):
        job_configuration = DirectJob

        @classmethod
        def __dispatch_key__(cls) -> str:
            # With the inherited key, this class would replace the process worker in Prefect's registry.
            return "epcv-process"

        async def get_and_submit_flow_runs(self) -> list[FlowRun]:
            if is_stopping():
                return []
            return await super().get_and_submit_flow_runs()

    return Worker(pool, name=name, limit=limit, prefetch_seconds=1)


def has_runs(worker: "ProcessWorker") -> bool:
    """Return whether the worker is running, or starting, any flow run."""
    return worker.is_setup and worker.limiter.borrowed_tokens > 0
