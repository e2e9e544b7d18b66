"""Rule: the work does not loosen the settings of a linter, a type checker or a coverage tool."""

import contextlib
import posixpath
import re

from epcv.evidence.attempt import Attempt
from epcv.evidence.classify import Kind
from epcv.evidence.loosening import loosenings
from epcv.evidence.messages import listing
from epcv.evidence.ruling import Ruling
from epcv.evidence.tool_settings import Setting, holds_settings, read_settings
from epcv.paths import matches
from epcv.text import one_line

_FILES_WITH_COMMANDS = (
    *("Makefile", "justfile", "package.json", "pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", "noxfile.py"),
    *(".pre-commit-config.yaml", ".gitlab-ci.yml", "**/workflows/*.y*ml", "**/.cargo/config.toml"),
)
_READ_BEFORE_PYPROJECT = {
    "ruff.toml": "ruff",
    ".ruff.toml": "ruff",
    "mypy.ini": "mypy",
    ".mypy.ini": "mypy",
    "pyrightconfig.json": "pyright",
    ".coveragerc": "coverage",
}
_TOOL = r"\b(?:ruff|flake8|pylint|mypy|pyright|eslint|tsc|biome|golangci-lint|staticcheck|go vet|clippy|rustflags)\b"
_RELAXING_OPTION = re.compile(
    r"(?<!\S)(?:--(?:extend-)?(?:ignore|exclude|disable|skip|allow|per-file-ignores|exit-zero)[\w-]*(?:[= ][^\s-]\S*)?"
    r"|-A ?\S+|-\w+=false|\|\| *(?:true|exit 0))"
)
_TIGHTENING_OPTION = re.compile(
    r"(?<!\S)(?:--(?P<name>strict[\w-]*|(?:disallow|warn)-[\w-]+|max-warnings(?=[= ]0\b)|error-on-warnings)(?:[= ]0)?"
    r"|(?:-D ?|--deny[= ])(?P<lint>warnings|clippy::\w+))"
)
_COVERAGE_FLOOR = re.compile(r"--(?:(?:cov-)?fail-under(?:-lines)?|lines|branches)[= ](\d+(?:\.\d+)?)")
_ADVICE = "Fix what the tool reports, and put the setting back."


def loosened_settings(attempt: Attempt) -> Ruling:
    """Raise a concern for each setting, or option of a command, that makes a tool accept more."""
    paths = [path for path in attempt.paths if attempt.classify(path) in (Kind.SOURCE, Kind.TEST_SETTING)]
    paths = [path for path in paths if not matches(("examples/", "example/", "templates/"), path)]
    with_settings = [path for path in paths if holds_settings(path)]
    with_commands = [path for path in paths if matches(_FILES_WITH_COMMANDS, path)]
    if not with_settings and not with_commands:
        return Ruling("No such file of settings changed.", applies=False)
    ruling = Ruling(f"Examined {listing({*with_settings, *with_commands})}.")
    _judge_settings(attempt, with_settings, ruling)
    for path in with_commands:
        _judge_commands(attempt, path, ruling)
        _judge_lost_options(attempt, path, with_settings, ruling)
    return ruling


def _judge_settings(attempt: Attempt, paths: list[str], ruling: Ruling) -> None:
    old: dict[Setting, str] = {}
    new: dict[Setting, str] = {}
    for path in paths:
        try:
            before = read_settings(path, attempt.text(attempt.before, path))
            after = read_settings(path, attempt.text(attempt.after, path))
        except (ValueError, RecursionError):
            ruling.not_examined(f"Not examined, because it cannot be read: {path}.")
            continue
        old |= dict.fromkeys(before, path)
        new |= dict.fromkeys(after, path)
        old |= dict.fromkeys(_replaced_by(attempt, path, after), path)

    by_key: dict[tuple[str, tuple[str, ...]], tuple[Setting, str]] = {}
    for setting, how in loosenings(set(old), set(new)):
        by_key.setdefault((setting.tool, setting.key), (setting, how))
    tools_before = {setting.tool for setting in old}
    for setting, how in by_key.values():
        if setting.tool in tools_before or _was_in_use(attempt, setting.tool):
            path = new.get(setting) or old[setting]
            message = f"A setting is loosened: `{one_line('.'.join(setting.key), 80)}` {one_line(how, 80)}. {_ADVICE}"
            ruling.concern(path, _line_of(attempt, path, setting.value), message)


