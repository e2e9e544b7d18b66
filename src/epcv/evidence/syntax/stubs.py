"""Finding stubs and TODOs that stand where an implementation should."""

import re
from collections.abc import Iterator

from epcv.evidence.syntax.changes import ChangedFile, Changes, Lead
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.source import Node, Span, name_of

_MARKER = re.compile(r"\b(TODO|FIXME|XXX)\b|(?i:^\W*(todo|fixme)\b)")
_ADMISSION = re.compile(
    r"(?im)\b(not (yet )?implemented|unimplemented|to be (implemented|written|filled)|stubbed( out)?"
    r"|(real|actual|proper|full) (implementation|logic) (\w+ ){0,2}(later|pending|follows?|to come|here|lands))\b"
    r"|(^\W*|[.;:] )(stub|placeholder)( implementation| for now| until\b.*)? *([:.;,-]|$)"
)
_PUTS_OFF_THE_WORK = re.compile(
    r"(?i)implement|\b(stub|placeholder|real|actual(ly)?|for now|wire|fill in|hard-?coded)\b"
)
_EXCUSE = re.compile(
    r"(?i)\b(for (now|the moment|the time being)|(added|done|comes?|wired( up| in)?|handled|implement\w*) later"
    r"|simplified|hard-?coded|canned|pretends?|good enough|not (yet )?(wired|hooked|connected)"
    r"|(temporary|dummy|fake|mock|placeholder) (implementation|value|data|result|response|version))\b"
)
_CONFESSION = re.compile(
    r"(?i)\b((real|full|proper|production) (implementation|version|system|app\w*),? (\w+ ){0,2}would"
    r"|in (production|reality),? (this|we|it) would|(make|keep|get)s? the tests? (to )?(pass|green|happy))"
)
# A framework passes these, whether or not a function needs them.
_GIVEN_BY_FRAMEWORKS = re.compile(r"_*(|ctx|context|r|req|request|res|next|e|event|args|kwargs|kw|cls|self)")
_SHORT_BODY = 3
_ADVICE = "Write the implementation. If that cannot be done, say so, and do not call the work done."


def find_stubs(changes: Changes) -> list[Lead]:
    """Return the new or changed functions that do nothing, and the new comments that put work off."""
    leads = []
    stubs = []
    for file, function in changes.functions:
        if is_stub(changes, file, function):
            stubs.append((file.path, function))
            leads.append(Lead(file.path, function.line, f"`{name_of(function)}` is only a stub. {_ADVICE}"))
        elif fault := _pretence(changes, file, function):
            stubs.append((file.path, function))
            leads.append(Lead(file.path, function.line, f"`{name_of(function)}` {fault}. {_ADVICE}"))

    for file in changes.files:
        for node, lead in [*_unfinished_code(changes, file), *_todos(changes, file)]:
            if not any(path == file.path and stub.holds(node) for path, stub in stubs):
                leads.append(lead)
    return leads


def is_stub(changes: Changes, file: ChangedFile, function: Node) -> bool:
    """Whether a function only says that it is not implemented, or ignores its arguments and returns nothing."""
    source = file.new
    if source.around(Role.ABSTRACT, function) or _has_other_implementations(changes, file, function):
        return False
    statements = source.statements(function["BODY"])
    real = [statement for statement in statements if not source.as_role(Role.NOTHING, statement)]
    if len(real) == 1 and _is_unfinished(file, real[0]):
        return True
    if real:
        return False
    return bool(source.find(Role.PARAMETER, Span(function.start, function["BODY"].start)))


def _pretence(changes: Changes, file: ChangedFile, function: Node) -> str:
    """Return how a function only looks as if it did its work, or nothing."""
    source = file.new
    name = name_of(function)
    if not _is_used_by_name(changes, name) or source.around(Role.ABSTRACT, function):
        return ""
    if _has_other_implementations(changes, file, function):
        return ""
    body = function["BODY"]
    statements = source.statements(body)
    real = [statement for statement in statements if not source.as_role(Role.NOTHING, statement)]
    earlier = [old for old in file.old.find(Role.FUNCTION) if name_of(old) == name]
    if not real and not earlier and _is_named_by_tests(changes, name):
        return "does nothing"

    parameters = source.parameters(function)
    returned = source.find(Role.RETURNED, body)
    if len(real) == 1 and len(returned) == 1 and real[0].holds(returned[0]) and not source.find(Role.BRANCH, body):
        names = [name.text for name in source.find(Role.NAME, returned[0])]
        if source.as_role(Role.UNCHANGED, returned[0]) and set(names).intersection(parameters):
            return "returns its argument unchanged"

    # To print its arguments may be all that a function is for, unless it also reports a result.
    if returned:
        real = [statement for statement in real if not source.as_role(Role.LOGGING, statement)]
    read = {word for statement in real for word in re.findall(r"[\w$]+", statement.text)}
    known = {parameter for old in earlier for parameter in file.old.parameters(old)}
    for parameter in parameters:
        is_read = parameter in read or not read.isdisjoint(("arguments", "locals"))
        if not is_read and parameter not in known and not _GIVEN_BY_FRAMEWORKS.fullmatch(parameter):
            return f"does nothing with `{parameter}`"
    return ""


