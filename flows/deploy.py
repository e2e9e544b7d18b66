"""`epcv deploy`: what prefect.yaml describes, for one repository and under its name."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.schemas.actions import DeploymentScheduleCreate
from prefect.client.schemas.objects import DeploymentSchedule
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectNotFound
from pydantic import ValidationError

from epcv.blocks.repository import Repository
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused
from epcv.flows.client import Server, open_server
from epcv.flows.deployed import batch, change
from epcv.flows.nightly import nightly
from epcv.flows.pool_alert import PoolAlert
from epcv.flows.watch_deployed import watch
from epcv.flows.worker import ensure_pool
from epcv.server.api import Api
from epcv.team import pool
from epcv.team.deploy_options import NO_SCHEDULE, DeployOptions, own_timezone
from epcv.team.naming import Place, identity, name_for
from epcv.team.teammate import note_team
from epcv.workspace.git.commands import Git

Tell = Callable[[str], None]
FIRST_CRON = "0 2 * * *"


def deploy_repository(api: Api, git: Git, config: Config, options: DeployOptions, say: Tell, warn: Tell) -> None:
    """Make or update the repository's pool, blocks, deployments and automation. What `options` leaves out stays."""
    place = Place.of(git, config)
    with open_server(api.connection) as server:
        earlier = _nightly_deployment(server, place.name)
        # These two may refuse, so they come before anything is changed.
        schedules = _schedules(options, earlier)
        repository = _repository(git, place, options)

        pool_name = _pool_name(options, earlier, place)
        calls = ensure_pool(server, pool_name, options.agent_calls)
        for variable in options.secrets:
            repository.store_secret(place.name, variable)
        repository.save(place.name, overwrite=True)
        for flow in (change, batch, watch):
            _deploy(server, flow, place.name, pool_name, {"repository": place.name})
        parameters = _nightly_parameters(options, earlier, place)
        night = _deploy(server, nightly, place.name, pool_name, parameters, schedules)
        PoolAlert(server, place.name, repository, pool_name).save(config.team, warn)
    note_team(git)

    say(f"Deployed {repository.url} as {place.name}: {api.connection.page_url('deployments')}")
    say(f"Pool: {pool_name}, with {calls} agent calls at a time. Secrets: {', '.join(repository.secrets) or 'none'}.")
    say(_next_night(api, night))
    say(f"Start a worker with: epcv worker --pool {pool_name}")
    if git.checked_out(_base_commit(git, place, repository), CONFIG_FILE) != (git.root / CONFIG_FILE).read_bytes():
        warn(f"Workers read {CONFIG_FILE} from the base branch, and yours differs. Commit and push it.")
    if place.remote and "team" not in config.model_fields_set:
        say(f"For teammates' commands to fetch what workers push, add a line [team] to {CONFIG_FILE}.")


def _nightly_deployment(server: Server, name: str) -> DeploymentResponse | None:
    with server.client() as client:
        try:
            return client.read_deployment_by_name(f"{nightly.name}/{name}")
        except ObjectNotFound:
            return None


def _pool_name(options: DeployOptions, earlier: DeploymentResponse | None, place: Place) -> str:
    if options.pool:
        return options.pool
    if earlier and earlier.work_pool_name:
        return earlier.work_pool_name
    return pool.pool_name(place.name)


def _nightly_parameters(options: DeployOptions, earlier: DeploymentResponse | None, place: Place) -> dict[str, Any]:
    parameters: dict[str, Any] = {"repositories": [place.name]}
    if earlier:
        parameters |= earlier.parameters
    return parameters | options.night


def _repository(git: Git, place: Place, options: DeployOptions) -> Repository:
    """Return the repository's block, saved or new, with the options applied."""
    repository = Repository.saved(place.name)
    if not repository:
        repository = Repository(url=place.url)
        if not place.remote:
            # In a person's checkout HEAD is whatever they are working on, so there the base is fixed now.
            repository.base = git.branch() or ""
    elif not options.url:
        _require_same_repository(repository, place)
    repository.url = options.url or repository.url
    repository.base = options.base or repository.base
    if repository.base.startswith("epcv/"):
        raise Refused(f"{repository.base} is a change's branch. Name the base branch, as in: epcv deploy --base main")
    return repository


