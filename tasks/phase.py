"""The decorator that makes a step of the workflow a Prefect task."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

P = ParamSpec("P")
R = TypeVar("R")


def phase(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` a Prefect task. It has no cache, so that a fix round does not reuse an earlier result."""
    return Task(function, task_run_name=function.__name__, cache_policy=NO_CACHE, persist_result=False)
