"""Writing the exploration and the specification, and reading the requirements back."""

import re
from pathlib import Path

from epcv.change.replies import Complexity, ExplorerReply, Requirement, Specification
from epcv.files import Edit, write_text
from epcv.formats.craftsman.folder import read_folder
from epcv.formats.markup import markdown
from epcv.formats.markup.jira import to_jira
from epcv.formats.markup.prose import bullets, line, parts, prose
from epcv.formats.source import load, refusal
from epcv.text import clip

_USER_FACING = "(user-facing)"
_REQUIREMENT = re.compile(
    r"\s*(?:(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?(?:\*\*R(\d{1,9})[:.]?\*\*|R(\d{1,9})(?=[:.]\s| \(user))(.*)", re.I
)
_REQUIREMENT_NAME = re.compile(r"(?:\*\*)?([Rr]\d+)([:.]?)(?:\*\*)?")


def write_exploration(folder: Path, title: str, reply: ExplorerReply, request: str) -> None:
    """Write what the explorer found, the specification, and its copy for Jira."""
    request_rows = prose(clip(request, 4000)).split("\n")
    exploration = {
        "Request": "\n".join(f"> {row}".rstrip() for row in request_rows),
        "Summary": prose(reply.summary),
        "Findings": bullets(reply.findings),
        "Risks": bullets(reply.risks),
        "Questions": bullets(question.question for question in reply.questions),
    }
    head = f"# Exploration: {line(title)}\n\n**Complexity**: {reply.complexity}"
    write_text(folder / "01-exploration.md", f"{head}\n\n{parts(exploration)}\n")
    text = _specification(reply.specification or Specification(), reply.summary)
    write_text(folder / "01-specification.md", f"# Specification: {line(title)}\n\n{text}\n")
    refresh_jira(folder)


def set_complexity(folder: Path, complexity: Complexity | None) -> None:
    """Change the complexity that the exploration states, after a person has overruled the explorer."""
    path = folder / "01-exploration.md"
    if not complexity or not path.is_file():
        return
    document = load(path)
    stated = re.search(r"^\*\*Complexity\*\*: (\w+)", document.text, re.MULTILINE)
    if stated:
        document.save([Edit(stated.start(1), stated.end(1), complexity)])


def refresh_jira(folder: Path) -> None:
    """Render the Jira file again, from the specification as it now reads."""
    source = read_folder(folder).specification
    if source:
        write_text(source.with_suffix(".jira.txt"), to_jira(load(source).text))


def _specification(spec: Specification, summary: str) -> str:
    requirements = [_requirement_line(number, item) for number, item in enumerate(spec.requirements, 1)]
    functional = {"Core Functionality": "\n".join(requirements), "Edge Cases": bullets(spec.edge_cases)}
    sections = {
        "Overview": prose(spec.overview or summary),
        "Functional Requirements": parts(functional, level=3),
        "Non-Functional Requirements": bullets(spec.non_functional),
        "Integration Points": bullets(spec.integration_points),
        "Constraints and Assumptions": bullets(spec.constraints),
        "Out of Scope": bullets(spec.out_of_scope),
        "Success Criteria": bullets(spec.success_criteria),
        "Open Questions": bullets(spec.open_questions),
    }
    return parts({name: _escape_mentions(text, requirements) for name, text in sections.items()})


def _requirement_line(number: int, requirement: Requirement) -> str:
    label = f"**R{number}**"
    if requirement.user_facing:
        label += f" {_USER_FACING}"
    return f"- {label}: {line(requirement.text)}"


def _escape_mentions(text: str, requirements: list[str]) -> str:
    """Write `R1:` as `(R1):` on each line that only refers to a requirement, so that it is not read as a second one."""
    rows = []
    for row in markdown.scan(text):
        if row.kind == "text" and _REQUIREMENT.match(row.text) and row.text not in requirements:
            rows.append(_REQUIREMENT_NAME.sub(r"(\1)\2", row.text, count=1))
        else:
            rows.append(row.text)
    return "\n".join(rows)


def read_requirements(folder: Path) -> dict[str, Requirement]:
    """Return the specification's requirements as they now read, by names such as `R1`."""
    source = read_folder(folder).specification
    if not source:
        return {}
    document = load(source)
    lines = markdown.scan(document.text)
    found: dict[str, Requirement] = {}
    for index, match in markdown.matching_lines(lines, _REQUIREMENT):
        name = f"R{int(match[1] or match[2])}"
        if name in found:
            raise refusal(document, lines[index].start, f"there are two requirements {name}. Give each its own number.")
        text = " ".join([match[3].strip(), *_continuation(lines[index + 1 :])])
        marker = re.match(r"[*_]*\(user[- ]facing\)[*_]*", text, re.IGNORECASE)
        if marker:
            text = text[marker.end() :]
        text = re.sub(r"^\s*[:.—–-](?:\s|$)", "", text).strip()
        if text:
            found[name] = Requirement(text=text, user_facing=bool(marker))
    return found


def _continuation(following: list[markdown.Line]) -> list[str]:
    """Return the indented lines that continue a requirement."""
    texts = []
    for row in following:
        if not row.text[:1].isspace() or not row.text.strip() or _REQUIREMENT.match(row.text):
            break
        texts.append(row.text.strip())
    return texts
