"""The ticket at the start of a change: fetching it, and posting back to it."""

from pathlib import Path
from typing import Literal

from epcv.blocks.service import Rejected
from epcv.blocks.trackers.choose import tracker_for
from epcv.change.ticket import Ticket, TicketRef, parse_ticket
from epcv.config.model import Config
from epcv.errors import Refused, ServiceError

Post = Literal["specification", "report", "failure report"]


def fetch_ticket(ref: TicketRef, root: Path, config: Config) -> Ticket:
    """Fetch the ticket.

    Raise Refused for a missing ticket or bad credentials, and ServiceError where trying again may help.
    """
    try:
        return tracker_for(ref.site, config).fetch(ref)
    except Rejected as error:
        raise Refused(f"{ref.id} could not be fetched. {error}") from error


def post_to_ticket(url: str, what: Post, markdown: str, change: str, root: Path, config: Config) -> None:
    """Add a comment, unless the ticket has this one already. Whatever goes wrong is a ServiceError."""
    try:
        ref = parse_ticket(url, root, config)
        if not ref:
            raise Refused("That is not a ticket's address.")
        tracker_for(ref.site, config).post_once(ref, what, change, markdown)
    except (Refused, ServiceError) as error:
        raise ServiceError(f"The {what} was not posted to {url}. {error}") from error
