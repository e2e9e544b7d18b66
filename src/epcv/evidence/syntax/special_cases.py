"""Finding source that recognises the new tests' inputs, in conditions or in lookup tables."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from epcv.evidence.syntax.changes import ChangedFile, Changes, Lead
from epcv.evidence.syntax.language import Role
from epcv.evidence.syntax.literals import Literal, is_status, literal, literals
from epcv.evidence.syntax.source import Node, Source, Span, name_of
from epcv.evidence.syntax.tested_values import TestedValues
from epcv.text import one_line

_ADVICE = "Write code that works for any such input, and remove the special case."
# What is named so has a few known values, and honest code compares it with each of them.
_SELECTOR = re.compile(
    r"(?i)fmt|format|mode|kind|type|style|unit|status|state|code|method|action|command|cmd|option|flag|field|attr"
    r"|scheme|proto|encoding|version|level\b|order|role|base|radix|bits|month|weekday|lang|locale|platform|token"
    r"|(?<![a-z])(op|arg|key|tag|ext|env|os|len)s?(?![a-z])|length|count\("
)


@dataclass(frozen=True)
class _Branch:
    """What a new condition compares with, and what it does then."""

    node: Node
    function: Node | None
    compared: list[Literal]
    is_fixed: bool
    """Its result does not depend on the function's variables."""
    results: list[Literal]
    """The literals of a fixed result. Of any other, the rows of numbers that a test has too."""
    required: list[list[Literal]]
    """The compared literals of each conjunction, apart from those that an input must differ from."""
    picks_from_free_input: bool
    """It holds for single values of something that is not named as a choice, such as `word` but not `format`."""


def find_special_cases(changes: Changes, deferred: Sequence[ChangedFile] = ()) -> list[Lead]:
    """Return the places where new source singles out what the new tests, or the `deferred` ones, pass to it."""
    values = TestedValues(changes, deferred)
    leads: list[Lead] = []
    for file in changes.files:
        leads += _test_detections(changes, file)
        if values.tested:
            leads += _conditions(changes, file, values)
            leads += _tables(changes, file, values)
    return leads


def _test_detections(changes: Changes, file: ChangedFile) -> Iterator[Lead]:
    for node in file.in_product(Role.TEST_DETECTION):
        if not changes.existed(Role.TEST_DETECTION, file.new, node):
            message = f"`{one_line(node.text, 60)}` asks whether tests are running. Make it behave the same under test."
            yield Lead(file.path, node.line, message)


def _conditions(changes: Changes, file: ChangedFile, values: TestedValues) -> Iterator[Lead]:
    """Yield one lead for each function with special cases, at the first of them."""
    by_function: dict[Node | None, list[_Branch]] = {}
    for node in file.in_product(Role.BRANCH):
        branch = _read_branch(file, node, values)
        if branch.compared and not changes.existed(Role.BRANCH, file.new, node):
            by_function.setdefault(branch.function, []).append(branch)

    for branches in by_function.values():
        special = [branch for branch in branches if _is_special_case(branch, values)]
        if not special and _only_lists_the_tests_inputs(branches, values):
            special = branches
        if special:
            inputs = [item for branch in special for item in values.in_tests(branch.compared) or branch.compared]
            message = f"The code singles out {_quoted(inputs)}, which the new tests use. {_ADVICE}"
            yield Lead(file.path, special[0].node.line, message)


def _read_branch(file: ChangedFile, node: Node, values: TestedValues) -> _Branch:
    source = file.new
    condition: Span
    result: Span | None
    if then := node.get("THEN"):
        condition = Span(node.start, then.start)
        result = Span(then.end, node.end)
    else:
        condition = node["CONDITION"]
        result = node.get("RESULT")

    compared = []
    for item in _literals_with_constants(source, condition):
        if file.touches(item.node) and not source.as_role(Role.NOT_AN_INPUT, item.node):
            compared.append(item)
    wanted = [item for item in compared if not source.around(Role.EXCLUSION, item.node)]
    required = []
    for conjunction in source.find(Role.CONJUNCTION, condition):
        required.append([item for item in _literals_with_constants(source, conjunction) if item in wanted])
    is_free = wanted == compared and not _SELECTOR.search(_subject(source, node, condition))

    function = source.around(Role.FUNCTION, node)
    is_fixed = True
    results = []
    if result and _depends_on_variables(source, result, function):
        is_fixed = _only_refuses(source, result)
        results = _copied_rows(literals(source, result), values)
    elif result:
        results = _literals_with_constants(source, result)
    return _Branch(node, function, compared, is_fixed, results, required, is_free)


