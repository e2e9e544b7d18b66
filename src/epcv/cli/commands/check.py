"""`epcv check`."""

import contextlib
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from epcv.cli.output import print_json, say, warn
from epcv.errors import Exit
from epcv.text import one_line, plain

if TYPE_CHECKING:
    from epcv.check.result import CheckResult

_LINES_OF_DETAIL = 25


def check(
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What to compare with, and whose epcv.toml counts. Default: the main branch."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 for a concern too.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Say what each rule looked at.")] = False,
) -> None:
    """Apply the evidence rules to this branch and its uncommitted edits. It needs no plan, model or server."""
    from epcv.check import github
    from epcv.check.branch import check_branch
    from epcv.workspace.git.commands import Git

    git = Git.require(Path.cwd())
    with _progress() as on_activity:
        result = check_branch(git, base, on_activity)

    if as_json:
        print_json(result.as_json())
    elif github.in_actions():
        say(github.without_commands(_as_text(result, verbose=verbose)))
    else:
        say(_as_text(result, verbose=verbose))

    if github.in_actions():
        # The runner reads both streams, and standard output must stay JSON.
        show = warn if as_json else say
        for annotation in github.annotations(result, strict=strict):
            show(annotation)
        github.write_step_summary(result)
    if not result.passes(strict=strict):
        raise typer.Exit(Exit.FAILED)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[str], None]]:
    """Yield a function that shows what is going on, in one passing line, if a person is watching."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("") as status:
        yield lambda activity: status.update(Text(plain(activity), no_wrap=True, overflow="ellipsis"))


def _as_text(result: "CheckResult", *, verbose: bool) -> str:
    """Return a line for each finding, in the form that editors jump to, and then a summary."""
    from epcv.check.result import place_of

    lines = []
    for rule, finding in result.findings:
        line = f"{finding.level}: {finding.message} [{rule}]"
        if finding.path:
            line = f"{place_of(finding)}: {line}"
        lines.append(line.replace("\n", " "))
        if finding.detail:
            lines.append(textwrap.indent(_shortened(finding.detail, verbose=verbose), "    "))
    if lines:
        lines.append("")

    if verbose:
        for ruled in result.rules:
            lines.append(f"{ruled.rule}: {ruled.outcome}. {one_line(ruled.note, len(ruled.note) + 1)}".rstrip())
    lines.append(result.summary)
    return "\n".join(lines)


def _shortened(detail: str, *, verbose: bool) -> str:
    """Return the end of a command's output, where runners sum up."""
    lines = detail.splitlines()
    if verbose or len(lines) <= _LINES_OF_DETAIL:
        return detail
    return "\n".join(["… (--verbose shows more)", *lines[-_LINES_OF_DETAIL:]])
