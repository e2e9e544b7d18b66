"""Finds a repository's checks in its task runners, its CI and its languages' files, trusted in that order."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from epcv.project import local, node, python, steps, toolchains
from epcv.project.choice import Choice, LeftOut
from epcv.project.ci import registry as ci
from epcv.project.ci.base import HAS_SECRETS
from epcv.project.runners.base import Runner
from epcv.project.runners.package_json import LOCKS
from epcv.project.runners.registry import RUNNERS
from epcv.project.steps import Step
from epcv.project.survey import Folder, Found
from epcv.project.tools import TASK_NAMES

LANGUAGES = (python.detect, node.detect, toolchains.go, toolchains.rust)
_NOT_THE_PRODUCT = {
    *("doc", "docs", "example", "examples", "fixtures"),
    *("node_modules", "test", "tests", "third_party", "vendor"),
}
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock", *(name for names in LOCKS.values() for name in names))


class Detected(NamedTuple):
    """What was found in a repository."""

    checks: list[Step]
    setup: list[str]
    left_out: list[LeftOut]


def detect(root: Folder) -> Detected:
    """Return a repository's checks and setup. It only reads files."""
    parts = list(_parts(root))
    in_ci, unread = ci.read(root)
    choice = Choice(barred=_always_given_secrets(in_ci))

    guesses = []
    for folder, found in [(root, toolchains.just(root)), (root, toolchains.make(root)), *parts]:
        for purpose, command in found.checks.items():
            [step] = steps.read(command, folder, "")
            if step.task:
                choice.offer_guess(step, purpose)
            else:
                guesses.append((step, purpose))
    for step in in_ci:
        choice.offer(step)
    for folder in dict.fromkeys([root, *(folder for folder, _ in parts)]):
        for runner in RUNNERS:
            for step in _other_tasks(folder, runner):
                choice.offer(step)
    for step, purpose in guesses:
        choice.offer_guess(step, purpose)

    checks = choice.checks()
    left_out = [LeftOut(file, "", reason) for file, reason in unread.items()]
    return Detected(checks, _setup(parts, checks), left_out + choice.left_out())


def _parts(root: Folder) -> Iterator[tuple[Folder, Found]]:
    """Yield what each language has at the root or, if it has no checks there, in the folders just below it."""
    tops = {file.partition("/")[0] for file in root.files if "/" in file and not file.startswith(".")}
    subfolders = [root.below(name) for name in sorted(tops - _NOT_THE_PRODUCT) if name.isprintable()]
    for language in LANGUAGES:
        at_root = language(root)
        if at_root:
            yield root, at_root
            if at_root.checks:
                continue
        for folder in subfolders:
            found = language(folder)
            if found and found.checks:
                yield folder, found


def _always_given_secrets(in_ci: list[Step]) -> list[Step]:
    programs = [program for step in in_ci for program in step.programs()]
    plain = [step for step in programs if not step.caveat]
    with_secrets = [step for step in programs if step.caveat.startswith(HAS_SECRETS)]
    return [step for step in with_secrets if not any(other.does_work_of(step) for other in plain)]


def _other_tasks(folder: Folder, runner: Runner) -> Iterator[Step]:
    """Yield a runner's usual tasks, and those of the same names that cannot be checks, so that they are explained."""
    usual = steps.usual_tasks(folder, runner).values()
    tasks = runner.tasks(folder)
    for command in [tasks[name] for names in TASK_NAMES.values() for name in names if name in tasks]:
        for step in steps.read(command, folder, ""):
            if command in usual or step.first_flaw():
                yield step


def _setup(parts: list[tuple[Folder, Found]], checks: list[Step]) -> list[str]:
    """Return the commands that prepare each part, and each other folder that has a check and its own lock file."""
    prepared = [(folder, found.setup) for folder, found in parts]
    for folder in [check.folder for check in checks if check.folder.has(*_LOCK_FILES)]:
        prepared += [(folder, found.setup) for language in LANGUAGES if (found := language(folder))]
    prepared += [(check.folder, local.setup(check)) for check in checks]
    commands = []
    for folder, setup in prepared:
        cd = f"cd {shlex.quote(f'./{folder.place}')} && " if folder.place else ""
        commands += [cd + command for command in setup]
    return list(dict.fromkeys(commands))
