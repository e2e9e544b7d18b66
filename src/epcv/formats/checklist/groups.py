"""Which boxes of a checklist are groups of numbered tasks, and not tasks themselves."""

from epcv.formats.checklist.items import Item, nested_in
from epcv.formats.markup.markdown import BULLET, Line


def find_groups(lines: list[Line], boxes: list[Item]) -> set[Item]:
    """Return the groups, and note in each box the groups that it is in."""
    groups = set()
    for position, box in enumerate(boxes):
        members = _members(lines, boxes, position)
        if _is_group(lines, box, members):
            groups.add(box)
            for member in members:
                member.groups += (box,)
    return groups


def _members(lines: list[Line], boxes: list[Item], position: int) -> list[Item]:
    """Return the boxes that stand under a box: indented, or numbered after it as Kiro's 2.1 is after 2."""
    box = boxes[position]
    end = box.index + len(nested_in(lines, box.index))
    members = []
    for later in range(position + 1, len(boxes)):
        other = boxes[later]
        if box.number_end and other.id.startswith(f"{box.id}."):
            end = max(end, other.index + len(nested_in(lines, other.index)))
        if other.index > end:
            break
        members.append(other)
    return members


def _is_group(lines: list[Line], box: Item, members: list[Item]) -> bool:
    numbered = [member for member in members if member.id]
    if box.match["id"]:
        # T007 under T006 is a task that comes after it. Only T006.1 or T006a is a piece of it.
        numbered = [member for member in numbered if _continues(box.id, member.id)]
    if not numbered:
        return False
    # Kiro puts optional tests under a task that has steps of its own. As a group, those steps would never be done.
    has_steps = any(BULLET.match(line.text) for line in lines[box.index + 1 : members[0].index])
    return not (has_steps and all(member.match["optional"] for member in numbered))


def _continues(outer: str, inner: str) -> bool:
    suffix = inner.removeprefix(outer)
    return suffix not in ("", inner) and not suffix[0].isdigit()