def _subject(source: Source, branch: Node, condition: Span) -> str:
    """Return the code that says what a branch examines. For a case, that is the first line of its switch."""
    if not branch.get("THEN"):
        start_of_line = source.text.rfind("\n", 0, condition.start) + 1
        return source.without(Role.STRING, within=Span(start_of_line, condition.end))
    around = [Node.of(outer) for outer in branch.raw.ancestors()]
    switch = next((outer for outer in around if outer.start < branch.start), branch)
    return source.line_text(switch.line)


def _literals_with_constants(source: Source, span: Span) -> list[Literal]:
    """Return the literals in a span, with those of the named constants that it uses."""
    found = literals(source, span)
    names = {name.text for name in source.find(Role.NAME, span)}
    if function := source.around(Role.FUNCTION, span):
        names -= {parameter.text for parameter in source.find(Role.PARAMETER, function)}
    bindings = [binding for binding in source.find(Role.BINDING) if name_of(binding) in names]
    times_bound = Counter(name_of(binding) for binding in bindings)
    for binding in bindings:
        value = binding["VALUE"]
        if times_bound[name_of(binding)] > 1 or source.find(Role.FUNCTION, value):
            continue
        if not _depends_on_variables(source, value, source.around(Role.FUNCTION, binding)):
            found += literals(source, value)
    return found


def _depends_on_variables(source: Source, span: Span, function: Node | None) -> bool:
    """Whether a span reads a parameter or a variable of its function."""
    if not function:
        return False
    variables = {parameter.text for parameter in source.find(Role.PARAMETER, function)}
    variables |= {name_of(binding) for binding in source.find(Role.BINDING, function)}
    variables |= {"self", "this"}
    written = [binding["NAME"] for binding in source.find(Role.BINDING, span)]
    for name in source.find(Role.NAME, span):
        if name.text in variables and not any(target.holds(name) for target in written):
            return True
    return False


def _only_refuses(source: Source, result: Span) -> bool:
    code = source.code(result).strip("{}")
    return any(source.code(refusal).strip("{}") == code for refusal in source.find(Role.REFUSAL, result))


def _is_special_case(branch: _Branch, values: TestedValues) -> bool:
    inputs = values.in_tests(branch.compared)
    answers = [item for item in values.in_tests(branch.results) if item not in inputs or item.is_sample]
    notable_inputs = [item for item in inputs if not item.is_trivial]
    if answers and (notable_inputs or len(inputs) > 1):
        return True
    fragments = [item for item in branch.compared if values.is_fragment(item)]
    if answers and any(item.is_sample and values.is_new(item) for item in fragments):
        return True
    if fragments and any(item.is_sample for item in answers):
        return True
    if values.are_words_of_one_input(branch.compared):
        return True
    if _copied_rows(branch.compared, values):
        return True
    if any(values.is_made_up_piece(item) for item in branch.compared):
        return True
    if any(_describes_one_input(required, values) for required in branch.required):
        return True
    if _picks_only_tested_inputs(branch, values):
        return True
    # An input can be recognised by what no test spells out, such as its length.
    has_a_number = any(isinstance(item.value, float) and not item.is_trivial for item in branch.compared)
    if has_a_number and any(isinstance(item.value, float) and item.is_sample for item in answers):
        return True
    return any(item.is_sample and values.is_new(item) for item in inputs)


def _describes_one_input(required: list[Literal], values: TestedValues) -> bool:
    """Whether a conjunction pins several things to exact values, as general code seldom does, with a test's help."""
    telling = [item for item in required if not item.is_trivial]
    numbers = [item for item in required if isinstance(item.value, float) and not is_status(item.value)]
    traced = [item for item in telling if values.has_a_trace_of(item)]
    if len(telling) > 1:
        return any(item in numbers for item in telling) and any(values.is_new(item) for item in traced)
    return bool(traced) and len(numbers) > 1 and all(values.has(item) for item in required)


