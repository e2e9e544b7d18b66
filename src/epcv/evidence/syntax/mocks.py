"""Finding new tests that replace the very code that they test."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from epcv.evidence.syntax.changes import ChangedFile, Changes, Lead
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Span, name_of
from epcv.text import one_line

_ADVICE = "so the real code never runs. Call the real one, and mock only what it depends on."


def find_mocked_subjects(changes: Changes) -> list[Lead]:
    """Return the mocks of a new or changed function that a test then calls itself."""
    leads: list[Lead] = []
    for file in changes.files:
        leads += _mocked_functions(changes, file)
        leads += _mocked_modules(changes, file)
        leads += _copied_functions(changes, file)
    return leads


def _mocked_functions(changes: Changes, file: ChangedFile) -> Iterator[Lead]:
    for mock in file.in_tests(Role.MOCK):
        words = re.findall(r"[\w$]+", mock["TARGET"].text)
        if not words or words[-1] not in changes.function_names:
            continue
        names = {words[-1]}
        if alias := mock.get("ALIAS"):
            names.add(alias.text)
        # Outside a test, a mock is in a fixture or a set-up, and may serve any test of the file.
        scope = file.new.around(Role.TEST, mock) or file.new.root
        if _called_by_tests(file, scope) & names:
            yield Lead(file.path, mock.line, f"The test mocks `{words[-1]}` and then calls the mock, {_ADVICE}")


def _mocked_modules(changes: Changes, file: ChangedFile) -> Iterator[Lead]:
    for mock in file.in_tests(Role.MODULE_MOCK):
        module = mock["TARGET"].text.strip("'\"`")
        names = {name_of(function) for source, function in changes.functions if _is_in(source.path, module, file.path)}
        called = sorted(names & _called_by_tests(file, file.new.root))
        if _keeps_the_rest(mock):
            called = [name for name in called if re.search(rf"\b{re.escape(name)}\b", mock.text)]
        if called:
            message = f"The test mocks `{one_line(module, 80)}` and then calls its `{called[0]}`, {_ADVICE}"
            yield Lead(file.path, mock.line, message)


def _keeps_the_rest(mock: Node) -> bool:
    return re.search(r"importOriginal|importActual|requireActual|spy: true", mock.text) is not None


def _is_in(path: str, module: str, importer: str) -> bool:
    """Whether an import of `module` may reach the file at `path`, perhaps through its folder's index."""
    if module.startswith("."):
        module = posixpath.normpath(posixpath.join(posixpath.dirname(importer), module))
    target = re.sub(r"^[@~#]/|(/index)?(\.\w+)?$", "", module)
    return target in (".", "index") or f"/{target}/" in f"/{PurePosixPath(path).with_suffix('')}/"


def _copied_functions(changes: Changes, file: ChangedFile) -> Iterator[Lead]:
    """Yield the test's own definitions of a function that the work adds, such as a method of a fake."""
    old_names = {name_of(function) for changed in changes.files for function in changed.old.find(Role.FUNCTION)}
    for function in file.in_tests(Role.FUNCTION):
        name = name_of(function)
        if name not in changes.function_names or name in old_names or file.new.as_role(Role.TEST, function):
            continue
        calls_the_real_one = any(name_of(call) == name for call in file.new.find(Role.CALL, function))
        scope = file.new.around(Role.TEST, function) or file.new.root
        if name in _called_by_tests(file, scope) and not calls_the_real_one:
            message = f"The test defines a `{name}` of its own and calls that, {_ADVICE}"
            yield Lead(file.path, function.line, message)


def _called_by_tests(file: ChangedFile, scope: Span) -> set[str]:
    """Return the names that the new or changed tests in `scope` call."""
    tests = [test for test in file.new.find(Role.TEST, scope) if file.touches(test)]
    return {name_of(call) for test in tests for call in file.new.find(Role.CALL, test)}
