"""The headings of a checklist under which a box without an id is something to check or to note, and no task."""

import re
from functools import lru_cache

from epcv.formats.checklist.boxes import heading_name, is_deferred
from epcv.formats.markup.markdown import words

_NOT_WORK = re.compile(
    r"\b(?:checklists?|notes|dependenc(?:y|ies)|parallel|strategy|summary|definition of done"
    r"|criteria|checkpoints?|legend|examples?)\b"
    r"|^(?:task )?validation$|^format\b"
)
# Headings over boxes that are not tasks. Each is matched whole, because the same words name real work:
# "Search criteria", "Checkpoint saving".
_QUALIFIER = (
    r"(?:(?:acceptance|success|completion|done|exit|entry|validation|verification|quality|review|release|test"
    r"|independent|final|overall|format|tasks?|phase|user|story|mvp|and|(?:us)?\d+) )*"
)
_CHECKS = re.compile(
    rf"(?:.* checklists?|{_QUALIFIER}(?:checklists?|criteria|checkpoints?|validation|definition of done|done when"
    r"|quality gates?|success metrics|completeness))(?: (?:for|before|after) .*| results?| status|(?: phase)? \d+)?"
)
_WORK_LIST = re.compile(r"(?:implementation|tasks?|todo|work) checklist")
_ABOUT_PLAN = re.compile(
    r"(?:(?:implementation|execution|additional|important|general|technical|tasks?|phase|user|story|team|testing|mvp"
    r"|parallel|progress|completion|status|\d+) )*"
    r"(?:notes?|dependenc(?:y|ies)|strategy|summary|legend|examples?|format|prerequisites|progress|tracking|status"
    r"|execution|opportunities|verification|acceptance|sign off)(?: (?:and )?(?:execution )?(?:order|graph|flow))?"
    r"(?: (?:for|on) .*)?"
)


def names_checks(title: str) -> bool:
    """Return whether a heading or label introduces things to check, and not things to do."""
    name = heading_name(title)
    return bool(_CHECKS.fullmatch(name)) and not _WORK_LIST.fullmatch(name)


@lru_cache(maxsize=1024)
def holds_no_tasks(title: str, *, numbered: bool) -> bool:
    """Return whether a box without an id, under this heading, is no task.

    `numbered` says that the file's tasks have ids. More headings then rule such a box out.
    """
    name = heading_name(title)
    if not numbered:
        # In a plain list of things to do, the backlog is the list.
        return names_checks(title) or (is_deferred(title) and name != "backlog")
    return bool(_CHECKS.fullmatch(name) or _ABOUT_PLAN.fullmatch(name)) or is_deferred(title)


def may_repeat_tasks(title: str) -> bool:
    """Return whether a box under this heading may name a task's id again, without being a second task."""
    return bool(_NOT_WORK.search(words(title)))
