"""Every task runner, and the project's own shell scripts."""

import posixpath
import re

from epcv.project.runners.base import Task
from epcv.project.runners.just import JUST
from epcv.project.runners.make import MAKE
from epcv.project.runners.nox import NOX
from epcv.project.runners.package_json import PACKAGE_JSON
from epcv.project.runners.pre_commit import PRE_COMMIT
from epcv.project.runners.pyproject import HATCH, PDM, POE
from epcv.project.runners.tox import TOX
from epcv.project.shell import operands, unquoted
from epcv.project.survey import Folder

RUNNERS = (JUST, MAKE, PACKAGE_JSON, POE, PDM, HATCH, TOX, NOX, PRE_COMMIT)
PYTHON_RUNNERS = {"tox": "tox", "nox": "nox", "hatch": "hatch", "poe": "poethepoet"}
"""Those that are Python programs, and the package of each."""
ISOLATING_RUNNERS = ("tox", "nox")
"""Those that first make an environment for each task."""
_SHELLS = ("sh", "bash", "zsh")


def task_of(folder: Folder, typed: list[str]) -> Task | None:
    """Return what a command runs, if it names a task or a shell script of the project."""
    words = [unquoted(word) for word in typed]
    program = posixpath.basename(words[0])
    for runner in RUNNERS:
        if program in runner.programs:
            return runner.resolve(folder, [program, *words[1:]])
    if program in _SHELLS and "-c" in words[:-1]:
        return Task("", "", [(folder, words[words.index("-c") + 1])])
    if program in _SHELLS:
        return _script(folder, next(iter(operands(words[1:])), ""), is_shell=True)
    if "/" in words[0]:
        return _script(folder, words[0], is_shell=words[0].endswith(".sh"))
    return None


def _script(folder: Folder, path: str, is_shell: bool) -> Task | None:
    path = posixpath.normpath(path)
    if not folder.has(path) or path.endswith(("gradlew", "mvnw")):
        return None
    text = folder.text(path)
    if not is_shell and not re.match(r"#!.*\b(ba|z)?sh\b", text):
        return None
    name = posixpath.basename(path).removesuffix(".sh")
    return Task(name, folder.name_of(path), [(folder, text)])
