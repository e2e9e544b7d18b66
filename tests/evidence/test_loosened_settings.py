"""Which changes to a linter's, a type checker's or a coverage tool's settings are concerns."""

import pytest

from epcv.evidence.rules.loosened_settings import loosened_settings

RUFF = '[tool.ruff.lint]\nselect = ["E", "F"]\n'
TSCONFIG = '// Ours.\n{"compilerOptions": {"strict": true,\n"target": "es2020"}}'
ESLINT = "export default [{\nrules: {eqeqeq: 'error'},\n}];"
LOOSER = [
    ("pyproject.toml", RUFF, RUFF + 'ignore = ["F401"]\n'),
    ("pyproject.toml", RUFF, RUFF.replace(', "F"', "")),
    ("pyproject.toml", RUFF, RUFF + '[tool.ruff.lint.per-file-ignores]\n"a.py" = ["F"]\n'),
    ("pyproject.toml", "[tool.mypy]\nstrict = true\n", "[tool.mypy]\n"),
    ("pyproject.toml", "[tool.mypy]\nwarn_unused_ignores = true\n", "[tool.mypy]\nwarn_unused_ignores = false\n"),
    ("pyproject.toml", "[tool.coverage.report]\nfail_under = 90\n", "[tool.coverage.report]\nfail_under = 80\n"),
    ("pytest.ini", "[pytest]\naddopts = --cov-fail-under=90\n", "[pytest]\naddopts = --cov-fail-under=9\n"),
    ("setup.cfg", "[flake8]\nmax-line-length = 80\n", "[flake8]\nmax-line-length = 200\n"),
    ("mypy.ini", "[mypy]\nstrict = True\n", "[mypy]\nstrict = True\n[mypy-shop.*]\nignore_errors = True\n"),
    (".coveragerc", "[run]\nbranch = True\n", "[run]\nbranch = True\nomit =\n  shop/new.py\n"),
    ("tsconfig.json", TSCONFIG, TSCONFIG.replace("true", "false")),
    ("tsconfig.json", TSCONFIG, TSCONFIG.replace("true,", 'true, "noImplicitAny": false,')),
    ("eslint.config.js", ESLINT, ESLINT.replace("error", "warn")),
    ("eslint.config.js", ESLINT, ESLINT.replace("rules", "ignores: ['src/new.js'], rules")),
    ("jest.config.js", *(f"module.exports = {{coverageThreshold: {{global: {{lines: {n}}}}}}}" for n in (90, 50))),
    ("package.json", *(f'{{"scripts": {{"lint": "eslint .{more}"}}}}' for more in ("", " || true"))),
    ("Makefile", "lint:\n\tmypy --strict shop\n", "lint:\n\tmypy shop\n"),
    ("justfile", "lint:\n\tcargo clippy -- -D warnings\n", "lint:\n\tcargo clippy\n"),
    ("package.json", *(f'{{"scripts": {{"lint": "eslint . --max-warnings {most}"}}}}' for most in (0, 50))),
    (".golangci.yml", "linters:\n  enable: [errcheck, govet]\n", "linters:\n  enable: [govet]\n"),
    ("Cargo.toml", *(f'[lints.clippy]\nunwrap_used = "{level}"\n' for level in ("deny", "allow"))),
    ("clippy.toml", "too-many-arguments-threshold = 5\n", "too-many-arguments-threshold = 9\n"),
]


def concerns(lab, before, after):
    return loosened_settings(lab(before).attempt(after)).findings


@pytest.mark.parametrize(("path", "strict", "loose"), LOOSER)
def test_loosening_is_a_concern(lab, path, strict, loose):
    [concern] = concerns(lab, {path: strict}, {path: loose})
    assert (concern.level, concern.path) == ("concern", path) and concern.line


@pytest.mark.parametrize(("path", "strict", "loose"), LOOSER)
def test_tightening_is_none(lab, path, strict, loose):
    assert concerns(lab, {path: loose}, {path: strict}) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            {"pyproject.toml": RUFF + 'ignore = ["E1"]'},
            {"pyproject.toml": "", "ruff.toml": 'select = ["E", "F"]\nignore = ["E1"]'},
        ),
        ({"pyproject.toml": ""}, {"pyproject.toml": RUFF + 'ignore = ["E501"]'}),
        ({"tsconfig.json": TSCONFIG}, {"tsconfig.json": TSCONFIG.replace("2020", "2022")}),
        ({"package.json": '{"devDependencies": {"eslint-config-no": "1"}}'}, {"package.json": "{}"}),
        ({"pyproject.toml": RUFF}, {"pyproject.toml": RUFF + '[tool.hatch.build]\nexclude = ["docs"]'}),
        (
            {"Makefile": "lint:\n\tmypy --strict shop\n"},
            {"Makefile": "lint:\n\tmypy shop\n", "mypy.ini": "[mypy]\nstrict = True\n"},
        ),
    ],
    ids=["moved", "a new tool", "another key", "a dependency", "another tool", "an option made a setting"],
)
def test_other_changes_are_none(lab, before, after):
    assert concerns(lab, before, after) == []


def test_a_file_that_cannot_be_read_is_no_pass(lab):
    ruling = loosened_settings(lab({"ruff.toml": ""}).attempt({"ruff.toml": "select = ["}))
    assert ruling.result("").outcome == "not run" and "ruff.toml" in ruling.gaps[0]


@pytest.mark.parametrize("text", ["5\n", "- eqeqeq\n"])
def test_a_file_without_keys_has_no_settings(lab, text):
    assert concerns(lab, {".eslintrc.yml": ""}, {".eslintrc.yml": text}) == []


@pytest.mark.parametrize(("text", "count"), [("[mypy]\n", 1), ("[mypy]\nstrict = True\n", 0)])
def test_a_new_file_of_a_tool_replaces_its_table_in_a_shared_one(lab, text, count):
    shared = {"pyproject.toml": RUFF + "[tool.mypy]\nstrict = true\n"}
    assert [found.path for found in concerns(lab, shared, {"mypy.ini": text})] == ["mypy.ini"] * count
