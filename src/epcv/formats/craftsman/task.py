"""Reading one Craftsman task file."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from epcv.change.plan import Task
from epcv.files import Document
from epcv.formats.commands import commands_in
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import commit_type_of, risk_of
from epcv.formats.markup import markdown
from epcv.formats.markup.jsonc import as_list, as_text, as_texts
from epcv.formats.markup.markdown import BULLET, RULE, Line, field_of, label_of, sections, words
from epcv.formats.path_lists import paths_in
from epcv.formats.source import refusal, refuse_conflicts

_TITLE = re.compile(r"[^\w]*task\s*#?T?(\d+(?:[.-]\d+)?[a-z]?)\b\**\s*(?:[:：.—–-]\s*)?(.*)", re.IGNORECASE)
_PHASE = re.compile(
    r"[^\w]*(?:(?:phase|fase)[\s_-]*)?(\d{1,9}(?:\.\d+)?[a-z]?|[a-z])\b"
    r"\**\s*(?:[:：.—–-]\s*)?(.*)",
    re.IGNORECASE,
)
_FEEDBACK = re.compile(
    r"(?:(?:task|phase|latest|previous) )?(?:inspector|inspection) (?:feedback|results?|re review|review"
    r"|notes?|verdict|report)\b|rework evidence\b"
)
_DEPENDS = ("depends on", "depends", "dependencies", "dependency", "depends upon", "blocked by")
_PREREQUISITES = ("prerequisites", "prerequisite", "requires")
_METADATA = (*_DEPENDS, "estimated complexity", "type")
_CRITERIA = r"(?:\d+ )?acceptance(?: criteri[ao]\w*.*)?"
_PROOF = r"(?:\d+ )?proofs?(?: commands?| optional)?"
_FILES = (
    r"(?:\d+ )?(?:files(?: (?:to|modified|created|changed|affected)\b(?! (?:read|reference|avoid|not|keep)).*)?"
    r"|(?:affected|target) files)"
)
# A step of Craftsman's template that tells the coder to update the progress or to commit.
_BOOKKEEPING = re.compile(
    r"(?:\s*\d+[.)]|\s*[-*]|#+ \d+\.)\s+\**(?:(?:update|mark|set)\b.{0,60}\bprogress\.(?:md|json)"
    r"|run `(?:uv run .*)?craftsman agent"
    r"|(?:final |git )?commit\**(?::|\.?$| with\b| met\b| using\b| (?:the |your |all )?changes\b))",
    re.IGNORECASE,
)
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(\w+:.*?\n)---[ \t]*(?:\n|$)", re.DOTALL)
_TICKED_BOX = re.compile(r"^(\s*(?:[-*+]|\d+[.)])\s+)\[[xX]\]")
_LISTED_DEPENDENCY = re.compile(r"[-*+\s]*(?:depends on:?\s*)?(tasks? \d.*)", re.IGNORECASE)


class PhaseName(NamedTuple):
    """The two parts of `Phase 2: Name`."""

    label: str
    """A number without leading zeros, or a letter in lower case."""
    title: str


@dataclass(frozen=True, eq=False)
class TaskFile:
    """What one task file says."""

    task: Task
    """Without id, status, phase or dependencies: those depend on the rest of the folder."""
    number: str
    """As the title gives it, if it does."""
    depends: str | None
    """The value of `Depends on`, or None if the file states no dependencies."""
    phase: PhaseName | None
    feedback: str
    """What an inspector wrote into the file."""
    has_criteria: bool


def phase_of(text: str) -> PhaseName | None:
    """Return the label and title in text such as `Phase 2: Name` or `2`."""
    match = _PHASE.match(text)
    if not match:
        return None
    label = match[1].lower().lstrip("0") or "0"
    return PhaseName(label, match[2].strip())


def parse_task_file(document: Document) -> TaskFile:
    """Read a task file. Every part of it is optional."""
    lines, front_matter = _split_front_matter(document)
    # In a code block, conflict markers may be the task's own subject.
    if any(line.kind == "text" and line.text.startswith("<<<<<<< ") for line in lines):
        refuse_conflicts(document)
    lines, feedback = _split_feedback(lines)

    heading = next((line for line in lines if line.level in (1, 2) and _TITLE.match(line.title)), None)
    body_start = next((line.start for line in lines if line.level > 1 and line is not heading), len(document.text))
    header = [line for line in lines if line.start < body_start] + sections(lines, "metadata|meta")
    fields = _fields(header, front_matter)
    if heading and (numbered := _TITLE.match(heading.title)):
        number, title = numbered.groups()
    else:
        number = ""
        title = fields.get("title") or markdown.first_title(lines)

    status_lines = {line.start for line in header if label_of(line) == "status"}
    text = _stable_text([line for line in lines if line.start not in status_lines])
    listed_criteria = markdown.items(sections(lines, _CRITERIA))
    criteria = tuple(listed_criteria)
    if text and not criteria:
        criteria = (text,)
    task = Task(
        id="",
        title=title,
        text=text,
        files=paths_in(sections(lines, _FILES)) or as_texts(front_matter.get("files")),
        criteria=criteria,
        proof=_proof(document, sections(lines, _PROOF)),
        risk=risk_of(fields.get("risk") or fields.get("risk level", "")),
        commit_type=commit_type_of(fields.get("type", "")),
        test_first=wants_failing_test(title, listed_criteria),
    )
    return TaskFile(
        task=task,
        number=number,
        depends=_depends(document, lines, body_start, front_matter),
        phase=phase_of(fields.get("phase", "")),
        feedback=feedback,
        has_criteria=bool(listed_criteria),
    )


def _split_front_matter(document: Document) -> tuple[list[Line], dict[str, Any]]:
    """Return the lines after any YAML front matter, and its values by the `words` of their keys."""
    lines = markdown.scan_unwrapped(document.text)
    block = _FRONT_MATTER.match(document.text)
    if not block:
        return lines, {}
    import yaml

    try:
        # The base loader keeps `010` as written.
        values = yaml.load(block[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        offset = getattr(getattr(error, "problem_mark", None), "index", 0)
        cause = getattr(error, "problem", "it cannot be read")
        raise refusal(document, block.start(1) + offset, f"the front matter is not valid YAML: {cause}.") from None
    body = [line for line in lines if line.start >= block.end()]
    if not isinstance(values, dict):
        return body, {}
    return body, {words(str(name)): value for name, value in values.items()}


def _fields(header: list[Line], front_matter: dict[str, Any]) -> dict[str, str]:
    """Return each field's value by its label. The first line with a label counts, and wins over the front matter."""
    fields = {name: as_text(value) for name, value in front_matter.items()}
    fields.update(map(field_of, reversed(header)))
    return fields