def _require_same_repository(saved: Repository, place: Place) -> None:
    """Refuse a name from epcv.toml that another repository has on this server."""
    is_default_name = place.name == name_for(place.url)
    if not is_default_name and identity(saved.url) != identity(place.url):
        raise Refused(
            f"{place.name} is the name of {saved.url} on this server. Set another name under [team] in {CONFIG_FILE}; "
            "or, if this is the same repository, give its address with --url."
        )


def _schedules(options: DeployOptions, earlier: DeploymentResponse | None) -> list[DeploymentScheduleCreate]:
    """Return the nightly deployment's schedules: those that it has, unless the options change them."""
    if options.cron == NO_SCHEDULE:
        return []
    if not earlier:
        return [_cron_schedule(options, None)]
    if not earlier.schedules:
        # The schedule was turned off, and --timezone alone does not turn it on.
        return [] if options.cron is None else [_cron_schedule(options, None)]
    if options.cron is None and not options.timezone:
        return [_copy_of(schedule) for schedule in earlier.schedules]
    return [_cron_schedule(options, earlier.schedules[0])]


def _cron_schedule(options: DeployOptions, earlier: DeploymentSchedule | None) -> DeploymentScheduleCreate:
    """Return a schedule from the options. What they leave out comes from the earlier one, or is the default."""
    cron = FIRST_CRON
    timezone = options.timezone
    if earlier:
        cron = getattr(earlier.schedule, "cron", cron)
        timezone = timezone or getattr(earlier.schedule, "timezone", None)
    if options.cron is not None:
        cron = options.cron
    try:
        schedule = CronSchedule(cron=cron, timezone=timezone or own_timezone())
    except ValidationError as error:
        raise Refused(f"--cron {cron!r} is no schedule. For 02:30 on weekdays: --cron '30 2 * * 1-5'") from error
    return DeploymentScheduleCreate(schedule=schedule, active=True)


def _copy_of(saved: DeploymentSchedule) -> DeploymentScheduleCreate:
    return DeploymentScheduleCreate(
        schedule=saved.schedule, active=saved.active, slug=saved.slug, parameters=saved.parameters
    )


def _deploy(
    server: Server,
    flow: Flow[..., Any],
    name: str,
    pool_name: str,
    parameters: dict[str, Any],
    schedules: list[DeploymentScheduleCreate] | None = None,
) -> UUID:
    """Make or replace a deployment of an installed flow, and return its id."""
    with server.client() as client:
        return client.create_deployment(
            client.create_flow_from_name(flow.name),
            name,
            entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
            description=(flow.description or "").partition("\n")[0],
            version=version("epcv"),
            tags=[pool.TAG],
            work_pool_name=pool_name,
            pull_steps=[],
            parameters=parameters,
            parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
            enforce_parameter_schema=True,
            schedules=schedules,
        )


def _next_night(api: Api, deployment_id: UUID) -> str:
    """Say when the nightly run is due. Prefect's client cannot ask the scheduler to plan a new deployment now."""
    start = pool.next_start(api, pool.read_deployment(api, deployment_id))
    if not start:
        return "No nightly run is scheduled."
    return f"The next nightly run is at {start.astimezone():%Y-%m-%d %H:%M %Z}."


def _base_commit(git: Git, place: Place, repository: Repository) -> str:
    """Return the commit that workers read their settings from, as far as this clone knows."""
    if place.remote:
        candidates = [f"refs/remotes/{place.remote}/{repository.base or 'HEAD'}", "@{upstream}"]
    else:
        candidates = [repository.base]
    for candidate in candidates:
        if commit := git.commit_id(candidate):
            return commit
    return "HEAD"
