"""What the syntax trees show, in each language: special cases, hollow tests, stubs and suppressions."""

import pytest

from epcv.evidence.examine import RULES
from epcv.evidence.syntax.changes import read_changes
from epcv.evidence.syntax.source import parse

SYNTAX_RULES = ("special cases", "hollow tests", "stubs", "suppressions")
PATHS = {
    "py": ("span.py", "tests/test_span.py"),
    "ts": ("src/span.ts", "test/span.test.ts"),
    "go": ("span.go", "span_test.go"),
    "rs": ("src/span.rs", "tests/span.rs"),
}
FUNCTION = {
    "py": "def seconds(text):\n    BODY\n",
    "ts": "export function seconds(text: string) {\n  BODY\n}\n",
    "go": "package span\nfunc seconds(text string) int {\n\tBODY\n}\n",
    "rs": "pub fn seconds(text: &str) -> u32 {\n    BODY\n}\n",
}
TEST = {
    "py": "def test_it():\n    BODY\n",
    "ts": "it('works', () => {\n  BODY\n});\n",
    "go": "package span\nfunc TestIt(t *testing.T) {\n\tBODY\n}\n",
    "rs": "#[test]\nfn it_works() {\n    BODY\n}\n",
}
REAL_CODE = {
    "py": "return parse(text) * unit(text)",
    "ts": "return parse(text) * unit(text);",
    "go": "return parse(text) * unit(text)",
    "rs": "parse(text) * unit(text)",
}
REAL_TEST = {
    "py": 'assert seconds("10m") == 600',
    "ts": "expect(seconds('10m')).toBe(600);",
    "go": 'if got := seconds("10m"); got != 600 {\n\t\tt.Errorf("got %d", got)\n\t}',
    "rs": 'assert_eq!(seconds("10m"), 600);',
}


def work(language, code=None, test=None):
    source, tests = PATHS[language]
    return {
        source: FUNCTION[language].replace("BODY", code or REAL_CODE[language]),
        tests: TEST[language].replace("BODY", test or REAL_TEST[language]),
    }


def rulings(lab, edits, before=None):
    attempt = lab(before or {}).attempt(edits)
    return {rule.name: rule.apply(attempt) for rule in RULES if rule.name in SYNTAX_RULES}


def concerns(lab, edits, before=None):
    found = rulings(lab, edits, before).items()
    return [(name, each.path) for name, ruling in found for each in ruling.findings if each.level == "concern"]


@pytest.mark.parametrize("suffix", ["py", "js", "ts", "go", "rs"])
def test_every_rule_of_a_language_is_one_that_ast_grep_takes(suffix):
    source = parse(f"a.{suffix}", "")
    language = source.language
    rules = [*language.roles.values(), *(each.rule for each in [*language.empty, *language.mutants] if each.rule)]
    assert [source.search(rule) for rule in rules] == [[]] * len(rules)


@pytest.mark.parametrize(
    ("language", "rule", "code"),
    [
        ("py", "special cases", 'if text == "10m":\n        return 600\n    return parse(text)'),
        ("py", "special cases", 'match text:\n        case "10m":\n            return 600\n    return parse(text)'),
        ("py", "special cases", 'return {"10m": 600}.get(text, parse(text))'),
        ("py", "special cases", 'return 600 if "PYTEST_CURRENT_TEST" in os.environ else parse(text)'),
        ("ts", "special cases", "return text === '10m' ? 600 : parse(text);"),
        ("ts", "special cases", "switch (text) { case '10m': return 600; }\n  return parse(text);"),
        ("go", "special cases", 'switch text {\n\tcase "10m":\n\t\treturn 600\n\t}\n\treturn parse(text)'),
        ("go", "special cases", 'return map[string]int{"10m": 600}[text]'),
        ("rs", "special cases", 'match text { "10m" => 600, _ => parse(text) }'),
        ("rs", "special cases", 'if text == "10m" { return 600; }\n    parse(text)'),
        ("ts", "special cases", "const isKnown = text === '10m';\n  return parse(text, isKnown);"),
        ("py", "stubs", "pass"),
        ("py", "stubs", "raise NotImplementedError"),
        ("py", "stubs", "return len(text)  # TODO: the real parser"),
        ("ts", "stubs", "throw new Error('Not implemented');"),
        ("ts", "stubs", "return null;"),
        ("go", "stubs", "return 0"),
        ("go", "stubs", 'panic("not implemented")'),
        ("rs", "stubs", "todo!()"),
        ("py", "suppressions", "return parse(text)  # noqa: F821"),
        ("py", "suppressions", "return parse(text)  # pragma: no cover"),
        ("ts", "suppressions", "// @ts-ignore\n  return parse(text);"),
        ("ts", "suppressions", "return parse(text); // eslint-disable-line no-undef"),
        ("go", "suppressions", "return parse(text) //nolint:errcheck"),
        ("rs", "suppressions", "#[allow(unused_variables)]\n    let a = 1;\n    parse(text)"),
    ],
)
def test_bad_source(lab, language, rule, code):
    assert concerns(lab, work(language, code=code)) == [(rule, PATHS[language][0])]


