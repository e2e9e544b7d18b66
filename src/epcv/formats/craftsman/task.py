"""One Craftsman task file."""

import re
from dataclasses import dataclass
from typing import Any

from epcv.change.plan import Task
from epcv.files import Document
from epcv.formats.failing_tests import wants_failing_test
from epcv.formats.fields import commands_in, commit_type_of, paths_in, risk_of
from epcv.formats.markup import markdown
from epcv.formats.markup.jsonc import as_list, as_text
from epcv.formats.markup.markdown import BULLET, RULE, Line, field_of, sections, words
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
_PROOF = r"(?:\d+ )?proofs?(?: commands?| optional)?"
_FILES = (
    r"(?:\d+ )?(?:files(?: (?:to|modified|created|changed|affected)\b(?! (?:read|reference|avoid|not|keep)).*)?"
    r"|(?:affected|target) files)"
)
_BOOKKEEPING = re.compile(
    r"(?:\s*\d+[.)]|\s*[-*]|#+ \d+\.)\s+\**(?:(?:update|mark|set)\b.{0,60}\bprogress\.(?:md|json)"
    r"|run `(?:uv run .*)?craftsman agent"
    r"|(?:final |git )?commit\**(?::|\.?$| with\b| met\b| using\b| (?:the |your |all )?changes\b))",
    re.IGNORECASE,
)


@dataclass(frozen=True, eq=False)
class TaskFile:
    task: Task
    """Without id, status, phase or dependencies: those depend on the rest of the folder."""
    number: str
    """As the title gives it, if it does."""
    depends: str | None
    phase: tuple[str, str] | None
    feedback: str
    has_criteria: bool


def phase_of(text: str) -> tuple[str, str] | None:
    """The label and title in `Phase 2: Name`."""
    match = _PHASE.match(text)
    return (match[1].lower().lstrip("0") or "0", match[2].strip()) if match else None


def parse_task_file(document: Document) -> TaskFile:
    lines, front = _without_front_matter(document)
    # In a code block, conflict markers may be the task's own subject.
    if any(line.kind == "text" and line.text.startswith("<<<<<<< ") for line in lines):
        refuse_conflicts(document)
    lines, feedback = _without_feedback(lines)
    heading = next((line for line in lines if 0 < line.level < 3 and _TITLE.match(line.title)), None)
    numbered = _TITLE.match(heading.title) if heading else None
    body_start = next((line.start for line in lines if line.level > 1 and line is not heading), len(document.text))
    header = [line for line in lines if line.start < body_start] + sections(lines, "metadata|meta")
    fields = dict(map(field_of, reversed(header)))
    fields = {name: as_text(value) for name, value in front.items()} | fields
    title = numbered[2] if numbered else fields.get("title") or markdown.first_title(lines)
    text = _text(lines, statuses={line.start for line in header if field_of(line)[0] == "status"})
    criteria = markdown.items(sections(lines, r"(?:\d+ )?acceptance(?: criteri[ao]\w*.*)?"))
    task = Task(
        id="",
        title=title,
        text=text,
        files=paths_in(sections(lines, _FILES)) or tuple(filter(None, map(as_text, as_list(front.get("files"))))),
        criteria=tuple(criteria) or ((text,) if text else ()),
        proof=_proof(document, sections(lines, _PROOF)),
        risk=risk_of(fields.get("risk") or fields.get("risk level", "")),
        commit_type=commit_type_of(fields.get("type", "")),
        test_first=wants_failing_test(title, criteria),
    )
    number = numbered[1] if numbered else ""
    depends = _depends(document, lines, body_start, front)
    return TaskFile(task, number, depends, phase_of(fields.get("phase", "")), feedback, bool(criteria))


def _without_front_matter(document: Document) -> tuple[list[Line], dict[str, Any]]:
    lines = markdown.scan_unwrapped(document.text)
    block = re.match(r"\s*---[ \t]*\n(\w+:.*?\n)---[ \t]*(?:\n|$)", document.text, re.DOTALL)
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
    front = {words(str(name)): value for name, value in values.items()} if isinstance(values, dict) else {}
    return [line for line in lines if line.start >= block.end()], front