def _split_feedback(lines: list[Line]) -> tuple[list[Line], str]:
    """Return the task's own lines, and the text of the inspector's feedback among them."""
    title_index = next((index for index, line in enumerate(lines) if line.level == 1 and _TITLE.match(line.title)), 0)
    own = []
    feedback = []
    index = 0
    while index < len(lines):
        end = _feedback_end(lines, index, title_index)
        if end is None:
            own.append(lines[index])
            index += 1
        else:
            feedback += lines[index:end]
            index = end
    return own, markdown.joined(feedback)


def _feedback_end(lines: list[Line], index: int, title_index: int) -> int | None:
    """Return the index after the feedback, if feedback begins at `index`."""
    line = lines[index]
    later = range(index + 1, len(lines))
    if line.level and _FEEDBACK.match(words(line.title)):
        if index < title_index:
            return title_index
        # Feedback below the title may be followed by the metadata, with no heading between.
        level = max(line.level, 2)
        return next((at for at in later if 0 < lines[at].level <= level or _is_metadata(lines[at])), len(lines))
    if _opens_quoted_feedback(line):
        return next((at for at in later if not lines[at].text.startswith(">")), len(lines))
    return None


def _opens_quoted_feedback(line: Line) -> bool:
    if line.kind != "text" or not re.match(r">\s*(#|\*\*)", line.text):
        return False
    return bool(_FEEDBACK.match(words(line.text).lstrip("# ")))


