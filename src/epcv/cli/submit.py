"""Submits a change to a work pool or its queue, and keeps commands off a change that a worker has."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from epcv.change import lock
from epcv.change.decisions import QUEUED, REQUESTED, requester
from epcv.change.state import Answer, Gate
from epcv.change.transitions import include_optional
from epcv.cli.output import say, warn
from epcv.cli.screen import MessagesOnly
from epcv.config.model import Config
from epcv.errors import Refused, ServiceError
from epcv.run.context import Run
from epcv.run.gates.answers import person
from epcv.run.lookup.locate import Change
from epcv.run.lookup.request import Request
from epcv.run.lookup.status import latest_state, read_status
from epcv.run.options import Options
from epcv.run.steering import config_or_defaults
from epcv.server.connection import activate, connect, find
from epcv.server.home import Home
from epcv.team import handover, teammate
from epcv.team.naming import Place

if TYPE_CHECKING:
    from epcv.server.api import Api


def prefect(local: bool = False) -> "Api":
    """Connect to the Prefect server, make it the one that flows use, and return a client for it."""
    from epcv.server.api import Api

    connection = connect(local=local, say=say)
    activate(connection)
    return Api(connection)


def _server_of(flow_run_id: str | None) -> "Api":
    """Return a client for epcv's own server if the run is there, and otherwise for the usual one.

    This is for the commands that have no --local.
    """
    from epcv.server.api import Api

    if flow_run_id and (own := find(local=True)):
        with Api(own) as api, contextlib.suppress(ServiceError):
            if api.flow_run(flow_run_id):
                return Api(own)
    return Api(connect(say=say))


def is_pooled(change: Change) -> bool:
    """Return whether the change has been in a work pool."""
    return latest_state(change, change.home()).pooled


def require_unclaimed(change: Change) -> None:
    """Refuse if a worker has the change. This asks the team's server, even if the run is to use another."""
    state = latest_state(change, change.home())
    if state.queued:
        warn(
            f"{change.name} is queued, and a night runs what was last handed over. Hand it over again, or withdraw it, "
            f"with: epcv queue {change.name} [--remove]"
        )
    if not state.pooled:
        return
    connection = find()
    if not connection:
        return
    from epcv.server.api import Api

    with Api(connection) as api:
        try:
            _require_free(api, change, Place.of(change.git, config_or_defaults(change.git.root)))
        except ServiceError as error:
            raise ServiceError(f"Whether a worker has {change.name} is not known. {error}") from error


def _runs_of(api: "Api", change: Change, place: Place) -> list[dict[str, object]]:
    """Return the pool's flow runs of the change, each once, beginning with the one that has claimed it."""
    from epcv.team import claims, pool

    holder = claims.claimant(api, latest_state(change, change.home()))
    found = []
    if holder and holder["deployment_id"]:
        found.append(holder)
    found += pool.runs_of(api, change.name, place)
    return list({run["id"]: run for run in found}.values())


def _require_free(api: "Api", change: Change, place: Place) -> None:
    from epcv.team.claims import claimed

    if runs := _runs_of(api, change, place):
        raise claimed(api, change.name, runs[0])


@contextlib.contextmanager
def _opened_for_pool(
    api: "Api", change: Change, config: Config, request: Request | None = None, base: str | None = None
) -> Iterator[Run]:
    """Open a change in order to submit it.

    An answer that was given while nothing ran is applied first, and a flow run that was left paused here is ended.
    """
    _require_free(api, change, Place.of(change.git, config))
    with handover.opened(change, config, MessagesOnly(), request, base) as run:
        if run.state.gate:
            from epcv.flows.gates import collect_answer

            collect_answer(run, api)
        if earlier := run.state.flow_run_id:
            api.end_run(earlier, "CANCELLED", "Handed to a work pool.")
        teammate.note_team(change.git)
        yield run


def submit(change: Change, config: Config, options: Options, request: Request | None, local: bool) -> None:
    """Push a change and start a flow run for it in the work pool, as `--detach` asks."""
    from epcv.team import pool

    if options.answers or options.max_steps:
        raise Refused("--answers and --max-steps do not go with --detach. `epcv approve` takes --answers.")
    place = Place.of(change.git, config)
    with prefect(local) as api:
        deployment = pool.require_deployment(api, "change" if options.supervised else "batch", place)
        with _opened_for_pool(api, change, config, request, options.base) as run:
            if not options.supervised:
                plan = run.accept_plan()
                if options.optional:
                    with run.store.update() as state:
                        include_optional(state, plan)
            if not requester(run.state):
                with run.store.update() as state:
                    state.record(REQUESTED, actor=person(change.git))
            handover.hand_over(run, place, f"Hand {change.name} to the pool", queued=run.state.queued, warn=warn)
        url = _start(api, deployment, place, change, _flow_parameters(change, options))
        say(f"Submitted {change.name}: {url}")
        say(f"Follow it with: epcv status {change.name}")
        _warn_if_no_worker(api, deployment["work_pool_name"])


