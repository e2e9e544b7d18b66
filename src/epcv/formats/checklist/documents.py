"""The documents beside a checklist. A task is only a line or two, so its coder needs them."""

from pathlib import Path
from typing import NamedTuple

from epcv.formats.source import find, text_of
from epcv.text import clip

_NAMES = ("proposal.md", "requirements.md", "bugfix.md", "design.md")
"""Kiro's and OpenSpec's, in the order in which to read them."""
_LONGEST = 80_000
_MOST_SPECS = 50


class Documents(NamedTuple):
    specification: str
    """spec-kit's spec.md."""
    design: str
    """spec-kit's plan.md."""
    others: str
    """The rest, each under its name, and cut to a bound."""
    files: list[Path]


def read_documents(plan: Path, *, spec_kit: bool) -> Documents:
    """Read the documents beside a plan. With `spec_kit`, its plan.md is the design, and not another plan."""
    specification = _beside(plan, "spec.md")
    design = _beside(plan, "plan.md") if spec_kit else None
    others = _other_files(plan)
    share = _LONGEST // max(len(others), 1)
    texts = [f"From {file.relative_to(plan.parent).as_posix()}:\n\n{clip(text_of(file), share)}" for file in others]
    files = [file for file in (specification, design, *others) if file]
    return Documents(text_of(specification), text_of(design), "\n\n".join(texts), files)


def is_document_of_tasks_file(path: Path) -> bool:
    """Return whether a file goes with the tasks.md beside it, so that its own boxes are no plan."""
    return path.name.lower() in ("spec.md", "plan.md", *_NAMES) and find(path.parent, "tasks.md") is not None


def _other_files(plan: Path) -> list[Path]:
    files = [file for name in _NAMES if (file := _beside(plan, name))]
    # Beside any other tasks.md, a folder of that name holds the specifications of other features.
    if plan.name.lower() != "tasks.md" or _beside(plan, "proposal.md"):
        specs = sorted(file for file in (plan.parent / "specs").rglob("*.md") if file.is_file())
        files += specs[:_MOST_SPECS]
    return files


def _beside(plan: Path, name: str) -> Path | None:
    """Return the file of this name beside the plan, unless it is the plan itself."""
    file = find(plan.parent, name)
    return None if file == plan else file
