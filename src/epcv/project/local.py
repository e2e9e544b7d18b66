"""Rewrites a command from CI or from a task runner, so that it runs in a checkout on this machine."""

import re
import shutil

from epcv.project.python_environment import environment
from epcv.project.runners.package_json import FILE, package_manager
from epcv.project.runners.registry import PYTHON_RUNNERS
from epcv.project.shell import option
from epcv.project.steps import Step
from epcv.project.survey import Folder, table

_NODE_LAUNCHERS = {"npm": "npx --no-install", "pnpm": "pnpm exec", "yarn": "yarn run", "bun": "bun run"}
_GOFMT = 'test -z "$(gofmt -l .)"'
# These write reports or share out the work, and most need a plugin that only CI installs.
_CI_OPTIONS = (
    *("--cov-report", "--cov-config", "--cov-fail-under", "--junitxml", "--junit-xml", "--basetemp"),
    *("--numprocesses", "--dist", "-coverprofile", "-covermode", "-coverpkg", "--output-format", "--python-version"),
)
_CI_FLAGS = re.compile(r"--cov(-\w+|=.*)?|--coverage|--color=.*|-n(auto|\d+)")
_UNKNOWN_VALUE = re.compile(r"\$[\w{(]|`|<\(|\{[\w:\[-][^,{}]*\}")


def command(step: Step) -> str:
    """Return the command to propose for a step."""
    if step.tool and step.tool.name == "gofmt":
        return _GOFMT
    assignments = [*step.command.assignments, *step.launch.assignments]
    if step.watches_outside_ci():
        assignments.insert(0, "CI=true")
    if step.tool:
        return " ".join([*dict.fromkeys(assignments), _program(step), *_arguments(step)])
    program = _activation(step) + step.launch.words[0]
    if step.program in PYTHON_RUNNERS:
        program = _python_program(step, PYTHON_RUNNERS[step.program])
    return " ".join([*dict.fromkeys(assignments), program, *step.launch.words[1:]])


def has_unknown_value(step: Step) -> bool:
    """Return whether its command would hold a variable that only CI or a task runner can fill in."""
    text = command(step).replace(_GOFMT, "").replace('PATH="$PWD/', "").replace('/bin:$PATH"', "")
    return bool(_UNKNOWN_VALUE.search(text)) or not (text + step.folder.place).isprintable()


def is_available(step: Step) -> bool:
    """Return whether a step's program is installed, or is among the project's own dependencies."""
    if package := PYTHON_RUNNERS.get(step.program):
        return environment(step.folder).has(step.program, package) or bool(shutil.which(step.program))
    tool = step.tool
    if not tool or tool.home == "toolchain":
        return True
    if tool.home == "system":
        return bool(shutil.which(tool.package or step.launch.words[0]))
    if tool.home == "node":
        packages = [folder.data(FILE) for folder in step.folder.upwards()]
        kinds = ("dependencies", "devDependencies")
        return any(_package(step) in table(package, kind) for package in packages for kind in kinds)
    if tool.purpose == "test" or environment(step.folder).has(step.program, _package(step)):
        return True
    # Type checkers and documentation builders must see the project's packages. Linters need not.
    return tool.purpose in ("lint", "format") and bool(shutil.which(step.program))


def missing_programs(step: Step) -> list[Step]:
    """Return the programs that a step would not find. A launcher such as `uvx` is trusted to find its own."""
    if step.task and step.task.brings_tools:
        return []
    if step.task:
        return [missing for part in step.parts for missing in missing_programs(part)]
    return [] if _is_launched(step) or is_available(step) else [step]


def setup(step: Step) -> list[str]:
    """Return what a new checkout must install for a check, beyond the project's usual requirements."""
    if step.task and step.task.brings_tools:
        packages = [PYTHON_RUNNERS[step.program]] if step.program in PYTHON_RUNNERS else []
    else:
        tools = [each for each in step.programs() if each.tool and each.tool.home == "python"]
        packages = [_package(each) for each in tools]
    return environment(step.folder).additions(packages)


def _is_launched(step: Step) -> bool:
    return bool(step.launch.kinds & {"environment", "download"})


def _package(step: Step) -> str:
    return (step.tool and step.tool.package) or step.program


def _program(step: Step) -> str:
    assert step.tool
    if step.tool.home == "node":
        return f"{_NODE_LAUNCHERS[package_manager(step.folder)]} {step.program}"
    if step.tool.home == "python":
        return _python_program(step, _package(step))
    return step.launch.words[0]


def _python_program(step: Step, package: str) -> str:
    found = environment(step.folder)
    is_test = step.tool and step.tool.purpose == "test"
    if not is_test and not found.has(step.program, package):
        return step.program
    # As a module, pytest imports the checkout's code first, and not a copy that is installed.
    if step.tool and step.tool.name == "pytest" and found.prefix():
        return f"{found.python([package])} -m pytest"
    if "module" in step.launch.kinds:
        return f"{found.python([package])} -m {step.program}"
    if step.program == "manage.py":
        return f"{found.python([package])} {step.launch.words[0]}"
    return found.prefix([package]) + step.program.replace("py.test", "pytest")


def _arguments(step: Step) -> list[str]:
    words = step.launch.words[1:]
    option(words, *_CI_OPTIONS)
    if step.tool and step.tool.name == "pytest":
        option(words, "-n")
        # `--cov` takes a value only if one follows.
        words = re.sub(r"(^|\0)--cov\0[^-][^\0]*", "", "\0".join(words)).split("\0")
    if step.tool and step.tool.name == "ruff check" and "--no-fix" not in words and _ruff_fixes(step.folder):
        words.append("--no-fix")
    return [word for word in words if word and not _CI_FLAGS.fullmatch(word)]


def _ruff_fixes(folder: Folder) -> bool:
    """Return whether ruff's settings make it rewrite files without being asked."""
    settings = [
        table(folder.data("pyproject.toml"), "tool", "ruff"),
        folder.data("ruff.toml"),
        folder.data(".ruff.toml"),
    ]
    return any(each.get("fix") for each in settings)


def _activation(step: Step) -> str:
    """Return what goes before a task, so that the Python tools that it names are the project's."""
    if step.task and step.task.brings_tools:
        return ""
    tools = [each for each in step.programs() if each.tool and each.tool.home == "python"]
    bare = [each for each in tools if not _is_launched(each) and "/" not in each.command.words[0]]
    if not bare:
        return ""
    return environment(step.folder).activation(map(_package, bare))
