"""Which objects of a prd.json are its stories. Every list of them is either read or refused."""

import re
from typing import Any

from epcv.files import Document
from epcv.formats.fields import status_of
from epcv.formats.markup.jsonc import Array, Object, objects_in, plain_key
from epcv.formats.prd.state import FLAGS
from epcv.formats.source import refusal
from epcv.text import one_line

CRITERIA = ("acceptancecriteria", "acceptance", "criteria")
"""The keys of a story's criteria. Like every key here, they are spelled as `plain_key` gives them."""
GROUPS = ("phases", "epics", "milestones", "sprints")
"""The keys of lists whose items hold stories."""
_STORIES = ("userstories", "stories")
# Keys that may hold the stories, the likeliest first.
_LISTS = (*_STORIES, "tasks", "features", "items", "requirements")
# Keys whose objects are work even if they have no status.
_WORK = (*_STORIES, "tasks", "bugs", "backlog")
# These can have a status too, but are no work.
_RECORDS = re.compile(
    r".*(?:risks|questions|decisions|assumptions|dependencies|blockers|goals|metrics|criteria|gates|checks|notes"
    r"|(?<!back)log|history|reviews|approvals|integrations)"
)


def list_keys(holder: Object) -> list[str]:
    """Return the usual keys for stories that hold objects here, the likeliest first."""
    return [name for name in _LISTS if objects_in(holder.value(name))]


def find_stories(document: Document, holder: Any, label: str = "") -> list[tuple[Object, str]]:
    """Return each story in a JSON value, with the name of the outermost phase, epic or feature that holds it."""
    if isinstance(holder, Array):
        return _in_list(document, holder, label)
    if isinstance(holder, Object):
        return _in_object(document, holder, label)
    return []


def _in_list(document: Document, items: Array, label: str) -> list[tuple[Object, str]]:
    if not all(isinstance(item, Object) for item in items):
        raise refusal(document, items.start, "each story in this list must be an object with a title or description.")
    found = []
    for number, item in enumerate(items, 1):
        if _is_group(item):
            found += _in_group(document, item, label, number)
        else:
            found.append((item, label))
    return found


def _in_object(document: Document, holder: Object, label: str) -> list[tuple[Object, str]]:
    """Return the stories in an object's own list, and those in its groups."""
    groups = [group for name in GROUPS for group in objects_in(holder.value(name))]
    nested = []
    empty_groups = []
    for number, group in enumerate(groups, 1):
        found = _in_group(document, group, label, number)
        nested += found
        if not found:
            empty_groups.append(group)

    key = _own_list_key(document, holder, has_groups=bool(nested))
    own = find_stories(document, holder[key], label) if key else []
    if not own:
        if nested:
            _refuse_unread_lists(document, empty_groups)
        return nested
    # A phase may only point at stories that are listed elsewhere.
    own_ids = {story.text("id") for story, _ in own} - {""}
    nested = [(story, name) for story, name in nested if story.text("id") not in own_ids or _has_status(story)]
    return sorted(own + nested, key=lambda pair: pair[0].start)


def _in_group(document: Document, group: Object, label: str, number: int) -> list[tuple[Object, str]]:
    if not label:
        label = one_line(group.text("name", "title", "id")) or f"Phase {number}"
    return find_stories(document, group, label)


def _refuse_unread_lists(document: Document, groups: list[Object]) -> None:
    """Raise PlanError if one of these groups, in which no story was found, lists some work all the same."""
    for group in groups:
        key = group.key(*_LISTS, "steps")
        if key and group[key]:
            raise refusal(document, group.spans[key].key_start, f'each of these "{key}" must be a story: {{ … }}.')


def _own_list_key(document: Document, holder: Object, *, has_groups: bool) -> str | None:
    """Return the key of the object's own list of stories, if it has one. Raise PlanError if it has two."""
    usual = holder.key(*list_keys(holder))
    keys = [key for key, value in holder.items() if key != usual and _holds_stories(plain_key(key), value)]
    if usual:
        keys.insert(0, usual)
    elif keys and has_groups:
        keys.insert(0, holder.key(*GROUPS) or keys[0])
    if not keys:
        return None
    if len(keys) > 1:
        cause = f'both "{keys[0]}" and "{keys[1]}" hold stories. Put them in one list.'
        raise refusal(document, holder.spans[keys[1]].key_start, cause)
    if usual and isinstance(holder[usual], Object):
        raise refusal(document, holder[usual].start, "the stories must be a list: [ … ].")
    return keys[0]


def _holds_stories(name: str, value: Any) -> bool:
    """Return whether the value of a key, which is not the usual one, looks like stories too."""
    items = objects_in(value)
    if name in GROUPS:
        # A phase with a flag, and nothing in it, is a story itself.
        return any(item.key("passes", "complete") and not _has_list(item) for item in items)
    if any(map(_has_stories, items)):
        return True
    if isinstance(value, Object):
        return name in _WORK and any(map(objects_in, value.values()))
    if _RECORDS.fullmatch(name):
        are_checks = name.endswith(("criteria", "gates", "checks"))
        return not are_checks and any(item.key("passes") for item in items)
    if name in _WORK:
        return bool(items)
    if any(map(_has_status, items)):
        return True
    return name not in _LISTS and any(item.key("id") and item.key(*CRITERIA) for item in items)


def _has_list(group: Object) -> bool:
    if group.key(*_LISTS):
        return True
    return any(_holds_stories(plain_key(key), value) for key, value in group.items())


def _has_stories(item: Object) -> bool:
    """Return whether an object has a list that is called stories."""
    values = map(item.value, _STORIES)
    return any(isinstance(value, Array) and objects_in(value) for value in values)


def _is_group(item: Object) -> bool:
    """Return whether an item of a list holds stories, and is not one itself."""
    if _has_stories(item):
        return True
    # A story that has a status of its own keeps its sub-tasks as details.
    if _has_status(item):
        return False
    return any(_has_status(part) for name in _LISTS for part in objects_in(item.value(name)))


def _has_status(item: Object) -> bool:
    if item.key(*FLAGS):
        return True
    word = item.text("status")
    return bool(word and status_of(word))
