"""A model's text as Markdown that cannot pass for a file's own structure."""

import re
from collections.abc import Iterable

from epcv.formats.markup import markdown
from epcv.text import plain


def line(text: str) -> str:
    return " ".join(plain(re.sub(r"\s", " ", text)).split())


def prose(text: str) -> str:
    """Closed code blocks stay as they are. Headings become bold lines, and whatever would open a block is escaped."""
    rows = []
    for row in markdown.scan(plain(re.sub(r"\r\n?", "\n", text)).strip().replace("<!--", "<\0")):
        if row.kind != "text":
            rows.append(row.text.replace("<\0", "<!--"))
            continue
        kept = f"**{row.title}**" if row.level and row.title else row.text
        if fence := markdown.FENCE.match(kept):
            kept = f"{fence[1]}\\{kept[fence.start(2) :]}"
        kept = re.sub(r"^([\s>]*)(#|<\0|(?:-+|=+)\s*$)", r"\1\\\2", kept)
        rows.append(kept.replace("<\0", "<!--"))
    # git's conflict markers would make the file look half merged.
    return re.sub(r"^(?=<{7} )", " ", "\n".join(rows), flags=re.MULTILINE)


def bullets(texts: Iterable[str], marker: str = "-") -> str:
    """One list item for each text that is not blank."""
    return "\n".join(prose(f"{marker} {text}") for text in map(line, texts) if text)


def numbered(texts: Iterable[str]) -> str:
    return "\n".join(prose(f"{number}. {text}") for number, text in enumerate(filter(None, map(line, texts)), 1))


def spans(texts: Iterable[str]) -> str:
    """A list of paths, each in a code span."""
    paths = (plain(re.sub(r"[\r\n]", " ", text)).strip() for text in texts)
    return "\n".join(f"- {markdown.code_span(path)}" for path in paths if path)


def parts(sections: dict[str, str], level: int = 2) -> str:
    """The sections that have text."""
    return "\n\n".join(f"{'#' * level} {name}\n\n{text}" for name, text in sections.items() if text)
