"""Reading the one-word values that several formats spell alike: statuses, risks and commit types."""

import re
from functools import lru_cache

from epcv.change.plan import PlanStatus, Risk
from epcv.formats.markup.markdown import words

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
# Words that take back a "done".
_RESERVATION = re.compile(
    r"\b(?:except\w*|but|not|without|needs?|needed|pending|awaiting|partial\w*|partly|mostly|almost|nearly|half|only"
    r"|rework|reopened|reverted|redo|todo|wip|missing|remaining|left|fail\w*|broken|blocked|incomplete|in progress"
    r"|un(?:tested|verified|reviewed|finished))\b"
)
# Phrases in which such a word takes nothing back: "no failures", "after rework".
_OVERCOME = re.compile(r"\b(?:no|0|zero|nothing|after) \w+(?: (?:needed|left|remaining))?")
# All that may follow a "done" that has no tick beside it.
_AFFIRMATION = re.compile(
    rf"(?:(?:{_WORDS['done']}|(?:by|on|at|in|after) \w+|and|all|of|tests?|ok|merged|committed|commit|approved|reviewed"
    r"|inspected|tested|successfully|already|with warnings|pr|utc|#|\d\w*|[a-f]+\d\w*)(?: |$))*+"
)
_FRACTION = re.compile(r"(?<![\d/])(\d{1,9})\s*(?:(?:/|of|out of)\s*(\d{1,9})(?![\d/])|%)")
_WARNING_SIGNS = re.compile(f"~~|[?⚠❗❓{''.join(signs for status, signs in _SIGNS.items() if status != 'done')}]")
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


@lru_cache(maxsize=1024)
def status_of(text: str) -> PlanStatus | None:
    """Return the status that `text` gives by a word, a sign or a check box.

    Return None if it gives none, or if it leaves in doubt whether the task is done.
    """
    if text.strip() in ("[x]", "[X]"):
        return "done"
    if text.strip() in ("[ ]", "-", "–", "—", ""):
        return "pending"
    by_word = _status_by_word(text)
    by_sign = _status_by_sign(text)
    if by_word and by_sign and _contradict(by_word, by_sign):
        return None
    status = by_word or by_sign
    if status == "done" and _is_qualified(text, has_tick=bool(by_sign)):
        return None
    return status


def _status_by_word(text: str) -> PlanStatus | None:
    said = words(text)
    for status, pattern in _WORDS.items():
        if re.match(rf"(?:{pattern})\b", said):
            return status
    return None


def _status_by_sign(text: str) -> PlanStatus | None:
    undecorated = text.lstrip("*_` ")
    for status, signs in _SIGNS.items():
        if undecorated.startswith(tuple(signs)):
            return status
    return None


def _contradict(by_word: PlanStatus, by_sign: PlanStatus) -> bool:
    """Return whether only one of the two says done. A tick beside "skipped" is no contradiction."""
    return by_word != "skipped" and (by_word == "done") != (by_sign == "done")


def _is_qualified(text: str, *, has_tick: bool) -> bool:
    """Return whether `text` says more than "done".

    A tick allows any remark but a reservation. A bare word allows only the remarks that are known to be harmless.
    """
    if _WARNING_SIGNS.search(text):
        return True
    if any(int(part) < int(whole or 100) for part, whole in _FRACTION.findall(text)):
        return True
    said = " ".join(_OVERCOME.sub("", words(text)).split())
    if _RESERVATION.search(said):
        return True
    return not has_tick and not _AFFIRMATION.fullmatch(said)


def risk_of(text: str) -> Risk:
    """Return the risk that the first word names, or else medium."""
    first_word = words(text).partition(" ")[0]
    return _RISKS.get(first_word, "medium")


def commit_type_of(text: str) -> str:
    """Return the Conventional Commits type for a task's type, such as `docs` for "Documentation"."""
    said = words(text)
    for name, pattern in _COMMIT_TYPES.items():
        if re.match(pattern, said):
            return name
    return "feat"