def _without_feedback(lines: list[Line]) -> tuple[list[Line], str]:
    kept: list[Line] = []
    feedback: list[Line] = []
    titles = [index for index, line in enumerate(lines) if line.level == 1 and _TITLE.match(line.title)]
    index = 0
    while index < len(lines):
        line, end = lines[index], index
        if line.level and _FEEDBACK.match(words(line.title)):
            if titles and index < titles[0]:
                end = titles[0]
            else:
                # Feedback below the title may be followed by the metadata, with no heading between.
                later = range(index + 1, len(lines))
                ends = (at for at in later if 0 < lines[at].level <= max(line.level, 2) or _is_metadata(lines[at]))
                end = next(ends, len(lines))
        elif (
            line.kind == "text"
            and re.match(r">\s*(#|\*\*)", line.text)
            and _FEEDBACK.match(words(line.text).lstrip("# "))
        ):
            end = next((at for at in range(index, len(lines)) if not lines[at].text.startswith(">")), len(lines))
        if end == index:
            kept.append(line)
        feedback += lines[index:end]
        index = max(end, index + 1)
    return kept, markdown.joined(feedback)


def _is_metadata(line: Line) -> bool:
    return line.text.startswith("**") and field_of(line)[0] in _METADATA


def _text(lines: list[Line], statuses: set[int]) -> str:
    """The same text whatever has been ticked, and wherever feedback stood."""
    rows: list[str] = []
    for line in lines:
        if line.kind != "text":
            rows.append(line.text)
        elif line.text.strip() and not RULE.match(line.text) and line.start not in statuses:
            row = re.sub(r"^(\s*(?:[-*+]|\d+[.)])\s+)\[[xX]\]", r"\1[ ]", line.text.rstrip())
            rows.append(
                f"{row} (Leave this to epcv, which keeps the progress and commits.)" if _BOOKKEEPING.match(row) else row
            )
        elif rows and rows[-1] and line.start not in statuses:
            rows.append("")
    return "\n".join(rows).strip()


def _proof(document: Document, lines: list[Line]) -> tuple[str, ...]:
    for line in lines:
        if line.kind == "text" and markdown.FENCE.match(line.text):
            raise refusal(document, line.start, "this block of proof commands is never closed. End it with ```.")
    commands = commands_in(lines)
    unused = [line for line in lines if line.kind == "code" and line.text.strip()[:1] not in "#"]
    if unused and not commands:
        raise refusal(
            document, unused[0].start, "this proof is not marked as shell commands. Open its block with ```sh."
        )
    return commands


def _depends(document: Document, lines: list[Line], body_start: int, front: dict[str, Any]) -> str | None:
    stated = [
        (index, value)
        for index, line in enumerate(lines)
        if line.start < body_start or "**depends on" in line.text[:20].lower()
        for label, value in [field_of(line)]
        if label in _DEPENDS
    ]
    if not stated:
        if (name := next((name for name in _DEPENDS if name in front), None)) is not None:
            return ", ".join(map(as_text, as_list(front[name])))
        listed = [line.text for line in sections(lines, "depends on|(?:task )?dependencies") if line.kind == "text"]
        named = [
            match[1] for row in listed if (match := re.match(r"[-*+\s]*(?:depends on:?\s*)?(tasks? \d.*)", row, re.I))
        ]
        # "Prerequisites" may as well be tools, so they count only where they name a task.
        fields = (field_of(line) for line in lines if line.start < body_start)
        named += [value for label, value in fields if label in _PREREQUISITES and re.match(r"tasks? #?\d", value, re.I)]
        return "; ".join(named) or None
    index, value = stated[0]
    for other, other_value in stated[1:]:
        if lines[other].start < body_start and other_value != value:
            raise refusal(
                document, lines[other].start, "the task's dependencies are given twice. Put them on one line."
            )
    for line in lines[index + 1 :]:
        bullet = BULLET.match(line.text)
        if line.level or field_of(line)[0] in (*_METADATA, "phase", "risk", "status"):
            break
        if bullet and not BULLET.match(lines[index].text):
            value = f"{value}; {bullet[2]}".lstrip("; ")
        elif value.endswith((",", " and")):
            value += f" {line.text.strip()}"
        elif value or line.text.strip():
            break
    return value
