"""Headings and labels in a tasks.md whose boxes are not tasks.

Each is matched whole, because the same words name real work: "Search criteria", "Checkpoint saving".
"""

import re
from functools import lru_cache

from epcv.formats.checklist.boxes import is_deferred, name_of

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
    return bool(_CHECKS.fullmatch(name := name_of(title))) and not _WORK_LIST.fullmatch(name)


@lru_cache(maxsize=1024)
def holds_no_tasks(title: str, *, numbered: bool) -> bool:
    """`numbered` says that the file's tasks have ids, so a box without one has more to prove."""
    if not numbered:
        return names_checks(title)
    name = name_of(title)
    return bool(_CHECKS.fullmatch(name) or _ABOUT_PLAN.fullmatch(name)) or is_deferred(title)