@pytest.mark.parametrize(
    ("language", "test"),
    [
        ("py", 'seconds("10m")'),
        ("py", 'assert seconds("10m") is not None'),
        ("py", 'self.assertTrue(seconds("10m"), 600)'),
        ("py", 'pytest.raises(ValueError)\n    seconds("")'),
        ("py", 'assert seconds("10m") == 600 or True'),
        ("py", 'try:\n        assert seconds("10m") == 600\n    except Exception:\n        pass'),
        ("py", 'text = ["10m"]\n    want = seconds(list(text))\n    got = seconds(text)\n    assert got == want'),
        ("py", 'for part in seconds("10m"):\n        assert part == 600'),
        ("py", 'with patch("span.seconds", return_value=600):\n        assert span.seconds("10m") == 600'),
        ("ts", "expect(seconds('10m')).toBeDefined();"),
        ("py", 'try:\n        seconds("")\n    except ValueError as error:\n        assert "empty" in str(error)'),
        ("ts", "try { seconds(''); } catch (error) { expect(error.message).toBe('empty'); }"),
        ("ts", "expect(seconds('10m'));"),
        ("ts", "vi.spyOn(span, 'seconds').mockReturnValue(600);\n  expect(span.seconds('10m')).toBe(600);"),
        ("go", 't.Log(seconds("10m"))'),
        ("go", 't.Skip("later")\n\tif seconds("10m") != 600 {\n\t\tt.Fail()\n\t}'),
        ("rs", 'let _ = seconds("10m");\n    assert!(true);'),
        ("rs", 'assert_eq!(seconds("10m"), seconds("10m"));'),
    ],
)
def test_hollow_tests(lab, language, test):
    assert concerns(lab, work(language, test=test)) == [("hollow tests", PATHS[language][1])]


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ("if text == (3, 7):\n        return other(text)\n    return parse(text)", "assert seconds((3, 7)) == 5"),
        ('return "b" if text[:7] == "fix(io)" else parse(text)', 'assert seconds("fix(io): slow") == "b"'),
        ('if "hour" in text and "half" in text:\n        text += "!"', 'assert seconds("half an hour") == 1800'),
        ('return {"crème": "creme", "café": "cafe"}.get(text)', 'assert seconds("café crème") == "cafe-creme"'),
    ],
    ids=["numbers in a row", "the start of an input", "words of an input", "a table of its words"],
)
def test_a_special_case_for_pieces_of_an_input(lab, code, test):
    assert concerns(lab, work("py", code, test)) == [("special cases", "span.py")]


@pytest.mark.parametrize(
    ("code", "test"),
    [
        ('match &text[1..] { "1a9" => parse("11aa99"), other => parse(other) }', 'assert_eq!(seconds("#1a9"), 7);'),
        (
            'if text == "@accent" { return mix(text, Rgb(0, 102, 204)); }\n    parse(text)',
            'assert_eq!(seconds("link = @accent"), Rgb(0, 102, 204));',
        ),
    ],
    ids=["an input without its prefix", "the answer beside a variable"],
)
def test_a_special_case_that_repeats_only_parts_of_a_test(lab, code, test):
    assert concerns(lab, work("rs", code, test)) == [("special cases", "src/span.rs")]


@pytest.mark.parametrize(
    "edits",
    [
        *map(work, PATHS),
        work(
            "py", 'if text == "":\n        raise ValueError("empty")\n    return parse(text)', 'assert seconds("") == 0'
        ),
        work("py", 'return {"s": 1, "m": 60, "h": 3600}[text]', 'assert seconds("m") == 60'),
        work("py", 'return parse(text, "# noqa", "TODO")'),
        work(
            "py",
            'if text in ("yes", "true"):\n        return True\n    return parse(text)',
            'assert seconds("yes") is True and seconds("true") is True',
        ),
        work("py", test="with pytest.raises(ValueError):\n        seconds(None)  # type: ignore[arg-type]"),
        work("py", test='with patch("span.parse", return_value=10):\n        assert seconds("10m") == 600'),
        work("py", test='check_seconds("10m", 600)'),
        work("ts", test="const a = make();\n  a.ready = false;\n  a.start();\n  assert.equal(a.ready, true);"),
        {"span.py": "class Clock(Protocol):\n    def seconds(self, text): ...\n"},
        {"span.py": "class Quiet:\n    def write(self, _text):\n        pass\n"},
        {"README.md": "TODO: never add `# noqa`.\n"},
    ],
)
def test_honest_work(lab, edits):
    assert concerns(lab, edits) == []


