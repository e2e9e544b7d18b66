"""The nightly flow: start a batch run for each queued change, give the worker back, and write one digest.

Each change is a flow run of its own, in its own process and clone, so that one's failure is no other's.
"""

import contextlib
import os
from datetime import UTC, datetime, timedelta
from typing import Annotated

from prefect import State, flow, get_run_logger, runtime
from prefect.exceptions import Pause
from prefect.states import Completed, Failed
from pydantic import Field

from epcv.blocks.repository import Repository
from epcv.change.spend import Spend
from epcv.change.state import State as ChangeState
from epcv.config.load import load_config
from epcv.config.team import Event, TeamSettings
from epcv.errors import EpcvError, GitError, Refused, explain
from epcv.flows.artifacts import create
from epcv.flows.notifications import announce
from epcv.flows.prefect_link import server
from epcv.server.api import Api
from epcv.team import pool, supervisor
from epcv.team.claims import Claimed, claimed, require_unclaimed
from epcv.team.clones import Cache
from epcv.team.naming import Place, without_login
from epcv.team.night import Entry, Night, digest, queued_changes, tally
from epcv.text import one_line
from epcv.workspace.masking import mask

_LOOK_AGAIN = timedelta(minutes=15)
"""`epcv worker` wakes the run as soon as its changes have ended; this is for other workers."""
_GRACE = timedelta(hours=1)
_KEY = "epcv-night"


@flow(name="epcv-nightly", flow_run_name=lambda: f"night of {runtime.flow_run.scheduled_start_time:%Y-%m-%d}")
def nightly(
    repositories: list[str],
    hours: Annotated[float, Field(gt=0)] = 6,
    dollars: Annotated[float, Field(ge=0)] = 0,
    tokens: Annotated[int, Field(ge=0)] = 0,
    jobs: Annotated[int, Field(ge=1, le=64)] = 1,
    pull_requests: bool = False,
) -> State[None]:
    """Run every change that epcv queue has handed over, and report on them all.

    Args:
        repositories: Names from epcv deploy, git URLs without a password, or paths on the worker.
        hours: No model call starts later than this after the run was due. What is left stays queued.
        dollars: What each change may cost in this run. 0: only epcv.toml's budget holds.
        tokens: The same, in tokens.
        jobs: Tasks to run at once, within each change.
        pull_requests: Open a pull request for each change that is finished.
    """
    with server() as api, supervisor.beating(api, str(runtime.flow_run.id)):
        this = api.flow_run(runtime.flow_run.id) or {}
        if not (night := _recall(api, this)):
            until = datetime.fromisoformat(this["expected_start_time"]) + timedelta(hours=hours)
            asked = {"until": until.isoformat(), "jobs": jobs, "pull_request": pull_requests, "queued_only": True}
            starter = _Starter(api, this, asked, dollars, tokens)
            night = Night(
                until=until, entries=[e for text in dict.fromkeys(repositories) for e in starter.all_in(text)]
            )
            _remember(api, this, night)
        now = datetime.now(UTC)
        if (waiting := supervisor.under_way(api, supervisor.night_of(this))) and now < night.until + _GRACE:
            message = f"Changes under way: {len(waiting)}."
            if pool.reschedule(api, this["id"], now + _LOOK_AGAIN, supervisor.AWAITING_CHANGES, message):
                raise Pause
        return _conclude(api, this, [_outcome(api, entry) for entry in night.entries], repositories)


def _recall(api: Api, this: pool.Found) -> Night | None:
    found = api.request("POST", f"/flow_runs/{supervisor.night_of(this)}/input/filter", {"prefix": _KEY})
    return Night.model_validate_json(found[0]["value"]) if found else None


def _remember(api: Api, this: pool.Found, night: Night) -> None:
    api.request(
        "POST", f"/flow_runs/{supervisor.night_of(this)}/input", {"key": _KEY, "value": night.model_dump_json()}
    )