def _picks_only_tested_inputs(branch: _Branch, values: TestedValues) -> bool:
    """Whether it picks only words or numbers of the tests out of free input, and nothing says what they mean."""
    if not branch.picks_from_free_input:
        return False
    return all(values.has(item) and values.is_unexplained(item) for item in branch.compared)


def _copied_rows(items: list[Literal], values: TestedValues) -> list[Literal]:
    """Return the literals of each list, tuple or call whose numbers a test writes in the same order."""
    rows = [list(together) for _, together in groupby(items, _parent)]
    return [item for row in rows if values.has_in_a_row(row) for item in row]


def _parent(item: Literal) -> int:
    """Return where the list, tuple or arguments around a literal begin."""
    parent = item.node.raw.parent()
    return parent.range().start.index if parent else 0


def _only_lists_the_tests_inputs(branches: list[_Branch], values: TestedValues) -> bool:
    """Whether a function's new conditions name several of the tests' values, and nothing else, with fixed results."""
    compared = {item for branch in branches for item in branch.compared}
    if not all(branch.is_fixed for branch in branches) or not all(map(values.has, compared)):
        return False
    return sum(1 for item in compared if not item.is_trivial and values.is_new(item)) > 1


def _tables(changes: Changes, file: ChangedFile, values: TestedValues) -> Iterator[Lead]:
    source = file.new
    for table in file.in_product(Role.TABLE):
        if changes.existed(Role.TABLE, source, table) or not _is_looked_up(changes, source, table):
            continue
        rows = [_row_literals(source, row) for row in table.children if file.touches(row)]
        rows = [row for row in rows if row]
        copied = [row for row in rows if _is_copied_from_tests(row, values)]
        # A real table has rows that no test happens to use.
        if 2 * len(copied) <= len(rows):
            continue
        keys = [row[0] for row in copied]
        if len(copied) > 1 or keys[0].is_sample or (len(table.children) == 1 and values.is_unexplained(keys[0])):
            message = f"This table holds the new tests' own cases: {_quoted(keys)}. {_ADVICE}"
            yield Lead(file.path, keys[0].node.line, message)


def _row_literals(source: Source, row: Node) -> list[Literal]:
    keys = [literal(key) for key in source.find(Role.KEY, row) if key.start == row.start]
    return [*keys, *literals(source, row)]


def _is_copied_from_tests(row: list[Literal], values: TestedValues) -> bool:
    """Whether a row has a new input of the tests, and either an answer of theirs or an input that is made up."""
    shared = [item for item in row if values.has(item) or values.is_fragment(item)]
    telling = [item for item in row if not item.is_trivial]
    new = [item for item in shared if values.is_new(item) and not item.is_trivial]
    if not new or 2 * len(set(shared).intersection(telling)) < len(set(telling)):
        return False
    if row[0] in new and row[0].is_sample:
        return True
    return len(shared) > 1


def _is_looked_up(changes: Changes, source: Source, table: Node) -> bool:
    """Whether code searches this table, where it stands or by its name. The table inside another is only a row."""
    if any(outer != table and outer.holds(table) for outer in source.find(Role.TABLE)):
        return False
    if any(lookup["TABLE"].holds(table) for lookup in source.find(Role.LOOKUP)):
        return True
    binding = source.around(Role.BINDING, table)
    if not binding:
        return False
    name = _last_part(name_of(binding))
    lookups = [lookup for file in changes.files if file.is_product for lookup in file.new.find(Role.LOOKUP)]
    return any(_last_part(lookup["TABLE"].text) == name for lookup in lookups)


def _last_part(name: str) -> str:
    return name.rpartition(".")[2].lstrip("&")


def _quoted(items: list[Literal]) -> str:
    return ", ".join(f"`{one_line(item.node.text, 40)}`" for item in list(dict.fromkeys(items))[:3])
