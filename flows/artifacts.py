"""What a run shows in the Prefect UI."""

import contextlib
import time
from uuid import UUID

from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate

from epcv.change.decisions import decisions_made
from epcv.change.report import join_blocks, summary_report, table
from epcv.change.state import State
from epcv.errors import ServiceError
from epcv.flows.client import FEW_RETRIES, Server
from epcv.flows.overview import note_spend
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.run.review.markdown import diff_block, review_markdown
from epcv.text import clip, inline, plain, slug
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
    note_spend(run)
    with run.plan_sync.lock:
        publish_if_possible(run, "progress", summary_report(run.plan_sync.status()))


def publish_review(run: Run) -> None:
    """Publish what to know before merging the change, who decided what, and the whole diff."""
    review = run.review()
    blocks = [review_markdown(review), _decisions(review.state)]
    if review.work.files:
        blocks += ["## Diff", diff_block(run.change.git, review.work.before, review.work.after)]
    publish_if_possible(run, "review", join_blocks(blocks))


def publish_task_page(run: Run, flow_run_id: UUID, task_id: str, markdown: str) -> None:
    """Publish the artifact of a task's subflow, if the server can be reached."""
    change = run.change.name
    key = slug(f"{slug(change, 60)}-task-{slug(task_id, 30)}", 100)
    server = link().server.with_retries(FEW_RETRIES)
    with contextlib.suppress(ServiceError):
        create_markdown(server, flow_run_id, key, inline(f"{change}: task {task_id}"), markdown)


def _decisions(state: State) -> str:
    rows = []
    for entry in decisions_made(state):
        rows.append((f"{entry.time:%Y-%m-%d %H:%M}", inline(entry.actor), inline(entry.action), inline(entry.details)))
    if not rows:
        return ""
    return f"## Decisions\n\n{table(('When (UTC)', 'Who', 'What', 'Note'), rows)}"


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
