"""What a run shows in the Prefect UI."""

import contextlib
import time

from epcv.change.report import summary_report
from epcv.errors import ServiceError
from epcv.flows.prefect_link import link
from epcv.run.session import Run
from epcv.text import clip, plain, slug
from epcv.workspace.masking import mask

_LARGEST = 300_000
_PROGRESS_EVERY = 5


def publish(run: Run, what: str, markdown: str) -> str:
    """Make or update this flow run's artifact of that name, and return its address."""
    api, known, data = link().api, link().artifacts, clip(mask(plain(markdown)), _LARGEST)
    if what in known:
        api.request("PATCH", f"/artifacts/{known[what]}", {"data": data})
    else:
        artifact = {
            "key": slug(f"{slug(run.change.name, 60)}-{what}", 100),
            "type": "markdown",
            "description": f"{run.change.name}: {what}",
            "data": data,
            "flow_run_id": link().flow_run_id,
        }
        known[what] = api.request("POST", "/artifacts/", artifact)["id"]
    return api.connection.artifact_url(known[what])


def publish_progress(run: Run) -> None:
    if time.monotonic() - link().progress_published > _PROGRESS_EVERY:
        link().progress_published = time.monotonic()
        with contextlib.suppress(ServiceError), run.ledger.lock:
            publish(run, "progress", summary_report(run.ledger.status()))
