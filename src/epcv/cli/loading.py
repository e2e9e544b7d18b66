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
        # Reading a large plan makes thousands of short-lived objects. The usual 700 would keep starting full walks.
        gc.set_threshold(20_000)
