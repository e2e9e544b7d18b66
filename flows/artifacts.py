"""What a run shows in the Prefect UI."""

import contextlib
import time

from epcv.change.report import summary_report
from epcv.errors import ServiceError
from epcv.flows.prefect_link import link
from epcv.run.context import Run
from epcv.server.api import Api
from epcv.text import clip, plain, slug
from epcv.workspace.masking import mask

_LARGEST = 300_000
_PROGRESS_EVERY = 5


def create(api: Api, flow_run_id: str, key: str, description: str, markdown: str) -> str:
    """Returns the artifact's id."""
    artifact = {"key": key, "type": "markdown", "description": description, "flow_run_id": flow_run_id}
    return str(api.request("POST", "/artifacts/", artifact | {"data": _fit(markdown)})["id"])


def _fit(markdown: str) -> str:
    return clip(mask(plain(markdown)), _LARGEST)


def publish(run: Run, what: str, markdown: str) -> str:
    """Make or update this flow run's artifact of that name, and return its address."""
    api, known, name = link().api, link().artifacts, run.change.name
    if what in known:
        api.request("PATCH", f"/artifacts/{known[what]}", {"data": _fit(markdown)})
    else:
        known[what] = create(
            api, link().flow_run_id, slug(f"{slug(name, 60)}-{what}", 100), f"{name}: {what}", markdown
        )
    return api.connection.artifact_url(known[what])


def publish_progress(run: Run) -> None:
    if time.monotonic() - link().progress_published > _PROGRESS_EVERY:
        link().progress_published = time.monotonic()
        with contextlib.suppress(ServiceError), run.plan_sync.lock:
            publish(run, "progress", summary_report(run.plan_sync.status()))
