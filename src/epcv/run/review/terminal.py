"""A review as plain text. However large the change, it has at most 40 lines."""

import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from epcv.run.review.model import ChangedFile, Remark, Review
from epcv.text import counted, one_line

_NARROWEST = 40


@dataclass(frozen=True)
class _Room:
    """How many lines each part may take."""

    reasons: int
    attention: int
    files: int


_ONE_SCREEN = _Room(reasons=6, attention=14, files=8)
_SHORT = _Room(reasons=6, attention=6, files=0)


def review_text(review: Review, width: int = 100, *, short: bool = False) -> str:
    """Return the review. The `short` form, with which a run ends, lists no files."""
    room = _SHORT if short else _ONE_SCREEN
    width = max(width, _NARROWEST)
    name = shlex.quote(review.state.change)
    heading = ": ".join(dict.fromkeys([review.state.change, review.title]))
    lines = [one_line(heading, width), f"{review.headline} {review.tally}."]
    lines += _listed(review.reasons(), width, room.reasons)

    lines.append("")
    if review.attention:
        lines.append(f"Needs attention ({len(review.attention)}):")
        lines += _listed([_described(remark) for remark in review.attention], width, room.attention)
    else:
        lines.append("No concerns or warnings.")

    lines.append("")
    work = f"Work: {review.work}"
    if review.mutants:
        work += f"; {counted(len(review.mutants), 'mutant')} survived"
    lines.append(work)
    lines += _diffstat(review.work.files, width, room.files)
    lines.append(f"Spend: {review.status.spend()}")

    lines.append("")
    if not short:
        lines.append(f"See all of it: epcv review {name} --html review.html (or --diff, or --json)")
    lines += [f"{words}: {command}" for words, command in review.next_steps()]
    return "\n".join(lines)


def _described(remark: Remark) -> str:
    if remark.place:
        return f"{remark.label}, {remark.place}: {remark.message}"
    return f"{remark.label}: {remark.message}"


def _listed(items: Sequence[str], width: int, room: int) -> list[str]:
    """Return the items as a list within `room` lines. They share the lines, and those that get none are counted."""
    shown = items
    if len(items) > room:
        shown = items[: room - 1]
    most_lines = max(room // max(len(shown), 1), 1)
    lines = []
    for item in shown:
        text = one_line(item, most_lines * width)
        if most_lines == 1:
            lines.append(f"  - {one_line(text, width - 4)}")
        else:
            lines += textwrap.wrap(
                text,
                width,
                initial_indent="  - ",
                subsequent_indent="    ",
                max_lines=most_lines,
                placeholder=" …",
                break_on_hyphens=False,
            )
    if len(shown) < len(items):
        lines.append(f"  and {len(items) - len(shown)} more")
    return lines


def _diffstat(files: Sequence[ChangedFile], width: int, room: int) -> list[str]:
    """Return a line for each file, or for the largest that fit."""
    if not room:
        return []
    shown = list(files)
    if len(files) > room:
        shown = sorted(files, key=lambda file: file.added + file.removed, reverse=True)[: room - 1]
    sizes = ["binary" if file.binary else f"+{file.added} -{file.removed}" for file in shown]
    column = max(map(len, sizes), default=0)
    lines = []
    for file, size in zip(shown, sizes, strict=True):
        lines.append(f"  {size:<{column}}  {one_line(file.path, width - column - 4)}")
    if len(shown) < len(files):
        lines.append(f"  and {len(files) - len(shown)} more")
    return lines
