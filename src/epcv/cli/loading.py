"""Importing large libraries quickly."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def loading() -> Iterator[None]:
    """Turn garbage collection off during imports, and exempt what they made from later collections.

    Imports make many objects that live for good, which every collection, and the exit, would otherwise walk.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def collect_seldom() -> None:
    """Raise the garbage collector's threshold, which imports and large plans would reach thousands of times."""
    gc.set_threshold(20_000)
