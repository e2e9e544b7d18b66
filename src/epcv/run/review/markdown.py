"""A review as Markdown, for Prefect and for the pull request."""

from epcv.change.report import join_blocks, paragraph, table
from epcv.formats.markup.markdown import code_span
from epcv.formats.markup.prose import parts
from epcv.run.review.model import Review, Work
from epcv.text import clip, fenced, inline, one_line, with_code
from epcv.workspace.git.commands import Git
from epcv.workspace.masking import mask

_MOST_ITEMS = 100
_LONGEST_DIFF = 60_000


def review_markdown(review: Review) -> str:
    """Return the whole review."""
    steps = "\n".join(f"- {inline(words)}: {code_span(command)}" for words, command in review.next_steps())
    sections = {
        "Needs attention": attention_list(review),
        "Work": files_table(review.work),
        "Next": steps,
    }
    summary = f"**{inline(review.headline)}** {review.tally}; {review.status.spend()}."
    return join_blocks([f"# Review: {inline(review.title)}", summary, sentence_list(review.reasons()), parts(sections)])


def attention_list(review: Review) -> str:
    """Return what needs a person as a list, or nothing."""
    items = []
    for remark in review.attention:
        place = f"{code_span(one_line(remark.place, 300))}: " if remark.place else ""
        items.append(f"**{inline(remark.label)}.** {place}{with_code(remark.message, 1500)}")
    return _bullets(items)


def sentence_list(sentences: list[str]) -> str:
    return _bullets([paragraph(sentence, 1000) for sentence in sentences])


def files_table(work: Work) -> str:
    """Return the diffstat, or nothing if no file has changed."""
    if not work.files:
        return ""
    rows = []
    for file in work.files[:_MOST_ITEMS]:
        size = "binary" if file.binary else f"+{file.added} -{file.removed}"
        rows.append((with_code(code_span(file.path), 300, in_table=True), size))
    return f"{work}.\n\n{table(('File', 'Lines'), rows)}"


def diff_block(git: Git, before: str, after: str) -> str:
    """Return the difference between two trees as a code block of bounded length, or nothing if there is none."""
    patch = git.diff(before, after, options=["-M"])
    if not patch:
        return ""
    return fenced(clip(mask(patch), _LONGEST_DIFF), "diff")


def _bullets(items: list[str]) -> str:
    lines = [f"- {item}" for item in items[:_MOST_ITEMS]]
    if len(items) > _MOST_ITEMS:
        lines.append(f"- and {len(items) - _MOST_ITEMS} more")
    return "\n".join(lines)
