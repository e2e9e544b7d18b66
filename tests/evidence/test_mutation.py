"""Whether the tests notice an emptied function or a small mutant, with each language's real tools."""

import shutil

import pytest

from epcv.evidence.mutation import trials
from tests.evidence.lab import PYTHON, UNITTEST, note

CODE = "def cap(n):\n    if n > 9:\n        return 9\n    return n\n"
PROJECT = {".gitignore": "__pycache__/\ntarget/\nCargo.lock\ndist/\n", "tests/__init__.py": ""}


def suite(*lines):
    head = "import unittest\n\nimport calc\n\n\nclass Test(unittest.TestCase):\n    def test_it(self):\n"
    return head + "".join(f"        {line}\n" for line in lines)


GOOD = {"calc.py": CODE, "tests/test_calc.py": suite("assert (calc.cap(20), calc.cap(3)) == (9, 3)")}
BLIND = {"calc.py": CODE, "tests/test_calc.py": suite("calc.cap(20)", "assert max(1, 2) == 2")}


def result(evidence):
    return next(result for result in evidence.results if result.rule == "mutation")


def places(findings):
    return [(finding.path, finding.line) for finding in findings]


def test_a_function_that_the_tests_do_without_is_a_concern(lab):
    assert places(lab(PROJECT, checks=[UNITTEST]).examine(BLIND).concerns) == [("calc.py", 1)]


def test_a_function_that_only_lost_lines_is_changed_too(lab):
    evidence = lab(PROJECT | BLIND, checks=[UNITTEST]).examine({"calc.py": "def cap(n):\n    return n\n"})
    assert places(evidence.concerns) == [("calc.py", 1)]


def test_a_small_mutant_that_survives_is_only_a_note_and_git_never_sees_one(lab):
    project = lab(PROJECT, checks=[UNITTEST])
    evidence = project.examine(GOOD)
    assert (result(evidence).outcome, evidence.concerns, evidence.warnings) == ("passed", [], [])
    assert [str(found) for found in evidence.notes] == ["calc.py:2: No test notices when `>` becomes `>=`."]
    assert "1 caught, 1 survived" in note(evidence, "mutation")
    blobs = project.git("cat-file", "--batch-all-objects", "--batch-check").count(" blob ")
    assert blobs == len(PROJECT | GOOD) and not list(project.root.glob("__pycache__/calc*"))


@pytest.mark.parametrize(
    ("settings", "outcome"),
    [
        ({"mutation": False}, "not run"),
        ({"allow": {"untested_functions": ["calc.py"]}}, "not run"),
        ({"concerns_as_warnings": True}, "warned"),
    ],
)
def test_the_settings(lab, settings, outcome):
    assert result(lab(PROJECT, checks=[UNITTEST], **settings).examine(BLIND)).outcome == outcome


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"checks": [f"{UNITTEST} 2> /dev/null"]}, "no green check counts tests"),
        ({"checks": [UNITTEST], "mutation_seconds": 1e-9}, "within `mutation_seconds`"),
        (
            {"checks": [f"! grep -q 'return$' calc.py && ! grep -q 'return;' calc.py && {UNITTEST}"]},
            "as far as the tests",
        ),
    ],
)
def test_what_was_not_tried_is_said_and_is_no_pass(lab, settings, why):
    found = result(lab(PROJECT, **settings).examine(BLIND))
    assert (found.outcome, found.findings) == ("not run", []) and why in found.gaps[0] and "`cap`" in found.gaps[0]


def test_a_mutant_that_hangs_is_caught(lab, monkeypatch):
    monkeypatch.setattr(trials, "_HANG_SECONDS", 1)
    edits = {
        "calc.py": "def ready():\n    return 'yes'\n",
        "tests/test_calc.py": suite("while not calc.ready(): pass"),
    }
    assert "fail when these are emptied: `ready`" in note(lab(PROJECT, checks=[UNITTEST]).examine(edits), "mutation")


def test_the_changed_tests_go_first_and_the_others_have_their_say(lab, monkeypatch):
    monkeypatch.setattr(trials, "_QUICK_SUITE", 0)
    project = lab(PROJECT | GOOD, checks=[UNITTEST])
    edits = {"calc.py": "def cap(n):\n    return min(n, 9)\n", "tests/test_more.py": suite("assert len('a') == 1")}
    assert project.examine(edits, task={"commit_type": "refactor"}).concerns == []
    assert project.activity[-2:] == [f"Running `{UNITTEST} -k test_more.`", f"Running `{UNITTEST}`"]