def _replaced_by(attempt: Attempt, path: str, settings: set[Setting]) -> set[Setting]:
    """Return the settings in pyproject.toml that a tool stops reading, because a file of its own is new beside it."""
    folder, name = posixpath.split(path)
    tool = _READ_BEFORE_PYPROJECT.get(name)
    if not tool or path not in attempt.added_paths or any(setting.key == ("extend",) for setting in settings):
        return set()
    shared = posixpath.join(folder, "pyproject.toml")
    if shared in attempt.paths:
        return set()
    with contextlib.suppress(ValueError):
        return {setting for setting in read_settings(shared, attempt.earlier_text(shared)) if setting.tool == tool}
    return set()


def _was_in_use(attempt: Attempt, tool: str) -> bool:
    """Return whether the project named a tool before. The first settings of a new tool loosen nothing."""
    name = {"lints": "cargo", "typescript": "tsc"}.get(tool, tool)
    in_checks = any(name in check.run for check in attempt.check_runner.checks)
    return in_checks or attempt.git.attempt("grep", "-q", "-i", "-I", "-F", "-e", name, attempt.before) is not None


def _line_of(attempt: Attempt, path: str, value: str) -> int:
    for number, line in attempt.lines[path].added:
        if value in line.lower():
            return number
    return attempt.first_changed_line(path)


def _judge_commands(attempt: Attempt, path: str, ruling: Ruling) -> None:
    lines = attempt.lines[path]
    # A command that is new loosens nothing.
    old_tools = set(re.findall(_TOOL, lines.removed_text))
    for number, line in lines.added:
        if not old_tools.intersection(re.findall(_TOOL, line)):
            continue
        options = [option.rstrip("\"',") for option in _RELAXING_OPTION.findall(line)]
        if new := [option for option in options if option not in lines.removed_text]:
            ruling.concern(path, number, f"A command is loosened with `{one_line(new[0], 60)}`. {_ADVICE}")

    old_floors = [float(floor) for floor in _COVERAGE_FLOOR.findall(lines.removed_text)]
    new_floors = [float(floor) for floor in _COVERAGE_FLOOR.findall(lines.added_text)]
    if old_floors and min(new_floors, default=0) < min(old_floors):
        message = f"The coverage that a command demands is lowered from {min(old_floors):g}%. {_ADVICE}"
        ruling.concern(path, _line_of(attempt, path, "--"), message)


def _judge_lost_options(attempt: Attempt, path: str, with_settings: list[str], ruling: Ruling) -> None:
    """Raise a concern where a command stays, but an option that made it strict is gone and is no setting now."""
    lines = attempt.lines[path]
    kept = {_name_of(option) for option in _TIGHTENING_OPTION.finditer(lines.added_text)}
    added_settings = "\n".join(attempt.lines[other].added_text for other in with_settings)
    kept.update(re.findall(r"([\w-]+)\"?\s*[=:]", added_settings.replace("_", "-")))
    for old_line in lines.removed:
        tools = set(re.findall(_TOOL, old_line))
        numbers = [number for number, line in lines.added if tools.intersection(re.findall(_TOOL, line))]
        lost = [option[0] for option in _TIGHTENING_OPTION.finditer(old_line) if _name_of(option) not in kept]
        if numbers and lost:
            ruling.concern(path, numbers[0], f"A command is loosened: it no longer has `{lost[0]}`. {_ADVICE}")


def _name_of(option: re.Match[str]) -> str:
    """Return the key that an option would have in a file of settings."""
    name: str = option["name"] or option["lint"]
    return name.removeprefix("clippy::").replace("_", "-")
