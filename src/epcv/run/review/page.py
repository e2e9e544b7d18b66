"""A review as one HTML page that loads nothing, and runs no script."""

from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup
from pygments.formatters import HtmlFormatter

from epcv.change.plan import Task, criteria_of
from epcv.change.plan_review import covered
from epcv.change.replies import Criterion
from epcv.change.report import verdict
from epcv.change.state import RuleResult
from epcv.run.review.highlighting import shown_files
from epcv.run.review.model import Remark, Review
from epcv.text import split_at_code, visible
from epcv.workspace.git.commands import Git


@dataclass(frozen=True)
class _ShownTask:
    task: Task
    verdict: str
    criteria: list[tuple[str, Criterion | None]]
    """Each with the verifier's judgement of it, if there is one."""
    rules: list[RuleResult]


@dataclass(frozen=True)
class _Section:
    """A requirement and the tasks that cover it."""

    heading: str
    tasks: list[_ShownTask]


def review_page(git: Git, review: Review) -> str:
    """Return the page."""
    files = shown_files(git, review)
    numbers = {shown.file.path: number for number, shown in enumerate(files, 1)}

    def anchor(remark: Remark) -> str:
        """Return the id of the remark's line in the diff, or else of its file, or nothing."""
        if remark.path not in numbers:
            return ""
        number = numbers[remark.path]
        if remark in files[number - 1].unplaced:
            return f"file-{number}"
        return f"file-{number}-line-{remark.line}"

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(prose=_prose, visible=visible)
    return templates.get_template("page.html.jinja").render(
        review=review,
        sections=_sections(review),
        files=files,
        anchor=anchor,
        light=_token_styles("default"),
        dark=_token_styles("github-dark"),
    )


def _prose(text: str) -> Markup:
    """Return a sentence as HTML, in which only `code` is markup."""
    pieces = []
    for piece, is_code in split_at_code(visible(text)):
        if is_code:
            pieces.append(Markup("<code>{}</code>").format(piece.strip("`").strip()))
        else:
            pieces.append(Markup.escape(piece))
    return Markup().join(pieces)


def _token_styles(style: str) -> Markup:
    rules = HtmlFormatter(style=style).get_token_style_defs(".code")  # type: ignore[no-untyped-call]
    return Markup("\n".join(rules))


def _sections(review: Review) -> list[_Section]:
    """Return a section for each requirement, and one for the tasks that cover none."""
    if not review.plan:
        return []
    tasks = [_shown_task(review, task) for task in review.plan.tasks if task.id in review.state.tasks]
    covers = {shown.task.id: covered([shown.task.text]) & review.requirements.keys() for shown in tasks}
    sections = []
    for name, requirement in review.requirements.items():
        covering = [shown for shown in tasks if name in covers[shown.task.id]]
        sections.append(_Section(f"{name}: {requirement.text}", covering))
    others = [shown for shown in tasks if not covers[shown.task.id]]
    if others:
        sections.append(_Section("Other tasks" if sections else "", others))
    return sections


def _shown_task(review: Review, task: Task) -> _ShownTask:
    record = review.state.tasks[task.id]
    judged = {}
    criteria = list(criteria_of(task))
    if record.verdict:
        judged = {criterion.number: criterion for criterion in record.verdict.criteria}
        # The evidence is for the criteria as they read then.
        criteria = record.criteria
    return _ShownTask(
        task,
        verdict(review.status, task.id),
        [(text, judged.get(number)) for number, text in enumerate(criteria, 1)],
        record.evidence,
    )
