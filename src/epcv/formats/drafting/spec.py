"""The exploration and the specification."""

import re
from pathlib import Path

from epcv.change.replies import Complexity, ExplorerReply, Requirement, Specification
from epcv.files import Edit, write_text
from epcv.formats.craftsman.folder import survey
from epcv.formats.markup import markdown
from epcv.formats.markup.jira import to_jira
from epcv.formats.markup.prose import bullets, line, parts, prose
from epcv.formats.source import load, refusal
from epcv.text import clip

_USER_FACING = "(user-facing)"
_REQUIREMENT = re.compile(
    r"\s*(?:(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?)?(?:\*\*R(\d{1,9})[:.]?\*\*|R(\d{1,9})(?=[:.]\s| \(user))(.*)", re.I
)


def write_exploration(folder: Path, title: str, reply: ExplorerReply, request: str) -> None:
    exploration = {
        "Request": "\n".join(f"> {row}".rstrip() for row in prose(clip(request, 4000)).split("\n")),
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
    """Where a person has overruled the explorer."""
    if complexity and (path := folder / "01-exploration.md").is_file():
        document = load(path)
        if stated := re.search(r"^\*\*Complexity\*\*: (\w+)", document.text, re.MULTILINE):
            document.save([Edit(*stated.span(1), complexity)])


def _specification(spec: Specification, summary: str) -> str:
    requirements = "\n".join(
        f"- **R{number}**{f' {_USER_FACING}' if requirement.user_facing else ''}: {line(requirement.text)}"
        for number, requirement in enumerate(spec.requirements, 1)
    )
    sections = {
        "Overview": prose(spec.overview or summary),
        "Functional Requirements": parts(
            {"Core Functionality": requirements, "Edge Cases": bullets(spec.edge_cases)}, 3
        ),
        "Non-Functional Requirements": bullets(spec.non_functional),
        "Integration Points": bullets(spec.integration_points),
        "Constraints and Assumptions": bullets(spec.constraints),
        "Out of Scope": bullets(spec.out_of_scope),
        "Success Criteria": bullets(spec.success_criteria),
        "Open Questions": bullets(spec.open_questions),
    }
    return parts({name: _mentions_only(text, requirements) for name, text in sections.items()})


def _mentions_only(text: str, requirements: str) -> str:
    """A line such as `R1: …` in any other list refers to a requirement, and must not read as a second one."""
    own = set(requirements.split("\n"))
    return "\n".join(
        re.sub(r"(?:\*\*)?([Rr]\d+)([:.]?)(?:\*\*)?", r"(\1)\2", row.text, count=1)
        if row.kind == "text" and row.text not in own and _REQUIREMENT.match(row.text)
        else row.text
        for row in markdown.scan(text)
    )


def refresh_jira(folder: Path) -> None:
    """Render the Jira file again, from the specification as it now reads."""
    if source := survey(folder).specification:
        write_text(source.with_suffix(".jira.txt"), to_jira(load(source).text))


def read_requirements(folder: Path) -> dict[str, Requirement]:
    if not (source := survey(folder).specification):
        return {}
    document = load(source)
    lines = markdown.scan(document.text)
    found: dict[str, Requirement] = {}
    for index, row in enumerate(lines):
        if row.kind != "text" or not (match := _REQUIREMENT.match(row.text)):
            continue
        name, text = f"R{int(match[1] or match[2])}", match[3].strip()
        if name in found:
            raise refusal(document, row.start, f"there are two requirements {name}. Give each its own number.")
        for more in lines[index + 1 :]:
            if not more.text[:1].isspace() or not more.text.strip() or _REQUIREMENT.match(more.text):
                break
            text += f" {more.text.strip()}"
        marker = re.match(r"[*_]*\(user[- ]facing\)[*_]*", text, re.IGNORECASE)
        text = re.sub(r"^\s*[:.—–-]\s", "", text[marker.end() if marker else 0 :] + " ").strip()
        if text:
            found[name] = Requirement(text=text, user_facing=bool(marker))
    return found