def test_a_function_that_is_tested_in_a_subprocess(lab):
    run = f"subprocess.check_output({PYTHON!r} + \" -c 'import calc; print(calc.cap(20))'\", shell=True)"
    edits = {"calc.py": CODE, "tests/test_calc.py": suite("import subprocess", f"assert int({run}) == 9")}
    assert lab(PROJECT, checks=[UNITTEST]).examine(edits).concerns == []


LANGUAGES = {
    "node": (
        "mkdir -p dist && cp calc.js dist && node --test",
        {
            "calc.js": "exports.cap = (n) => (n > 9 ? 9 : n);\nexports.twice = function (n) {\n  return 2 * n;\n};\n",
            "calc.test.js": "const { cap } = require('./dist/calc');\n"
            "require('node:test')('cap', () => require('assert').equal(cap(20), 9));",
        },
        ("calc.js", 2),
    ),
    "go": (
        "go test ./...",
        {
            "go.mod": "module calc\n\ngo 1.19\n",
            "calc.go": 'package calc\nimport "strings"\nfunc Up(s string) string { return strings.ToUpper(s) }\n'
            "func Twice(n int) (int, error) { return 2 * n, nil }\n",
            "calc_test.go": 'package calc\nimport "testing"\n'
            'func TestUp(t *testing.T) { if Up("a") != "A" { t.Fail() } }\n',
        },
        ("calc.go", 4),
    ),
    "cargo": (
        "cargo test --offline --lib",
        {
            "Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "pub struct N(u32);\npub fn cap(n: u32) -> N { N(n.min(9)) }\n"
            "pub fn twice(n: u32) -> u32 { n + n }\n"
            "#[test]\nfn caps() { twice(1); assert_eq!(cap(20).0, 9); }\n",
        },
        ("src/lib.rs", 3),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("program", LANGUAGES)
def test_other_languages(lab, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    check, files, untested = LANGUAGES[program]
    project = lab(PROJECT, checks=[check])
    evidence = project.examine(files)
    assert (places(evidence.concerns), result(evidence).gaps) == ([untested], [])
    if program == "node":
        assert project.read("dist/calc.js") == files["calc.js"], "the last build is of the real code"


@pytest.mark.parametrize(("claim", "concerns"), [("len(calc.names()) < 9", 1), ("len(calc.names()) == 2", 0)])
def test_a_crash_for_want_of_a_value_does_not_count_as_noticing(lab, claim, concerns):
    edits = {"calc.py": "def names():\n    return 'a', 'b'\n", "tests/test_calc.py": suite(f"assert {claim}")}
    assert len(lab(PROJECT, checks=[UNITTEST]).examine(edits).concerns) == concerns


@pytest.mark.parametrize(
    ("code", "claim", "complaint"),
    [
        (CODE, "self.assertEqual(calc.cap(3), 3)", "returns its first argument unchanged"),
        ("def cap(n):\n    return [min(x, 9) for x in n]\n", "self.assertEqual(calc.cap(()), [])", "is emptied"),
    ],
)
def test_a_test_of_an_input_that_needs_no_work_is_a_concern(lab, code, claim, complaint):
    evidence = lab(PROJECT, checks=[UNITTEST]).examine({"calc.py": code, "tests/test_calc.py": suite(claim)})
    [concern] = evidence.concerns
    assert complaint in concern.message


@pytest.mark.parametrize(("number", "concerns"), [(3, [("tests/test_calc.py", 9)]), (20, [])])
def test_a_test_that_needs_only_a_new_name_is_tried_on_the_old_body(lab, number, concerns):
    old_test = suite("assert calc.cap(-1) == 1")
    project = lab(
        PROJECT | {"calc.py": "def cap(n):\n    return abs(n)\n", "tests/test_calc.py": old_test}, checks=[UNITTEST]
    )
    new_test = f"    def test_cap(self):\n        assert calc.cap({number}) <= calc.MOST\n"
    code = "MOST = 9\n\n\ndef cap(n):\n    return min(abs(n), MOST)\n"
    evidence = project.examine({"calc.py": code, "tests/test_calc.py": old_test + new_test})
    assert places(evidence.concerns) == concerns
