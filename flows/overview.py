"""Keeping the overview current: each run labels itself with its change's state, and rewrites one artifact."""

import contextlib
import contextvars
import threading
from collections.abc import Iterator
from uuid import UUID

from prefect.client.schemas import filters
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.sorting import ArtifactSort

from epcv.change.decisions import requester
from epcv.change.spend import Spend
from epcv.errors import EpcvError
from epcv.flows import pool_runs
from epcv.flows.client import Server
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.run.gates.answers import person
from epcv.team.naming import Place
from epcv.team.overview import ARTIFACT_KEY, make_overview, run_filters
from epcv.text import plain
from epcv.workspace.masking import mask

# Otherwise an earlier reading could be written over a later one.
_ONE_AT_A_TIME = threading.Lock()
_FIRST_PUBLISHED_AFTER = 0.5


@contextlib.contextmanager
def shown_as_running(run: Run) -> Iterator[None]:
    """Show the change as running. That is done beside the block, so that the first model call does not wait for it."""
    labels = {"owner": requester(run.state)}
    # A worker's run names its repository in a parameter.
    if not run.options.on_worker:
        labels["repository"] = Place.of(run.change.git, run.config).name
        labels["owner"] = labels["owner"] or person(run.change.git)
    with _if_possible() as server:
        _label(server, run, state="running", gate="", **labels)
    timer = threading.Timer(_FIRST_PUBLISHED_AFTER, contextvars.copy_context().run, [_publish_if_possible])
    timer.start()
    try:
        yield
    finally:
        # The run's end publishes it again.
        timer.cancel()
        timer.join()


def _publish_if_possible() -> None:
    with _if_possible() as server:
        publish_overview(server)


def note_end(run: Run) -> None:
    """Show the state in which the run leaves the change."""
    with _if_possible() as server:
        status = run.plan_sync.status()
        _label(server, run, state=status.standing, gate=status.gate.kind if status.gate else "")
        publish_overview(server)


def note_spend(run: Run) -> None:
    """Bring the spend of a running change up to date."""
    with _if_possible() as server:
        _label(server, run)


@contextlib.contextmanager
def shown_as_waiting(run: Run, gate: str) -> Iterator[None]:
    """Show the change as waiting at a gate. A run that leaves the block by an exception has left the gate open."""
    _note(run, state="waiting", gate=gate)
    yield
    _note(run, state="running", gate="")


def publish_overview(server: Server) -> None:
    """Rewrite the overview's artifact. It belongs to no flow run, so that it outlasts them."""
    with _ONE_AT_A_TIME:
        _publish_overview(server)


def _publish_overview(server: Server) -> None:
    runs = []
    for criteria in run_filters():
        runs += server.flow_runs(filters.FlowRunFilter.model_validate(criteria))
    deployments = pool_runs.deployments(server, "change")
    overview = make_overview(
        [run.model_dump(mode="json") for run in runs],
        [{"parameters": deployment.parameters} for deployment in deployments],
        server.connection,
    )
    markdown = mask(plain(overview.markdown()))
    with_key = filters.ArtifactFilter(key=filters.ArtifactFilterKey(any_=[ARTIFACT_KEY]))
    with server.client() as client:
        existing = client.read_artifacts(artifact_filter=with_key, sort=ArtifactSort.CREATED_DESC, limit=1)
        if existing:
            client.update_artifact(existing[0].id, ArtifactUpdate(data=markdown))
        else:
            description = "Every repository: what waits, what runs, what failed, and spend"
            artifact = ArtifactCreate(key=ARTIFACT_KEY, type="markdown", description=description, data=markdown)
            client.create_artifact(artifact)


@contextlib.contextmanager
def _if_possible() -> Iterator[Server]:
    """Yield the run's server. The run can do without the overview, so no failure stops it or holds it up."""
    with contextlib.suppress(EpcvError, OSError):
        yield link().server.with_retries(0)


def _note(run: Run, **labels: str) -> None:
    with _if_possible() as server:
        _label(server, run, **labels)
        publish_overview(server)


def _label(server: Server, run: Run, **labels: str) -> None:
    spend = Spend.of(run.state.calls).model_dump_json()
    pool_runs.label(server, UUID(link().flow_run_id), spend=spend, **labels)
