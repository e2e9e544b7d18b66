"""`epcv review`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from epcv.cli import arguments as arg
from epcv.cli.output import print_json, say, show_diff, warn
from epcv.errors import Refused

if TYPE_CHECKING:
    from epcv.run.review.model import Review
    from epcv.workspace.git.commands import Git


def review(
    change: arg.ChangeName,
    diff: Annotated[bool, Option("--diff", help="Show the work as a patch, without the plan's files.")] = False,
    html: Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Write it all as one page.")] = None,
    as_json: arg.AsJson = False,
) -> None:
    """Show what to know before merging: whether it is ready, what needs a person, and what changed."""
    from epcv.run.display import Display
    from epcv.run.lookup.locate import find_change
    from epcv.run.lookup.status import read_status
    from epcv.run.plan.divergence import divergence
    from epcv.run.review.reading import read_review
    from epcv.run.review.terminal import review_text
    from epcv.run.steering import config_or_defaults

    if diff and as_json:
        raise Refused("--diff and --json both print to standard output. Give one of them.")
    found = find_change(change, Path.cwd())
    if notice := divergence(found):
        warn(notice)
    result = read_review(found, config_or_defaults(found.git.root), read_status(found))
    if html:
        _write_page(found.git, result, html)
    if as_json:
        print_json(result.as_json())
    elif diff:
        _show_work(found.git, result)
    elif html:
        say(f"{result.headline} The review is in {html.resolve().as_uri()}")
    else:
        say(review_text(result, Display().width))


def _write_page(git: "Git", result: "Review", file: Path) -> None:
    from epcv.run.review.page import review_page

    try:
        file.write_text(review_page(git, result), encoding="utf-8", errors="replace")
    except OSError as error:
        raise Refused(f"{file} cannot be written: {error.strerror}. Give --html another path.") from error


def _show_work(git: "Git", result: "Review") -> None:
    work = result.work
    if not work.files:
        warn("No file has changed, apart from the plan's.")
    elif sys.stdout.isatty():
        show_diff(git.diff(work.before, work.after, options=["-M"]))
    else:
        # Byte for byte, so that `git apply` takes it.
        sys.stdout.buffer.write(git.patch(work.before, work.after, options=["-M", "--binary"]))
