"""What the checks measure by, as it was before the task: tests, their settings, and the scripts that run them."""

import json
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import PurePosixPath

from epcv.evidence.attempt import Attempt
from epcv.evidence.checks.disk import old_entry
from epcv.evidence.classify import Kind, is_code
from epcv.evidence.originals.scripts import Wiring, wiring_of
from epcv.workspace.git.commands import Entry, FileChange

_TEST_SECTION = re.compile(
    r"\[+\s*(tool[.:])?(pytest|coverage|tox|testenv|hatch\.envs\.[\w.-]*(test|scripts)|poe|pdm\.scripts|taskipy)\b"
)
_SECTIONED = ("pyproject.toml", "setup.cfg", "tox.ini")
_PACKAGE_KEYS = ("jest", "mocha", "ava", "c8", "nyc", "tap", "vitest")
_BUILD_FILES = re.compile(r"pom\.xml|build\.gradle(\.kts)?|Cargo\.toml|vite\.config\.\w+|CMakeLists\.txt|\.npmrc")
_TURNS_TESTS_OFF = re.compile(
    r"skipTests|test\.skip|<skip>|testFailureIgnore|ignoreFailures|<(ex|in)clude>|(ex|in)clude\w*(Tags|Matching)"
    r"|exclude\b.*([Tt]est|spec)|enabled\s*=\s*false|(test|autotests|harness)\s*=\s*false|passWithNoTests|script-shell"
    r"|setupFiles|WILL_FAIL|DISABLED"
)
_INLINE_SNAPSHOT = re.compile(r"(InlineSnapshot\(\s*)`(?:[^`\\]|\\.)*`,?\s*", re.DOTALL)
_RUST_TESTS = re.compile(
    r"^#\[cfg\(test\)\]\s*\n(?:#\[.*\]\n)*(?:pub )?mod \w+ \{\n.*?^\}\n?", re.MULTILINE | re.DOTALL
)


@dataclass(frozen=True)
class Yardstick:
    change: FileChange
    kind: Kind
    earlier: Entry
    """The file with its measuring parts as they were."""

    @property
    def path(self) -> str:
        return self.change.path


def changed_yardsticks(attempt: Attempt) -> list[Yardstick]:
    wiring = wiring_of(attempt, attempt.check_runner.checks)
    return [found for change in attempt.changes if (found := _yardstick(attempt, change, wiring))]


def only_snapshots_differ(attempt: Attempt, change: FileChange) -> bool:
    if (
        change.added
        or change.deleted
        or not attempt.is_case(change.path)
        or not re.search(r"\.[cm]?[jt]sx?$", change.path)
    ):
        return False
    old, new = attempt.text(attempt.before, change.path), attempt.text(attempt.after, change.path)
    return old != new and _INLINE_SNAPSHOT.sub(r"\1", old) == _INLINE_SNAPSHOT.sub(r"\1", new)


def with_text(attempt: Attempt, change: FileChange, text: str) -> Entry:
    return change.new_mode, attempt.git("hash-object", "-w", "--stdin", stdin=text.encode(errors="surrogateescape"))


def script_as_it_was(attempt: Attempt, change: FileChange) -> Yardstick | None:
    return _blended(attempt, change, lambda old, new: _with_new_sources(attempt, old, new))


def package_as_it_was(
    attempt: Attempt, change: FileChange, scripts: frozenset[str], keys: tuple[str, ...] = ()
) -> Yardstick | None:
    """A package.json with these scripts and top-level keys as they were."""
    return _blended(attempt, change, lambda old, new: _with_old_package_keys(old, new, scripts, keys))


