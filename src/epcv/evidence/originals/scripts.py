"""The project's own scripts that the checks go through, followed from one to the next."""

import contextlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from epcv.config.evidence import Check
from epcv.evidence.attempt import Attempt

TASK_FILES = {
    "make": ("GNUmakefile", "makefile", "Makefile"),
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "rake": ("Rakefile",),
}
_PACKAGE_MANAGERS = ("npm", "pnpm", "yarn", "bun", "npm-run-all", "run-s", "run-p")
_LAUNCHERS = re.compile(
    r"(ba|z|da)?sh|source|\.|python[\d.]*|node|ruby|perl|tsx|env|exec|time|uv|poetry|run|then|do|if"
)
# A check may also run the product itself, which is not a yardstick.
_HARNESS = re.compile(r"(?<![a-z])((run)?tests?|checks?|verify|lint|smoke|e2e|ci|gradlew|mvnw)(?![a-z])", re.IGNORECASE)
_DEEPEST = 4


@dataclass(frozen=True)
class Wiring:
    scripts: frozenset[str]
    manifests: frozenset[str]
    package_scripts: frozenset[str]
    """Names under "scripts" in those package.json files."""
    programs: frozenset[str]
    """Whatever the commands themselves start, the product included."""


def wiring_of(attempt: Attempt, checks: list[Check]) -> Wiring:
    scripts: set[str] = set()
    manifests: set[str] = set()
    names: set[str] = set()
    programs: set[str] = set()
    texts = [(check.run, check.cwd) for check in checks]
    for depth in range(_DEEPEST):
        called = [call for text, folder in texts for call in _calls(text, folder)]
        texts = []
        for program, arguments, folder in called:
            tool = posixpath.basename(program)
            if not depth:
                programs.add(posixpath.normpath(posixpath.join(folder, program)))
            if tool in _PACKAGE_MANAGERS:
                # `npm t` is `npm test`.
                words = ["test" if word in ("t", "tst") else word for word in arguments]
                new = {f"{prefix}{word}" for word in words for prefix in ("", "pre", "post")}
                texts += [(text, folder) for text in _package_scripts(attempt, folder, new)]
                names |= new
                manifests.add(posixpath.normpath(posixpath.join(folder, "package.json")))
                continue
            files = TASK_FILES.get(tool) or ([program] if _is_script(program, named_by_check=not depth) else [])
            for path in {posixpath.normpath(posixpath.join(folder, file)) for file in files} - scripts:
                scripts.add(path)
                texts.append((attempt.earlier_text(path), folder))
    return Wiring(frozenset(scripts), frozenset(manifests), frozenset(names), frozenset(programs))


def _is_script(program: str, *, named_by_check: bool) -> bool:
    if program.startswith("/") or not re.search(r"[./]", program):
        return False
    return bool(_HARNESS.search(program) or (named_by_check and re.search(r"\.(ba)?sh$|(^|/)scripts?/", program)))


def _calls(text: str, folder: str) -> Iterator[tuple[str, list[str], str]]:
    """Each program that shell text starts, with its arguments and the folder that it runs in."""
    for command in re.split(r"[;&|\n(]+", text.replace("$(MAKE)", "make")):
        words = [word.strip("'\")") for word in command.strip().lstrip("@-").split()]
        while words and (_LAUNCHERS.fullmatch(posixpath.basename(words[0])) or re.match(r"-|\w+=", words[0])):
            words.pop(0)
        if words[:1] == ["cd"] and len(words) > 1 and "$" not in words[1]:
            folder = posixpath.join(folder, words[1])
        elif words:
            moved = re.search(r"(?:-C|--prefix|--dir|--cwd)[ =](\S+)", command)
            yield words[0], words[1:], posixpath.join(folder, moved[1]) if moved else folder


def _package_scripts(attempt: Attempt, folder: str, names: set[str]) -> list[str]:
    with contextlib.suppress(ValueError, KeyError, TypeError, AttributeError):
        text = attempt.earlier_text(posixpath.normpath(posixpath.join(folder, "package.json")))
        return [str(command) for name, command in json.loads(text)["scripts"].items() if name in names]
    return []
