"""Telling people who are not watching. A notification that fails never fails a run."""

from collections.abc import Callable

from epcv.config.team import Event, TeamSettings
from epcv.errors import ServiceError
from epcv.text import one_line
from epcv.workspace.masking import mask


def announce(team: TeamSettings, event: Event, subject: str, body: str, url: str, warn: Callable[[str], None]) -> None:
    if not team.notify or event not in team.notify_on:
        return
    from epcv.blocks.notify import Notice, send

    lines = [one_line(line, 400) for line in mask(body).splitlines() if line.strip()]
    more = [f"… and {len(lines) - 30} more lines"] if len(lines) > 30 else []
    notice = Notice(event, one_line(mask(subject)), "\n".join([*lines[:30], *more]), url)
    for target in team.notify:
        try:
            send(notice, target)
        except ServiceError as error:
            warn(str(error))
