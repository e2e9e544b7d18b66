"""What a run shows in the Prefect UI."""

import contextlib
import time
from uuid import UUID

from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from epcv.change.report import summary_report
from epcv.errors import ServiceError
from epcv.flows.client import FEW_RETRIES, Server
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.text import clip, plain, slug
from epcv.workspace.masking import mask

_MOST_CHARACTERS = 300_000
_PROGRESS_SECONDS = 5


def create_markdown(server: Server, flow_run_id: UUID, key: str, description: str, markdown: str) -> UUID:
    """Make a Markdown artifact of a flow run, and return its id."""
    artifact = ArtifactCreate(
        key=key, type="markdown", description=description, flow_run_id=flow_run_id, data=_fit_to_show(markdown)
    )
    with server.client() as client:
        return client.create_artifact(artifact).id


def publish(run: Run, what: str, markdown: str) -> str:
    """Make or update this flow run's artifact of that name, and return its address."""
    return _publish(link().server, run.change.name, what, markdown)


def publish_if_possible(run: Run, what: str, markdown: str) -> None:
    """Publish an artifact that the run can do without, and do not wait long for a server that is away."""
    with contextlib.suppress(ServiceError):
        _publish(link().server.with_retries(FEW_RETRIES), run.change.name, what, markdown)


def publish_progress(run: Run) -> None:
    """Publish the change's summary, unless that was done a moment ago."""
    if time.monotonic() - link().progress_published <= _PROGRESS_SECONDS:
        return
    link().progress_published = time.monotonic()
    with run.plan_sync.lock:
        publish_if_possible(run, "progress", summary_report(run.plan_sync.status()))


def _publish(server: Server, change: str, what: str, markdown: str) -> str:
    published = link().artifacts
    if what in published:
        with server.client() as client:
            client.update_artifact(published[what], ArtifactUpdate(data=_fit_to_show(markdown)))
    else:
        key = slug(f"{slug(change, 60)}-{what}", 100)
        published[what] = create_markdown(server, UUID(link().flow_run_id), key, f"{change}: {what}", markdown)
    return server.connection.artifact_url(published[what])


def _fit_to_show(markdown: str) -> str:
    return clip(mask(plain(markdown)), _MOST_CHARACTERS)
