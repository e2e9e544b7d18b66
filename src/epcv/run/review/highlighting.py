"""A change's diff, highlighted for the HTML page, with each remark at its line."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from markupsafe import Markup
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import get_lexer_for_filename
from pygments.util import ClassNotFound

from epcv.evidence.classify import Kind, classify, is_lock
from epcv.run.review.model import ChangedFile, Remark, Review
from epcv.text import visible
from epcv.workspace.git.commands import FileChange, Git
from epcv.workspace.git.patches import Hunk, read_hunks

LARGE_CHANGE = 400
"""A file with more changed lines than this is folded."""
_OPEN_LINES = 5000
"""Once this many lines are open, the other files are folded, so that the page opens quickly."""
_LARGEST_HIGHLIGHTED = 2**20
_LARGEST_SHOWN = 5 * 2**20
_LONGEST_HIGHLIGHTED_LINE = 2000


@dataclass(frozen=True)
class ShownRow:
    """One line of the diff."""

    old: int | None
    new: int | None
    code: Markup
    remarks: Sequence[Remark]


@dataclass
class ShownFile:
    """One file of the diff."""

    file: ChangedFile
    description: str = ""
    """A few words on what kind of change it is, or why it is folded."""
    folded: bool = False
    hunks: list[list[ShownRow]] = field(default_factory=list)
    remarks: list[Remark] = field(default_factory=list)
    """All that are about this file."""
    unplaced: list[Remark] = field(default_factory=list)
    """Those of them whose line is not shown."""


def shown_files(git: Git, review: Review) -> list[ShownFile]:
    """Return each changed file as the page shows it."""
    work = review.work
    if not work.files:
        return []
    changes = {change.path: change for change in git.changes(work.before, work.after)}
    sizes = git.sizes({blob for change in changes.values() for blob in (change.old_blob, change.new_blob)})
    unread = {file.path for file in work.files if file.binary}
    unread |= {path for path, change in changes.items() if change.larger_size(sizes) > _LARGEST_SHOWN}
    left_out = dict.fromkeys(unread)
    readable = [change for change in changes.values() if change.path not in unread]
    hunks = read_hunks(git, git.graft(work.before, left_out), git.graft(work.after, left_out), readable, context=3)
    blobs = sorted({blob for change in readable for blob in (change.old_blob, change.new_blob) if blob in sizes})
    contents = dict(zip(blobs, git.contents(blobs), strict=True))

    shown = []
    open_lines = 0
    for file in work.files:
        change = changes[file.path]
        remarks = [remark for remark in (*review.attention, *review.mutants) if remark.path == file.path]
        item = ShownFile(file, remarks=remarks)
        _describe(item, change, is_unread=file.path in unread)
        item.folded |= open_lines > _OPEN_LINES
        if remarks and file.added + file.removed <= LARGE_CHANGE:
            item.folded = False
        _fill(item, hunks.get(file.path, []), contents.get(change.old_blob), contents.get(change.new_blob))
        if not item.folded:
            open_lines += sum(map(len, item.hunks))
        shown.append(item)
    return shown


def _is_generated(path: str) -> bool:
    return is_lock(path) or classify(path) in (Kind.GENERATED, Kind.SNAPSHOT)


def _describe(item: ShownFile, change: FileChange, *, is_unread: bool) -> None:
    """Say what kind of change it is, and fold a file that nobody reads line by line."""
    file = item.file
    words = []
    if change.added:
        words.append("new")
    elif change.deleted:
        words.append("deleted")
    elif change.old_mode != change.new_mode:
        words.append(f"mode {change.old_mode} to {change.new_mode}")
    if file.binary:
        words.append("binary")
    elif is_unread:
        words.append("too large to show")
    elif _is_generated(file.path):
        words.append("generated")
        item.folded = True
    elif file.added + file.removed > LARGE_CHANGE:
        words.append("large")
        item.folded = True
    item.description = ", ".join(words)


def _fill(item: ShownFile, hunks: list[Hunk], old: bytes | None, new: bytes | None) -> None:
    """Give the file its rows. Each side is highlighted whole, because a hunk may begin inside a string."""
    old_lines = _highlighted(item.file.path, old)
    new_lines = _highlighted(item.file.path, new)
    by_line: dict[int | None, list[Remark]] = {}
    for remark in item.remarks:
        by_line.setdefault(remark.line, []).append(remark)
    for hunk in hunks:
        rows = []
        for row in hunk.rows:
            remarks = []
            if row.new:
                code = new_lines.get(row.new)
                remarks = by_line.pop(row.new, [])
            else:
                code = old_lines.get(row.old or 0)
            if code is None:
                code = Markup.escape(visible(row.text.removesuffix("\r")))
            rows.append(ShownRow(row.old, row.new, code, remarks))
        item.hunks.append(rows)
    item.unplaced = [remark for remarks in by_line.values() for remark in remarks]


def _highlighted(path: str, data: bytes | None) -> dict[int, Markup]:
    """Return the file's lines as HTML, by number. It is empty for a file that is not to be highlighted."""
    if not data or len(data) > _LARGEST_HIGHLIGHTED or _is_generated(path):
        return {}
    text = visible(data.decode(errors="replace").replace("\r\n", "\n"))
    if max(map(len, text.split("\n"))) > _LONGEST_HIGHLIGHTED_LINE:
        return {}  # Some lexers take minutes over minified code.
    try:
        lexer = get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        return {}
    # Pygments escapes the text, and closes every span at the end of its line.
    html = highlight(text, lexer, HtmlFormatter(nowrap=True))
    return {number: Markup(line) for number, line in enumerate(html.split("\n"), 1)}
