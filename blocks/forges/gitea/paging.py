"""Paging as Gitea does it: by number, with a size that the server caps, and often without `Link` headers."""

from collections.abc import Callable
from itertools import islice
from typing import TypeVar

from epcv.blocks.service import MOST_PAGES, Api

T = TypeVar("T")

PAGE_SIZE = 50


def all_pages(api: Api, read_page: Callable[[int], list[T]], most: int = MOST_PAGES + 1) -> list[T]:
    """Return the items of each page up to the first empty one, or of the first `most` pages."""
    items: list[T] = []
    for index in islice(api.page_numbers(), most):
        page = read_page(index + 1)
        if not page:
            break
        items += page
    return items
