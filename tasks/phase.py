"""How a function becomes one of the phases."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE

P = ParamSpec("P")
R = TypeVar("R")


def phase(function: Callable[P, R]) -> Callable[P, R]:
    """Make `function` a Prefect task that always runs. With a cache, every attempt at a task would be the first."""
    return Task(function, task_run_name=function.__name__, cache_policy=NO_CACHE, persist_result=False)
