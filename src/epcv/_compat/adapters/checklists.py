"""`find_items` of release 4b5d28f, which knew only tasks and dropped tasks."""

from epcv.files import Document
from epcv.formats.checklist.items import Item
from epcv.formats.checklist.lines import sort_boxes
from epcv.formats.markup.markdown import Line


def find_items(document: Document, lines: list[Line]) -> tuple[list[Item], set[str]]:
    boxes = sort_boxes(document, lines)
    return boxes.tasks, boxes.dropped_ids
