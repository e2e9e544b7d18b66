"""`epcv overview`."""

from typing import Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import print_json, say, show_table, warn


def overview(
    days: Annotated[int, Option(min=1, max=3650, help="How far back to look for runs that have ended.")] = 14,
    as_json: arg.AsJson = False,
    local: arg.Local = False,
) -> None:
    """Show every repository on the server: what waits for whom, what runs, what failed, and spend."""
    from epcv.server.api import Api
    from epcv.server.connection import connect
    from epcv.team.overview import ARTIFACT_KEY, COLUMNS, read_overview, summary

    with Api(connect(local=local, say=warn)) as api:
        found = read_overview(api, days)
    if as_json:
        print_json(found.as_json())
        return
    say(found.headline())
    for name, entries in found.repositories.items():
        say(f"\n{name}: {summary(entries)}")
        if entries:
            show_table(COLUMNS, [entry.cells() for entry in entries])
    if found.entries:
        say(f"\nIn the UI, with a link to each run: {api.connection.page_url(f'artifacts/key/{ARTIFACT_KEY}')}")
