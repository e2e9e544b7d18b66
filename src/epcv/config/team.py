"""The `[team]` table. Where it is present, commands first fetch what workers have pushed."""

import re
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from epcv.config.base import Settings

Event = Literal["gate", "failure", "finished"]
NAME = r"[a-z0-9][a-z0-9-]{0,59}"


def _name(text: str) -> str:
    if not re.fullmatch(NAME, text):
        raise ValueError('expected lower-case letters, digits and hyphens, as in "web-shop"')
    return text


def _target(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+|\$[A-Za-z_]\w*|https?://[\w.-]+(:\d+)?([/?]\S*)?", text):
        raise ValueError('expected a block such as "slack-webhook/team", a URL, or "$VARIABLE" holding one')
    return text


class TeamSettings(Settings):
    """The name of a repository's deployments, and who is notified of what."""

    name: Annotated[str, AfterValidator(_name)] | None = None
    """Of the repository's deployments, pool and blocks. Unset, it is made from the remote's URL."""
    notify: list[Annotated[str, AfterValidator(_target)]] = []
    """Notification or Webhook blocks as `type/name`, webhook URLs, or `$VARIABLE` for a URL that is secret."""
    notify_on: list[Event] = list(get_args(Event))