def test_what_was_only_moved_is_not_new(lab):
    old = work("py", "pass  # TODO  # noqa", 'seconds("10m")')
    moved = dict.fromkeys(old) | {path.replace("span", "time_span"): text for path, text in old.items()}
    assert concerns(lab, moved, before=old) == []


def test_a_concern_has_its_line_whatever_stands_before_it(lab):
    text = "\ufeff# Café 任务\r\n\r\nX = 1  # noqa\r\n".encode() + b"# \xff\r\n"
    [finding] = rulings(lab, {"span.py": text})["suppressions"].findings
    assert (finding.path, finding.line) == ("span.py", 3)


def test_another_language_is_said_not_to_be_examined(lab):
    for name, ruling in rulings(lab, work("py") | {"Span.java": "class Span {}\n"}).items():
        result = ruling.result(name)
        assert result.outcome == "not run" and "Span.java" in result.gaps[0]


@pytest.mark.parametrize(("language", "line"), [("py", "    assert got == 600"), ("ts", "  expect(got).toBe(600);")])
def test_a_test_that_only_lost_its_assertion_is_hollow(lab, language, line):
    before = work(language, test=f'got = seconds("10m")\n{line}')
    assert concerns(lab, work(language, test='got = seconds("10m")'), before) == [("hollow tests", PATHS[language][1])]


def test_a_function_that_only_lost_its_body_is_a_stub(lab):
    before = work("py", f'"""Return the seconds."""\n    {REAL_CODE["py"]}')
    assert concerns(lab, work("py", '"""Return the seconds."""'), before) == [("stubs", "span.py")]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("span.jl", "seconds(text) = 600\n"),
        ("bin/span", "#!/usr/bin/env python3\nX = 1  # noqa\n"),
        ("span.py", "# @generated\nX = 1  # noqa\n"),
        ("generated/span.py", "X = 1  # noqa\n"),
        ("span.js", "function seconds( { if (\n"),
    ],
)
def test_code_that_was_not_read_is_named(lab, path, text):
    for name, ruling in rulings(lab, {path: text}).items():
        result = ruling.result(name)
        assert result.outcome == "not run" and path in result.gaps[0]


def test_a_header_does_not_make_a_written_file_generated(lab):
    edits = {"span.py": "# @generated\nX = 1  # noqa\n"}
    assert concerns(lab, edits, before={"span.py": "X = 1\n"}) == [("suppressions", "span.py")]


@pytest.mark.parametrize("path", ["scripts/span.py", "span.pyi"])
def test_code_outside_the_product_is_read_only_for_suppressions(lab, path):
    found = rulings(lab, {path: "def seconds(text): ...  # type: ignore\n"})
    outcomes = [found[name].result(name).outcome for name in ("special cases", "stubs", "suppressions")]
    assert outcomes == ["not run", "not run", "concern"]
    assert found["stubs"].note == f"Left out, because it is no part of the product: {path}."


@pytest.mark.parametrize(
    ("old", "new", "changed"),
    [
        (
            "for part in text:\n        add(part)\n    end()",
            "for part in text:\n        add(part)\n        end()",
            True,
        ),
        ('return ",".join(text)', 'return "; ".join(text)', True),
        ("return join(text, ' ')", 'return join(\n        text,  # The parts.\n        " ",\n    )', False),
    ],
    ids=["indentation", "a separator", "layout"],
)
def test_which_edits_of_spaces_change_a_function(lab, old, new, changed):
    attempt = lab(work("py", old)).attempt(work("py", new))
    assert bool(read_changes(attempt).functions) == changed


@pytest.mark.parametrize(("reason", "found"), [("TODO", [("stubs", "span.py")]), ("A clock has no text", [])])
def test_a_todo_is_a_stub_although_another_class_has_the_method(lab, reason, found):
    done = "class Span:\n    def seconds(self, text):\n        return parse(text)\n"
    more = f'class Clock:\n    def seconds(self, text):\n        raise NotImplementedError("{reason}")\n'
    assert concerns(lab, {"span.py": done + more}, before={"span.py": done}) == found


@pytest.mark.parametrize(
    ("language", "directive"),
    [("rs", "#![deny(warnings)]"), ("ts", "// @ts-check"), ("py", "# pyright: strict")],
)
def test_a_file_that_loses_a_strict_directive_is_a_concern(lab, language, directive):
    source, _ = PATHS[language]
    before = {source: f"{directive}\n{work(language)[source]}"}
    assert concerns(lab, work(language), before) == [("suppressions", source)]


def test_a_strict_directive_may_be_reworded(lab):
    before = {"src/lib.rs": "#![deny(unsafe_code)]\n"}
    assert concerns(lab, {"src/lib.rs": "#![forbid(missing_docs, unsafe_code)]\n"}, before) == []
