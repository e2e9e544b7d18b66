"""The end of a night: reading what became of each change, and publishing and sending the digest."""

from prefect import State, get_run_logger
from prefect.client.schemas.objects import FlowRun
from prefect.states import Completed, Failed

from epcv.blocks.repository import Repository
from epcv.config.team import Event
from epcv.errors import EpcvError, Refused, explain
from epcv.flows import artifacts, pool_runs, supervisor
from epcv.flows.client import Server, has_ended
from epcv.flows.notifications import announce, repository_name, team_of
from epcv.run.lookup.locate import change_named
from epcv.run.lookup.status import read_status
from epcv.team.clones import Cache
from epcv.team.naming import Place
from epcv.team.night import Ending, Entry, digest, tally, total, with_outcome
from epcv.text import one_line
from epcv.workspace.masking import mask


def read_outcome(server: Server, entry: Entry) -> Entry:
    """Return the entry, filled in with where its change stands on the remote now."""
    if entry.outcome in ("Unreadable", "Refused"):
        return entry
    run = server.flow_run(entry.flow_run_id)
    if run:
        run = supervisor.last_restart(server, run)
        entry = entry.model_copy(update={"url": server.connection.run_url(run.id)})
    try:
        return _from_remote(server, entry, run)
    except (EpcvError, OSError) as error:
        details = mask(f"Its state cannot be read: {explain(error)}")
        return entry.model_copy(update={"outcome": "Unreadable", "details": details})


def conclude(server: Server, run: FlowRun, entries: list[Entry], repositories: list[str]) -> State[None]:
    """Publish and send the digest, and return the night's final state."""
    if not repositories:
        return Completed(message="No repositories are given.")
    if not entries:
        return Completed(message=tally(entries))
    artifact = artifacts.create_markdown(server, run.id, "nightly-digest", "The night's changes", digest(entries))
    _notify(repositories, entries, server.connection.run_url(run.id), server.connection.artifact_url(artifact))
    if any(entry.needs_a_person for entry in entries):
        return Failed(message=tally(entries))
    return Completed(message=tally(entries))


def _from_remote(server: Server, entry: Entry, run: FlowRun | None) -> Entry:
    repository = Repository.named(entry.repository)
    # Prefect is asked first, because a run pushes before it ends.
    unfinished = pool_runs.runs_of(server, entry.change, Place(entry.repository, repository.url, None))
    cache = Cache(repository.url, repository.base, repository.secret_values())
    with cache.fresh() as config:
        change = change_named(entry.change, cache.git)
        if not change:
            raise Refused(f"The branch of {entry.change} is gone.")
        status = read_status(change, config, on_worker=True)
    claimant = server.flow_run(status.state.flow_run_id)
    if claimant and not has_ended(claimant):
        unfinished.append(claimant)
    others = [other for other in unfinished if not run or other.id != run.id]
    return with_outcome(entry, status, _ending(server, entry, run, others))


def _ending(server: Server, entry: Entry, run: FlowRun | None, others: list[FlowRun]) -> Ending:
    """Return what Prefect says of the night's run for a change, and of the change's `others` that have not ended."""
    has_other_run = bool(others)
    if not run or not run.state:
        return Ending(entry.outcome or "Deleted", entry.details, has_other_run=has_other_run)
    wants_pull_request = bool(run.parameters.get("pull_request"))
    is_followed = any(_is_watch(server, other) for other in others)
    return Ending(str(run.state_name), run.state.message or "", wants_pull_request, has_other_run, is_followed)


def _is_watch(server: Server, run: FlowRun) -> bool:
    return any(deployment.id == run.deployment_id for deployment in pool_runs.deployments(server, "watch"))


def _notify(repositories: list[str], entries: list[Entry], url: str, digest_url: str) -> None:
    """Tell each repository's team. A target that several of them share is told once."""
    subject = f"Nightly digest: {tally(entries)}"
    body = "\n".join([total(entries), *map(_line, sorted(entries, key=lambda entry: not entry.needs_a_person))])
    names = ", ".join(dict.fromkeys(repository_name(entry.repository) for entry in entries))
    needs_a_person = any(entry.needs_a_person for entry in entries)
    told: set[str] = set()
    for repository in repositories:
        team = team_of(repository)
        event: Event = "failure" if needs_a_person and "failure" in team.notify_on else "finished"
        if event not in team.notify_on:
            continue
        targets = [target for target in team.notify if target not in told]
        team = team.model_copy(update={"notify": targets})
        warn = get_run_logger().warning
        announce(team, event, subject, body, url, warn, repository=one_line(names, 100), read_url=digest_url)
        told.update(targets)


def _line(entry: Entry) -> str:
    what = f"{repository_name(entry.repository)} {entry.change}".strip()
    return f"{what}: {entry.outcome}. {one_line(entry.details)}"
