"""Telling people who are not watching. A notification that fails never fails a run."""

from collections.abc import Callable

from epcv.config.team import Event, TeamSettings
from epcv.errors import ServiceError
from epcv.text import one_line
from epcv.workspace.masking import mask

_MOST_LINES = 30


def announce(team: TeamSettings, event: Event, subject: str, body: str, url: str, warn: Callable[[str], None]) -> None:
    """Send a notice to each of the team's targets, if they want to hear of this kind of event."""
    if not team.notify or event not in team.notify_on:
        return
    from epcv.blocks.notify import Notice, send

    notice = Notice(event, one_line(mask(subject)), _shortened(mask(body)), url)
    for target in team.notify:
        try:
            send(notice, target)
        except ServiceError as error:
            warn(str(error))


def _shortened(body: str) -> str:
    lines = [one_line(line, 400) for line in body.splitlines() if line.strip()]
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"… and {len(lines) - _MOST_LINES} more lines"]
    return "\n".join(lines)
