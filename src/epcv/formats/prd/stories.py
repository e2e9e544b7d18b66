"""Which objects of a prd.json are its stories. Every list of them is either read or refused."""

import re
from typing import Any

from epcv.files import Document
from epcv.formats.fields import status_of
from epcv.formats.markup.jsonc import Array, Object, as_list, plain_key
from epcv.formats.prd.state import FLAGS
from epcv.formats.source import refusal
from epcv.text import one_line

CRITERIA = ("acceptancecriteria", "acceptance", "criteria")
GROUPS = ("phases", "epics", "milestones", "sprints")
_STORIES = ("userstories", "stories")
_LISTS = (*_STORIES, "tasks", "features", "items", "requirements")
_WORK = (*_STORIES, "tasks", "bugs", "backlog")
# These can have a status too, but are no work.
_RECORDS = re.compile(
    r".*(?:risks|questions|decisions|assumptions|dependencies|blockers|goals|metrics|criteria|gates|checks|notes"
    r"|(?<!back)log|history|reviews|approvals|integrations)"
)


def list_keys(holder: Object) -> list[str]:
    """The keys that hold objects, the likeliest list of stories first."""
    return [name for name in _LISTS if _objects(holder.value(name))]


def find_stories(document: Document, holder: Any, label: str = "") -> list[tuple[Object, str]]:
    """Each story, with the name of the phase, epic or feature that holds it."""
    if isinstance(holder, Array):
        if not all(isinstance(story, Object) for story in holder):
            raise refusal(
                document, holder.start, "each story in this list must be an object with a title or description."
            )
        return [
            found
            for number, item in enumerate(holder, 1)
            for found in (_in_group(document, item, label, number) if _is_group(item) else [(item, label)])
        ]
    if not isinstance(holder, Object):
        return []
    groups = [group for name in GROUPS for group in _objects(holder.value(name))]
    grouped = [_in_group(document, group, label, number) for number, group in enumerate(groups, 1)]
    key = _own_list(document, holder, has_groups=any(grouped))
    own = find_stories(document, holder[key], label) if key else []
    for group, found in zip(groups, grouped, strict=True):
        if not own and not found and any(grouped) and (listed := group.key(*_LISTS, "steps")) and group[listed]:
            raise refusal(document, group.spans[listed][0], f'each of these "{listed}" must be a story: {{ … }}.')
    # A phase may only point at stories that are listed elsewhere.
    ids = {story.text("id") for story, _ in own} - {""}
    nested = [pair for found in grouped for pair in found if pair[0].text("id") not in ids or _has_state(pair[0])]
    return sorted([*own, *nested], key=lambda pair: pair[0].start) if own else nested


def _in_group(document: Document, group: Object, label: str, number: int) -> list[tuple[Object, str]]:
    return find_stories(document, group, label or one_line(group.text("name", "title", "id")) or f"Phase {number}")


def _own_list(document: Document, holder: Object, *, has_groups: bool) -> str | None:
    usual = holder.key(*list_keys(holder))
    others = [key for key, value in holder.items() if key != usual and _holds_stories(plain_key(key), value)]
    if not usual and not others:
        return None
    first, *rivals = [usual, *others] if usual else others
    if not usual and has_groups:
        first, rivals = holder.key(*GROUPS) or first, others
    if rivals:
        cause = f'both "{first}" and "{rivals[0]}" hold stories. Put them in one list.'
        raise refusal(document, holder.spans[rivals[0]][0], cause)
    if usual and isinstance(holder[usual], Object):
        raise refusal(document, holder[usual].start, "the stories must be a list: [ … ].")
    return first


def _holds_stories(name: str, value: Any) -> bool:
    items = _objects(value)
    if name in GROUPS:
        return any(item.key("passes", "complete") and not _has_list(item) for item in items)
    if any(map(_has_stories, items)):
        return True
    if not isinstance(value, Array):
        return name in _WORK and any(_objects(inner) for item in items for inner in item.values())
    if _RECORDS.fullmatch(name):
        return not name.endswith(("criteria", "gates", "checks")) and any(item.key("passes") for item in items)
    return any(
        name in _WORK or _has_state(item) or (name not in _LISTS and item.key("id") and item.key(*CRITERIA))
        for item in items
    )


def _has_list(group: Object) -> bool:
    return bool(group.key(*_LISTS)) or any(_holds_stories(plain_key(key), value) for key, value in group.items())


def _has_stories(item: Object) -> bool:
    return any(isinstance(found := item.value(name), Array) and _objects(found) for name in _STORIES)


def _is_group(item: Object) -> bool:
    """A story that has a status of its own keeps its sub-tasks as details."""
    return _has_stories(item) or (
        not _has_state(item) and any(_has_state(part) for name in _LISTS for part in _objects(item.value(name)))
    )


def _has_state(item: Object) -> bool:
    return bool(item.key(*FLAGS) or ((word := item.text("status")) and status_of(word)))


def _objects(value: Any) -> list[Object]:
    return [item for item in as_list(value) if isinstance(item, Object)]