def submit_watch(change: Change, config: Config, *, local: bool, yes: bool, merge: bool) -> None:
    """Have the work pool follow a change's pull request."""
    from epcv.team import pool

    place = Place.of(change.git, config)
    with prefect(local) as api, lock.running(change.store.watch_lock, f"The pull request of {change.name}"):
        deployment = pool.require_deployment(api, "watch", place)
        with _opened_for_pool(api, change, config) as run:
            handover.hand_over(run, place, f"Hand {change.name} to the pool", queued=False, warn=warn)
        url = _start(api, deployment, place, change, {"change": change.name, "yes": yes, "merge": merge})
        say(f"A worker follows the pull request of {change.name}: {url}")
        _warn_if_no_worker(api, deployment["work_pool_name"])


def _start(api: "Api", deployment: dict[str, Any], place: Place, change: Change, parameters: dict[str, object]) -> str:
    """Start a run of a deployment for the change, and return its address."""
    from epcv.team import pool

    repository = deployment["parameters"].get("repository") or place.url
    parameters = parameters | {"repository": repository}
    flow_run = pool.submit(api, deployment["id"], change.name, parameters, [pool.change_tag(change.name)])
    return api.connection.run_url(flow_run["id"])


def _flow_parameters(change: Change, options: Options) -> dict[str, object]:
    """Return the options as parameters of the deployed `change` or `batch` flow."""
    parameters: dict[str, object] = {
        "jobs": options.jobs,
        "hitl": options.hitl,
        "allow_red": options.allow_red,
    }
    if options.supervised:
        parameters.update(request=change.name, yes=options.yes, plan_all=options.plan_all)
    else:
        parameters["plan"] = change.name
    if options.until:
        parameters["until"] = options.until.isoformat()
    if options.quick:
        parameters["quick"] = True
    if options.complexity:
        parameters["complexity"] = options.complexity
    return parameters


def _warn_if_no_worker(api: "Api", name: str) -> None:
    from epcv.team.pool import has_worker

    if not has_worker(api, name):
        warn(f"No worker is online. Start one with: epcv worker --pool {name}")


def enqueue(change: Change, config: Config, local: bool) -> None:
    """Approve a change's plan, push it, and mark it for the nightly run."""
    from epcv.run.gates.views import outline_notice
    from epcv.team import night

    place = Place.of(change.git, config)
    name = change.name
    standing = read_status(change).standing
    if standing in night.OVER:
        raise Refused(f"{name} is {standing}, so a night would find nothing to run. See: epcv status {name}")
    with prefect(local) as api:
        with _opened_for_pool(api, change, config) as run:
            if notice := outline_notice(run.accept_plan(), name):
                warn(notice)
            if not run.state.queued:
                with run.store.update() as state:
                    state.record(QUEUED, actor=person(change.git))
            handover.hand_over(run, place, f"Queue {name}", queued=True, warn=warn)
        if place.remote:
            say(f"Queued {name}. {change.branch} is pushed to {place.remote}.")
        else:
            say(f"Queued {name}. Its plan is on {change.branch}.")
        _announce_next_night(api, name, place)


def _announce_next_night(api: "Api", name: str, place: Place) -> None:
    """Say when the queued change will run, or warn that nothing is going to run it."""
    from epcv.team import pool

    starts = []
    for deployment in pool.serving(api, "nightly", place):
        if start := pool.next_start(api, deployment):
            starts.append((start, deployment))
    if not starts:
        warn("No nightly run is scheduled for this repository. Schedule one with: epcv deploy --cron '0 2 * * *'")
        return
    start, deployment = min(starts, key=lambda pair: pair[0])
    say(f"It runs at {start.astimezone():%Y-%m-%d %H:%M %Z}. To withdraw it: epcv queue {name} --remove")
    _warn_if_no_worker(api, deployment["work_pool_name"])


def dequeue(change: Change, config: Config, local: bool) -> None:
    """Withdraw a change from the nightly run."""
    if not read_status(change).state.queued:
        raise Refused(f"{change.name} is not queued.")
    with prefect(local) as api, _opened_for_pool(api, change, config) as run:
        with run.store.update() as state:
            state.record("Withdrawn from the queue", actor=person(change.git))
        handover.hand_over(run, Place.of(change.git, config), f"Withdraw {change.name}", queued=False, warn=warn)
    say(f"{change.name} is withdrawn from the queue.")


def deliver(change: Change, gate: Gate, answer: Answer) -> bool:
    """Send an answer to a worker's run. Return False if that run has ended, so that the answer is only this clone's."""
    was_edited = answer.digest not in ("", gate.digest)
    if was_edited and not teammate.is_as_pushed(change, config_or_defaults(change.git.root)):
        raise Refused(f"A worker cannot see your edits. Commit them on {change.branch}, push that, and answer again.")
    if not (find() or Home().record()):
        raise teammate.unknown_run(change.name, "no Prefect server is set")
    with _server_of(gate.flow_run_id) as api:
        return teammate.answer_through_prefect(api, change, gate, answer)


def stop(change: Change) -> bool:
    """Cancel the pool's runs of the change, and return whether there were any."""
    with _server_of(latest_state(change, change.home()).flow_run_id) as api:
        runs = _runs_of(api, change, Place.of(change.git, config_or_defaults(change.git.root)))
        for run in runs:
            teammate.cancel(api, str(run["id"]), person(change.git))
    return bool(runs)
