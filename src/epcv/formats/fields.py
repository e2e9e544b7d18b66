"""Values that several formats spell alike: statuses, risks, paths and commands."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

from epcv.change.plan import PlanStatus, Risk
from epcv.formats.markup.markdown import BULLET, CODE_SPAN, Line, blocks, cells, indent, whole_span, words

_WORDS: dict[PlanStatus, str] = {
    "pending": "not started|notstarted|not yet started|not done|pending(?! review)"
    "|todo|to do|open|planned|ready|queued|new|waiting|deferred",
    "running": "in progress|inprogress|running|started|doing|wip|active|ongoing"
    "|(?:in|pending|needs|awaiting|under) (?:review|inspection)"
    "|review|reviewing|coded(?: not reviewed)?",
    "incomplete": "incomplete|not complete|not completed|rework|needs rework|reopened|partial|partially",
    "failed": "failed|fail|error",
    "blocked": "blocked|on hold",
    "skipped": "skipped|skip|cancell?ed|dropped|obsolete|superseded|won t do|n a",
    "done": "completed?|done|finished|passed|pass|verified|closed",
}
_SIGNS: dict[PlanStatus, str] = {
    "pending": "⬜⏳☐🔲◻□⚪",
    "running": "🔄🚧🟡🔵",
    "incomplete": "🔴",
    "failed": "❌",
    "blocked": "⛔🚫",
    "skipped": "⏸⏭",
    "done": "✅✔✓☑🟢",
}
_RESERVATION = re.compile(
    r"\b(?:except\w*|but|not|without|needs?|needed|pending|awaiting|partial\w*|partly|mostly|almost|nearly|half|only"
    r"|rework|reopened|reverted|redo|todo|wip|missing|remaining|left|fail\w*|broken|blocked|incomplete|in progress"
    r"|un(?:tested|verified|reviewed|finished))\b"
)
_OVERCOME = re.compile(r"\b(?:no|0|zero|nothing|after) \w+(?: (?:needed|left|remaining))?")
_AFFIRMATION = re.compile(
    rf"(?:(?:{_WORDS['done']}|(?:by|on|at|in|after) \w+|and|all|of|tests?|ok|merged|committed|commit|approved|reviewed"
    r"|inspected|tested|successfully|already|with warnings|pr|utc|#|\d\w*|[a-f]+\d\w*)(?: |$))*+"
)
_FRACTION = re.compile(r"(?<![\d/])(\d{1,9})\s*(?:(?:/|of|out of)\s*(\d{1,9})(?![\d/])|%)")
_WARNING_SIGNS = re.compile(f"~~|[?⚠❗❓{''.join(signs for status, signs in _SIGNS.items() if status != 'done')}]")
_PATH = re.compile(r"[\w.*!/@~\[{$(+-][^\s`|<>]*")
_JOINT = re.compile(r"\s*(?:,\s*(?:and\s|or\s)?|and\s|or\s|&)\s*")
_OUTPUT = re.compile(r"\b(?:outputs?|prints?|expect\w*|returns?|shows?|gives?|results?|see|manual\w*|hand)\b", re.I)
_BARE_NAMES = {"makefile", "dockerfile", "justfile", "license", "readme", "gemfile", "procfile", "rakefile"}
_COMMIT_TYPES = {
    "fix": "fix|bug|hotfix",
    "refactor": "refactor|clean",
    "test": "test",
    "docs": "doc",
    "perf": "perf",
    "build": "build",
    "ci": r"ci\b",
    "chore": "chore|maint|config",
}
_RISKS: dict[str, Risk] = {"low": "low", "medium": "medium", "high": "high", "critical": "high"}
SCRIPT = "sh script"
"""The info string of a fenced block that is one command, however many lines it has."""


@lru_cache(maxsize=1024)
def status_of(text: str) -> PlanStatus | None:
    """From a status word, or else from its sign. None if there is neither, or if it is in doubt whether it is done."""
    said = words(text)
    by_word = next((status for status, pattern in _WORDS.items() if re.match(rf"(?:{pattern})\b", said)), None)
    by_sign = next((status for sign in text.lstrip("*_` ")[:1] for status in _SIGNS if sign in _SIGNS[status]), None)
    if by_word and by_sign and (by_word == "done") != (by_sign == "done") and by_word != "skipped":
        return None
    if box := re.fullmatch(r"(?:\[([ xX])\]|[-–—]?)", text.strip()):
        return "done" if box[1] in ("x", "X") else "pending"
    status = by_word or by_sign
    return None if status == "done" and _is_qualified(text, said, signed=bool(by_sign)) else status


def _is_qualified(text: str, said: str, *, signed: bool) -> bool:
    """Whether more is said than "done". A tick allows any remark but a reservation; a bare word, only known ones."""
    if _WARNING_SIGNS.search(text) or any(int(part) < int(whole or 100) for part, whole in _FRACTION.findall(text)):
        return True
    said = " ".join(_OVERCOME.sub("", said).split())
    return bool(_RESERVATION.search(said)) or not (signed or _AFFIRMATION.fullmatch(said))


def risk_of(text: str) -> Risk:
    return _RISKS.get(words(text).partition(" ")[0], "medium")


def commit_type_of(text: str) -> str:
    return next((name for name, pattern in _COMMIT_TYPES.items() if re.match(pattern, words(text))), "feat")


def is_path(text: str) -> bool:
    shaped = bool(re.search(r"[/*]|\.\w+$", text)) or text.lower() in _BARE_NAMES
    return shaped and bool(_PATH.fullmatch(text)) and "://" not in text and text.lower() not in ("n/a", "and/or")


def paths_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """The paths that open the items of a list, or the rows of a table. Those in a remark after them do not count."""
    found: list[str] = []
    for line in lines:
        if line.kind != "text":
            continue
        if bullet := BULLET.match(line.text):
            alone = whole_span(bullet[2]) if indent(line.text) < 2 else ""
            found += [alone] if alone else leading_paths(bullet[2])
        elif line.text.lstrip().startswith("|"):
            found += next(filter(None, (leading_paths(cell.text) for cell in cells(line.text)[:2])), [])
        elif line.text.startswith("`"):
            found += leading_paths(line.text)
    return tuple(dict.fromkeys(found))


def leading_paths(text: str) -> list[str]:
    verb = r"create|modify|update|edit|add|new|delete|remove|test|rename"
    text = re.sub(
        rf"^[*_\[(]*(?:{verb})(?: files?)?[*_:\])]*\s+|^\*\*(?=`|[\w./-]+\*\*)|^\[(?=.*\]\()", "", text, flags=re.I
    )
    names, _ = leading_names(text)
    return [path for path in names if is_path(path.replace(" ", "_") if "/" in path else path)]


def leading_names(text: str) -> tuple[list[str], str]:
    """The list of code spans or single words that opens `text`, and what follows it."""
    names: list[str] = []
    rest = text
    while True:
        if span := CODE_SPAN.match(text):
            name, end = span[2].strip(), span.end()
        else:
            name = re.split(r"\s|\]\(|(?<=\w)\*\*(?=:|\s|$)", text, maxsplit=1)[0].rstrip(":,;.)")
            end = len(name)
            # A word that begins a phrase is no item: "`a.py`, use the other one".
            if not name or (names and not is_path(name) and not re.match(r"\.?$|,|\s+(?:\(|and\s)", text[end:])):
                return names, rest
        names.append(re.sub(r":\d+(?:-\d+)?$", "", name))
        rest = text[end:]
        if not (joint := _JOINT.match(rest) or (span and re.match(r"\s*(?:→|->)\s*|\s*(?=`)", rest))):
            return names, rest
        text = rest[joint.end() :]


def commands_in(lines: Sequence[Line]) -> tuple[str, ...]:
    """Each line of the shell blocks or, with none, each indented block and each code span that stands alone."""
    found: list[str] = []
    for info, body in blocks(lines):
        found += ["\n".join(line.text for line in body)] if info == SCRIPT and body else shell_lines(info, body)
    if found:
        return tuple(found)
    lead = ""
    for is_text, group in groupby(lines, lambda line: line.kind == "text" and bool(line.text.strip())):
        rows = list(group)
        if not is_text:
            continue
        # Indented text under a list item is part of the item, and code after "prints:" is output.
        if all(indent(row.text) >= 4 for row in rows) and not BULLET.match(rows[0].text):
            found += [] if BULLET.match(lead) or _OUTPUT.search(lead) else shell_lines("", rows)
            continue
        for row in rows:
            if bullet := BULLET.match(row.text):
                found += filter(None, [whole_span(bullet[2])])
                lead = row.text
            elif not (alone := whole_span(row.text)):
                lead = row.text
            elif not _OUTPUT.search(lead) and (not lead or lead.rstrip("* ").endswith(":") or len(rows) == 1):
                found.append(alone.removeprefix("$ "))
    return tuple(found)


def shell_lines(info: str, body: Sequence[Line]) -> list[str]:
    """The commands in a fenced block, without comments, prompts or the output shown after a prompt."""
    if info.partition(" ")[0] not in ("", "sh", "bash", "zsh", "shell", "console", "shell-session", "shellscript"):
        return []
    rows = re.sub(r"[ \t]*\\\n\s*", " ", "\n".join(line.text.strip() for line in body)).split("\n")
    prompted = [row[2:].strip() for row in rows if row.startswith("$ ")]
    return prompted or [row for row in rows if row and not row.startswith("#")]
