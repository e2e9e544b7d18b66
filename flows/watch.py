"""Following a pull request from a terminal. Each piece of work is a subflow, and no lock is held between polls."""

import itertools
import time
from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import dataclass

from prefect import State, flow, runtime

from epcv.blocks.service import Rejected
from epcv.errors import EpcvError, Exit, GitError, Interrupted, ServiceError, explain
from epcv.flows.client import open_server
from epcv.flows.lifecycle import as_state
from epcv.flows.notifications import announce
from epcv.run.result import RunResult
from epcv.run.signals import interrupting
from epcv.server.runs import register_run
from epcv.tasks.watch.host import Standing, WatchHost
from epcv.tasks.watch.poll import poll
from epcv.team.naming import Place
from epcv.workspace.masking import mask
from epcv.workspace.process.runner import Runner

POLL_SECONDS = (30, 60, 120)
"""The waits between polls while nothing changes. The last is repeated."""


@dataclass
class Watch:
    """What a command has asked for, and how that ended."""

    host: WatchHost
    once: bool
    merge: bool
    result: RunResult | None = None


CURRENT_WATCH: ContextVar[Watch] = ContextVar("watch")


@flow(name="epcv-watch", flow_run_name="watch {change}", persist_result=False)
def watch_flow(change: str) -> State[None]:
    """Follow a change's pull request until it is merged or closed, or needs a person."""
    watch = CURRENT_WATCH.get()
    register_run(str(runtime.flow_run.id))
    try:
        standing = _poll_until_final(watch)
        watch.result = RunResult(standing.exit_code, standing.message)
    except EpcvError as error:
        watch.result = RunResult(error.exit_code, mask(explain(error)))
    return as_state(watch.result)


def _poll_until_final(watch: Watch) -> Standing:
    if watch.once:
        return poll(watch.host, merge=watch.merge)
    earlier = None
    waits = _waits()
    while True:
        standing = try_poll(watch.host, merge=watch.merge)
        if standing != earlier:
            waits = _waits()
            notify(watch.host, standing)
        if standing.final:
            return standing
        if standing != earlier:
            watch.host.say(standing.message)
        earlier = standing
        runner = Runner()
        with interrupting(runner):
            runner.wait_until(time.time() + next(waits))


def _waits() -> Iterator[int]:
    return itertools.chain(POLL_SECONDS, itertools.repeat(POLL_SECONDS[-1]))


def try_poll(host: WatchHost, *, merge: bool) -> Standing:
    """Poll. A forge or a remote that cannot be reached is only waited for."""
    try:
        return poll(host, merge=merge)
    except (Rejected, Interrupted):
        raise
    except (ServiceError, GitError) as error:
        return Standing(Exit.STOPPED, mask(str(error)))


def notify(host: WatchHost, standing: Standing) -> None:
    """Tell the team that the request is merged, or needs a person."""
    name = host.change.name
    config = host.config()
    team = config.team
    if not team.notify:
        return
    with open_server() as server:
        url = server.connection.run_url(runtime.flow_run.id)
    repository = Place.of(host.change.git, config).name
    if standing.exit_code == Exit.FAILED:
        announce(team, "failure", f"{name} needs a person", standing.message, url, host.say, repository=repository)
    elif standing.exit_code == Exit.DONE and standing.final:
        announce(team, "finished", f"{name} is merged", standing.message, url, host.say, repository=repository)