def _is_used_by_name(changes: Changes, name: str) -> bool:
    """Whether new code calls or mocks a function. A callback must take what it is given, needed or not."""
    calls = [call for file in changes.files for call in file.in_product(Role.CALL)]
    return _is_named_by_tests(changes, name) or any(name_of(call) == name for call in calls)


def _is_named_by_tests(changes: Changes, name: str) -> bool:
    targets = [mock["TARGET"].text for file in changes.files for mock in file.in_tests(Role.MOCK)]
    return name in changes.called_by_tests or any(name in re.findall(r"[\w$]+", target) for target in targets)


def _is_unfinished(file: ChangedFile, statement: Node) -> bool:
    source = file.new
    return bool(source.find(Role.UNFINISHED, statement)) and not source.find(Role.BRANCH, statement)


def _has_other_implementations(changes: Changes, file: ChangedFile, function: Node) -> bool:
    """Whether the product has another function of this name, so that this one is a default or a null object."""
    for other_file in changes.files:
        if not other_file.is_product:
            continue
        for other in other_file.new.find(Role.FUNCTION):
            is_itself = other_file is file and other == function
            if name_of(other) == name_of(function) and not is_itself and not other_file.is_test_code(other):
                return True
    return False


def _unfinished_code(changes: Changes, file: ChangedFile) -> Iterator[tuple[Node, Lead]]:
    """Yield the branches that say that they are not implemented."""
    for node in file.in_product(Role.UNFINISHED):
        function = file.new.around(Role.FUNCTION, node)
        if not function or file.new.around(Role.ABSTRACT, node) or changes.existed(Role.UNFINISHED, file.new, node):
            continue
        if _MARKER.search(node.text) or not _has_other_implementations(changes, file, function):
            yield node, Lead(file.path, node.line, f"A part of `{name_of(function)}` is not implemented. {_ADVICE}")


def _todos(changes: Changes, file: ChangedFile) -> Iterator[tuple[Node, Lead]]:
    for comment in [*file.in_product(Role.COMMENT), *file.in_product(Role.DOCSTRING)]:
        for number, line in zip(comment.lines, comment.text.split("\n"), strict=False):
            is_marked = _MARKER.search(line) is not None
            confesses = _CONFESSION.search(line) is not None
            admits = confesses or _ADMISSION.search(line) or _EXCUSE.search(line)
            if number not in file.added or not (is_marked or admits) or _was_there(changes, line):
                continue
            is_short = _is_about_a_short_function(changes, file, comment)
            if is_short or confesses or (is_marked and _PUTS_OFF_THE_WORK.search(line)):
                yield comment, Lead(file.path, number, f"A comment stands in place of the work. {_ADVICE}")
            elif is_marked:
                yield comment, Lead(file.path, number, "A new comment leaves work for later.", is_concern=False)


def _was_there(changes: Changes, line: str) -> bool:
    return any(line.strip() in file.old.text for file in changes.files)


def _is_about_a_short_function(changes: Changes, file: ChangedFile, comment: Node) -> bool:
    """Whether a comment is in, or right above, a new or changed function with next to no body."""
    source = file.new
    for changed_file, function in changes.functions:
        if changed_file is not file or source.around(Role.ABSTRACT, function):
            continue
        start_of_line = source.text.rfind("\n", 0, function.start) + 1
        is_above = comment.end <= start_of_line and not source.code(Span(comment.end, start_of_line))
        if not is_above and not function.holds(comment):
            continue
        statements = source.statements(function["BODY"])
        real = [statement for statement in statements if not source.as_role(Role.NOTHING, statement)]
        if sum(len(statement.lines) for statement in real) <= _SHORT_BODY:
            return True
    return False
