"""Telling people who are not watching. A notification that fails never fails a run."""

import contextlib
from collections.abc import Callable, Mapping

from prefect import runtime

from epcv.config.load import load_config
from epcv.config.team import Event, TeamSettings
from epcv.errors import EpcvError, GitError, ServiceError
from epcv.run.context import Run
from epcv.team.naming import Place, identity, is_name, without_login
from epcv.text import one_line
from epcv.workspace.masking import mask

_MOST_LINES = 30


def announce(
    team: TeamSettings,
    event: Event,
    subject: str,
    body: str,
    url: str,
    warn: Callable[[str], None],
    *,
    repository: str = "",
    read_url: str = "",
) -> None:
    """Send a notice to each of the team's targets, if they want to hear of this kind of event."""
    if not team.notify or event not in team.notify_on:
        return
    from epcv.blocks.notify import Notice, send

    if repository:
        subject = f"{repository}: {subject}"
    notice = Notice(event, one_line(mask(subject)), _shortened(mask(body)), url, repository, read_url)
    for target in team.notify:
        try:
            send(notice, target)
        except ServiceError as error:
            warn(str(error))


def repository_of(run: Run) -> str:
    """Return the name by which people know a run's repository."""
    if run.options.on_worker:
        return repository_name(runtime.flow_run.parameters.get("repository") or "")
    return Place.of(run.change.git, run.config).name


def repository_name(name_or_url: str) -> str:
    """Return a deployment's `repository` parameter as people are shown it."""
    text = name_or_url.strip()
    if not text or is_name(text):
        return text
    return identity(without_login(text))


def team_of(name_or_url: str) -> TeamSettings:
    """Return the [team] settings of a repository that this process does not work on.

    If the remote cannot be reached they are as last fetched, since that is just when people need to be told.
    """
    from epcv.blocks.repository import Repository
    from epcv.team.clones import Cache

    try:
        repository = Repository.named(name_or_url)
        secrets = repository.secret_values()
        cache = Cache(repository.url, repository.base, secrets)
        with contextlib.suppress(GitError), cache.fresh() as config:
            return _with_secret_urls(config.team, secrets)
        return _with_secret_urls(load_config(cache.git.root).team, secrets)
    except (EpcvError, OSError):
        return TeamSettings()


def _with_secret_urls(team: TeamSettings, secrets: Mapping[str, str]) -> TeamSettings:
    """Put its URL in place of each `$VARIABLE`. If a worker exported them, other repositories' runs would have them."""
    urls = {f"${variable}": value for variable, value in secrets.items() if "://" in value}
    return team.model_copy(update={"notify": [urls.get(target, target) for target in team.notify]})


def _shortened(body: str) -> str:
    lines = [one_line(line, 400) for line in body.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES} more lines"]
    return "\n".join(lines)