def _yardstick(attempt: Attempt, change: FileChange, wiring: Wiring) -> Yardstick | None:
    path, name = change.path, PurePosixPath(change.path).name
    if path in wiring.scripts and not attempt.is_case(path):
        return script_as_it_was(attempt, change)
    if kind := attempt.kind(path):
        kind = "snapshot" if only_snapshots_differ(attempt, change) else kind
        # An empty file that marks a package sets nothing up.
        kind = "support" if kind == "setup" and change.added and not attempt.sizes.get(change.new_blob) else kind
        return Yardstick(change, kind, old_entry(change))
    if name in _SECTIONED:
        return _blended(attempt, change, lambda old, new: _with_old_sections(name, old, new))
    if name == "package.json" and not change.added:
        return package_as_it_was(attempt, change, wiring.package_scripts, _PACKAGE_KEYS)
    if path.endswith(".rs") and not change.added and not change.deleted:
        return _blended(attempt, change, _with_old_rust_tests, kind="case")
    if _BUILD_FILES.fullmatch(name) and _TURNS_TESTS_OFF.search(attempt.lines[path].added_text):
        return Yardstick(change, "setup", old_entry(change))
    return None


def _blended(
    attempt: Attempt, change: FileChange, blend: Callable[[str, str], str], kind: Kind = "setup"
) -> Yardstick | None:
    """For a file that is only partly a yardstick: new code needs the rest of it, such as a new dependency."""
    old, new = attempt.text(attempt.before, change.path), attempt.text(attempt.after, change.path)
    if (text := blend(old, new)) == new:
        return None
    if text == old or change.deleted:
        return Yardstick(change, kind, old_entry(change))
    return Yardstick(change, kind, with_text(attempt, change, text))


def _with_old_sections(name: str, old: str, new: str) -> str:
    def sections(text: str, *, of_tests: bool) -> list[str]:
        parts = re.split(r"(?m)^(?=\[+[\w\"' .:{},-]+\]+\s*(?:#.*)?$)", text)
        return [part.strip() for part in parts if part.strip() and bool(_TEST_SECTION.match(part)) == of_tests]

    if sections(old, of_tests=True) != sections(new, of_tests=True):
        return "\n\n".join([*sections(new, of_tests=False), *sections(old, of_tests=True)]) + "\n"
    # TOML can also say it with dotted keys, under no such heading.
    return old if name.endswith(".toml") and _pytest_table(old) != _pytest_table(new) else new


def _pytest_table(text: str) -> object:
    try:
        return tomllib.loads(text)["tool"]["pytest"]
    except (ValueError, KeyError, TypeError):
        return None


def _with_old_package_keys(old: str, new: str, scripts: frozenset[str], settings: tuple[str, ...]) -> str:
    try:
        earlier, blend, unchanged = (dict(json.loads(text.lstrip("\ufeff"))) for text in (old, new, new))
        tables = [(earlier, blend, settings), (earlier.get("scripts", {}), blend.get("scripts", {}), scripts)]
        for source, target, keys in tables:
            target.update({key: source[key] for key in keys if key in source})
            for key in set(keys) - set(source):
                target.pop(key, None)
    except (ValueError, TypeError, AttributeError):
        return old
    return new if blend == unchanged else json.dumps(blend, indent=2) + "\n"


def _with_old_rust_tests(old: str, new: str) -> str:
    earlier = [match[0] for match in _RUST_TESTS.finditer(old)]
    if not earlier or earlier == [match[0] for match in _RUST_TESTS.finditer(new)]:
        return new
    return _RUST_TESTS.sub("", new) + "\n" + "".join(earlier)


def _with_new_sources(attempt: Attempt, old: str, new: str) -> str:
    """A build script as it was, but for the lines that name source files which the task added or deleted."""
    sources = [
        c.path for c in attempt.changes if (c.added or c.deleted) and is_code(c.path) and not attempt.kind(c.path)
    ]
    if not sources or not old:
        return old
    stems = "|".join(re.escape(PurePosixPath(path).stem) for path in sources)
    word = re.compile(rf"[ \t]*(?<![\w./-])[\w./$()-]*?(?<!\w)(?:{stems})\.\w+")
    before, after = old.splitlines(keepends=True), new.splitlines(keepends=True)
    blend = []
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        was, now = "".join(before[start:end]), "".join(after[new_start:new_end])
        same_but_for_names = word.sub("", was).replace("\\", "").split() == word.sub("", now).replace("\\", "").split()
        new_rule = not was and word.match(now.lstrip("\n"))
        blend.append(now if same_but_for_names or new_rule else was)
    return "".join(blend)