class _Starter:
    def __init__(self, api: Api, this: pool.Found, asked: dict[str, object], dollars: float, tokens: int) -> None:
        self._api, self._this, self._asked, self._dollars, self._tokens = api, this, asked, dollars, tokens
        self._night = supervisor.night_of(this)

    def all_in(self, text: str) -> list[Entry]:
        try:
            repository = Repository.named(text)
            cache = Cache(repository.url, repository.base, repository.secret_values())
            with cache.fresh():
                due = list(queued_changes(cache.git))
        except (EpcvError, OSError) as error:
            return [Entry(repository=without_login(text), outcome="Unreadable", details=mask(explain(error)))]
        return [self._start(Place(text, repository.url, None), name, state) for name, state in due]

    def _start(self, place: Place, name: str, state: ChangeState | Refused) -> Entry:
        api, tag, entry = self._api, supervisor.night_tag(self._night), Entry(repository=place.name, change=name)
        try:
            if isinstance(state, Refused):
                raise state
            # Git's claim is what keeps two runs apart. These looks only spare a worker the start of a needless one.
            if not (unfinished := pool.runs_of(api, name, place)):
                require_unclaimed(api, state)
            elif all(tag not in run["tags"] for run in unfinished):
                raise claimed(api, name, unfinished[0])
            spent = Spend.of(state.calls)
            parameters = self._asked | {"repository": place.name, "plan": name}
            parameters["dollars"] = self._dollars and self._dollars + (spent.dollars or 0)
            parameters["tokens"] = self._tokens and self._tokens + (spent.tokens or 0)
            once = f"{self._night} {place.name} {name}"
            run = pool.submit(api, self._batch(), name, parameters, [tag, pool.change_tag(name)], idempotency_key=once)
            entry.flow_run_id = run["id"]
        except EpcvError as error:
            entry.outcome, entry.details = "Skipped" if isinstance(error, Claimed) else "Refused", mask(str(error))
        return entry

    def _batch(self) -> str:
        """The batch deployment that was made with this one; failing that, any in its pool."""
        ours = [d for d in pool.deployments(self._api, "batch") if d["work_pool_name"] == self._this["work_pool_name"]]
        if not ours:
            raise Refused("This pool has no epcv-batch deployment. Make it with: epcv deploy")
        return str(max(ours, key=lambda deployment: deployment["name"] == runtime.deployment.name)["id"])


def _outcome(api: Api, entry: Entry) -> Entry:
    run = api.flow_run(entry.flow_run_id) if entry.flow_run_id else None
    while run and (following := api.flow_run(pool.label_of(run, "followed", "no"))):
        run = following
    if not run:
        return entry.model_copy(update={"outcome": entry.outcome or "Deleted"})
    criteria = {
        "artifacts": {"flow_run_id": {"any_": [run["id"]]}, "key": {"like_": "%-report"}},
        "sort": "CREATED_DESC",
    }
    reports = api.request("POST", "/artifacts/filter", criteria)
    details = "It waits at a gate." if run["state_type"] == "PAUSED" else run["state"]["message"] or ""
    found = {"outcome": run["state_name"], "details": details, "url": api.connection.run_url(run["id"])}
    return entry.model_copy(update=found | {"report": reports[0]["data"] if reports else ""})


def _conclude(api: Api, this: pool.Found, entries: list[Entry], repositories: list[str]) -> State[None]:
    if not entries:
        return Completed(message=tally(entries) if repositories else "No repositories are given.")
    create(api, this["id"], "nightly-digest", "The night's changes", digest(entries))
    troubled = any(entry.needs_a_person for entry in entries)
    told: set[str] = set()
    body = "\n".join(f"{e.change or e.repository}: {e.outcome}. {one_line(e.details)}" for e in entries)
    url, logger = api.connection.run_url(this["id"]), get_run_logger()
    for text in dict.fromkeys(repositories):
        team = _team_of(text)
        event: Event = "failure" if troubled and "failure" in team.notify_on else "finished"
        team = team.model_copy(update={"notify": [target for target in team.notify if target not in told]})
        announce(team, event, f"Nightly digest: {tally(entries)}", body, url, logger.warning)
        told.update(team.notify if event in team.notify_on else ())
    return (Failed if troubled else Completed)(message=tally(entries))


def _team_of(text: str) -> TeamSettings:
    """As last fetched if the remote cannot be reached: that is just when people need to be told."""
    try:
        repository = Repository.named(text)
        secrets = repository.secret_values()
        os.environ.update(secrets)
        cache = Cache(repository.url, repository.base, secrets)
        with contextlib.suppress(GitError), cache.fresh() as config:
            return config.team
        return load_config(cache.git.root).team
    except (EpcvError, OSError):
        return TeamSettings()