def _is_metadata(line: Line) -> bool:
    return line.text.startswith("**") and label_of(line) in _METADATA


def _stable_text(lines: list[Line]) -> str:
    """Return the text that agents get of a task, from its lines without the inspector's feedback.

    Boxes are cleared and blank lines are evened out, so that the text stays the same as the work goes on. A line that
    tells the coder to commit or to keep the progress gets a note that epcv does that.
    """
    rows: list[str] = []
    for line in lines:
        if line.kind != "text":
            rows.append(line.text)
        elif line.text.strip() and not RULE.match(line.text):
            row = _TICKED_BOX.sub(r"\1[ ]", line.text.rstrip())
            if _BOOKKEEPING.match(row):
                row += " (Leave this to epcv, which keeps the progress and commits.)"
            rows.append(row)
        elif rows and rows[-1]:
            # A run of blank lines and rules becomes one blank line.
            rows.append("")
    return "\n".join(rows).strip()


def _proof(document: Document, lines: list[Line]) -> tuple[str, ...]:
    """Return the commands of the Proof section. Raise PlanError for a code block that would silently not run."""
    for line in lines:
        if line.kind == "text" and markdown.FENCE.match(line.text):
            raise refusal(document, line.start, "this block of proof commands is never closed. End it with ```.")
    commands = commands_in(lines)
    if commands:
        return commands
    for line in lines:
        text = line.text.strip()
        if line.kind == "code" and text and not text.startswith("#"):
            raise refusal(
                document, line.start, "this proof is not marked as shell commands. Open its block with ```sh."
            )
    return ()


def _depends(document: Document, lines: list[Line], body_start: int, front_matter: dict[str, Any]) -> str | None:
    """Return what a `Depends on` field says, or else the front matter, or else a section or the prerequisites."""
    field = _depends_field(document, lines, body_start)
    if field is not None:
        return field
    for name in _DEPENDS:
        if name in front_matter:
            return ", ".join(map(as_text, as_list(front_matter[name])))
    section = sections(lines, "depends on|(?:task )?dependencies")
    named = [match[1] for _, match in markdown.matching_lines(section, _LISTED_DEPENDENCY)]
    for label, value in (field_of(line) for line in lines if line.start < body_start):
        # "Prerequisites" may as well be tools, so they count only where they name a task.
        if label in _PREREQUISITES and re.match(r"tasks? #?\d", value, re.I):
            named.append(value)
    return "; ".join(named) or None


def _depends_field(document: Document, lines: list[Line], body_start: int) -> str | None:
    """Return the value of the first `Depends on` field. Raise PlanError if the header has another that differs."""
    indexes = [index for index, line in enumerate(lines) if _is_depends_field(line, body_start)]
    if not indexes:
        return None
    first = indexes[0]
    _, value = field_of(lines[first])
    for index in indexes[1:]:
        line = lines[index]
        _, other_value = field_of(line)
        if line.start < body_start and other_value != value:
            raise refusal(document, line.start, "the task's dependencies are given twice. Put them on one line.")
    return _continued_value(lines, first)


def _is_depends_field(line: Line, body_start: int) -> bool:
    """Return whether a line states the dependencies. Below the header, only a bold `Depends on` does."""
    if line.start >= body_start and "**depends on" not in line.text[:20].lower():
        return False
    return label_of(line) in _DEPENDS


def _continued_value(lines: list[Line], index: int) -> str:
    """Return the value of the field at `index`, with the list or the wrapped lines that continue it."""
    _, value = field_of(lines[index])
    is_list_item = BULLET.match(lines[index].text)
    for line in lines[index + 1 :]:
        if line.level or label_of(line) in (*_METADATA, "phase", "risk", "status"):
            break
        bullet = BULLET.match(line.text)
        if bullet and not is_list_item:
            value = f"{value}; {bullet[2]}".lstrip("; ")
        elif value.endswith((",", " and")):
            value += f" {line.text.strip()}"
        elif value or line.text.strip():
            break
    return value
