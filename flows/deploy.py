"""`epcv deploy`: what prefect.yaml describes, for one repository and under its name."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

from prefect import Flow
from prefect.client.schemas.schedules import CronSchedule
from pydantic import ValidationError

from epcv.blocks.repository import Repository
from epcv.config.model import CONFIG_FILE, Config
from epcv.errors import Refused
from epcv.flows.deployed import batch, change
from epcv.flows.nightly import nightly
from epcv.flows.worker import ensure_pool
from epcv.server.api import Api
from epcv.team import pool
from epcv.team.deploy_options import NO_SCHEDULE, DeployOptions, own_timezone
from epcv.team.naming import Place, identity, name_for
from epcv.team.teammate import note_team
from epcv.workspace.git.commands import Git

Tell = Callable[[str], None]
FIRST_CRON = "0 2 * * *"


def deploy_repository(api: Api, git: Git, config: Config, wishes: DeployOptions, say: Tell, warn: Tell) -> None:
    place = Place.of(git, config)
    earlier = next((item for item in pool.deployments(api, "nightly") if item["name"] == place.name), None)
    schedules = _schedules(wishes, earlier)
    repository = _repository(git, place, wishes)
    name = wishes.pool or (earlier["work_pool_name"] if earlier else pool.pool_name(place.name))
    calls = ensure_pool(api, name, wishes.agent_calls)
    for variable in wishes.secrets:
        repository.store_secret(place.name, variable)
    repository.save(place.name, overwrite=True)
    for flow in (change, batch):
        _deploy(api, flow, place.name, name, {"repository": place.name})
    parameters = {"repositories": [place.name]} | (earlier["parameters"] if earlier else {}) | wishes.night
    night = _deploy(api, nightly, place.name, name, parameters, schedules)
    note_team(git)

    say(f"Deployed {repository.url} as {place.name}: {api.connection.page_url('deployments')}")
    say(f"Pool: {name}, with {calls} agent calls at a time. Secrets: {', '.join(repository.secrets) or 'none'}.")
    if start := pool.next_start(api, night):
        say(f"The next nightly run is at {start.astimezone():%Y-%m-%d %H:%M %Z}.")
    else:
        say("No nightly run is scheduled.")
    say(f"Start a worker with: epcv worker --pool {name}")
    seen_by_workers = (f"refs/remotes/{place.remote}/{repository.base or 'HEAD'}", "@{upstream}", "HEAD")
    commit = next(filter(None, map(git.commit_id, seen_by_workers if place.remote else [repository.base])), "HEAD")
    if git.checked_out(commit, CONFIG_FILE) != (git.root / CONFIG_FILE).read_bytes():
        warn(f"Workers read {CONFIG_FILE} from the base branch, and yours differs. Commit and push it.")
    if place.remote and "team" not in config.model_fields_set:
        say(f"For teammates' commands to fetch what workers push, add a line [team] to {CONFIG_FILE}.")


def _repository(git: Git, place: Place, wishes: DeployOptions) -> Repository:
    saved = Repository.saved(place.name)
    named_by_hand = place.name != name_for(place.url)
    if saved and named_by_hand and not wishes.url and identity(saved.url) != identity(place.url):
        raise Refused(
            f"{place.name} is the name of {saved.url} on this server. Set another name under [team] in {CONFIG_FILE}; "
            "or, if this is the same repository, give its address with --url."
        )
    # In a person's checkout HEAD is whatever they are working on, so there the base is fixed now.
    repository = saved or Repository(url=place.url, base="" if place.remote else git.branch() or "")
    repository.url, repository.base = wishes.url or repository.url, wishes.base or repository.base
    if repository.base.startswith("epcv/"):
        raise Refused(f"{repository.base} is a change's branch. Name the base branch, as in: epcv deploy --base main")
    return repository


def _schedules(wishes: DeployOptions, earlier: pool.Found | None) -> list[dict[str, Any]]:
    kept = [
        {key: item[key] for key in ("schedule", "active", "slug", "parameters")}
        for item in (earlier or {}).get("schedules", [])
    ]
    if wishes.cron == NO_SCHEDULE:
        return []
    if earlier and wishes.cron is None and not (wishes.timezone and kept):
        return kept
    before = kept[0]["schedule"] if kept else {}
    cron = (before.get("cron") or FIRST_CRON) if wishes.cron is None else wishes.cron
    try:
        schedule = CronSchedule(cron=cron, timezone=wishes.timezone or before.get("timezone") or own_timezone())
    except ValidationError as error:
        raise Refused(f"--cron {cron!r} is no schedule. For 02:30 on weekdays: --cron '30 2 * * 1-5'") from error
    return [{"schedule": schedule.model_dump(mode="json"), "active": True}]


def _deploy(
    api: Api,
    flow: Flow[..., Any],
    name: str,
    pool_name: str,
    parameters: dict[str, Any],
    schedules: list[dict[str, Any]] | None = None,
) -> pool.Found:
    wanted = {
        "name": name,
        "flow_id": api.request("POST", "/flows/", {"name": flow.name})["id"],
        "entrypoint": f"{flow.fn.__module__}.{flow.fn.__name__}",
        "description": (flow.description or "").partition("\n")[0],
        "version": version("epcv"),
        "tags": [pool.TAG],
        "work_pool_name": pool_name,
        "pull_steps": [],
        "parameters": parameters,
        "parameter_openapi_schema": flow.parameters.model_dump_for_openapi(),
        "enforce_parameter_schema": True,
        "schedules": schedules or [],
    }
    deployment: pool.Found = api.request("POST", "/deployments/", wanted)
    return deployment
