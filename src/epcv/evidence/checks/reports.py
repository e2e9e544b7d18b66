"""Reading a test runner's summary.

Each runner has a reader, which takes a command's whole output and returns None if that runner's summary is not in it.
"""

import contextlib
import glob
import operator
import re
from collections import Counter
from collections.abc import Iterable
from functools import reduce
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Report
from epcv.text import plain

_JUNIT_OPTION = re.compile(r"(?:--junit-?xml|--junitfile)[= ]['\"]?([^\s'\";&|]+)")
# As pnpm, Turborepo, Lerna, Yarn and concurrently write it.
_PREFIXED_LINE = re.compile(r"^(\[\S+\]:?|\S+:|\S+ [\w:.-]+:)(?: |$)(.*)", re.MULTILINE)
_PYTEST_SIGNS = {".": "passed", "X": "xpassed", "F": "failed", "E": "error", "s": "skipped", "x": "xfailed"}
_SCRIPT_PATH = r"(?:/.*|\S+)\.[cm]?[jt]s"
# File times lag the clock by a tick.
_CLOCK_TICK = 0.02


def read_report(check: Check, output: str, folder: Path, started: float) -> Report | None:
    """Read the JUnit XML of a check's `junit` setting; else what it printed; else the XML that its command names."""
    if check.junit:
        return _read_junit(folder, check.junit, started)
    if report := summarise(output):
        return report
    if option := _JUNIT_OPTION.search(check.run):
        return _read_junit(folder, option[1], started)
    return None


def summarise(output: str) -> Report | None:
    """Return the sum of every summary in `output`, since one command may start several runners."""
    text = plain(output)
    return _read(text) or _total(map(_read, _outputs_by_prefix(text)))


def _read(text: str) -> Report | None:
    readers = (_pytest, _unittest, _jest, _vitest, _node, _go, _cargo, _mocha)
    return _total(reader(text) for reader in readers)


def _outputs_by_prefix(text: str) -> list[str]:
    """Return each package's own output, from a tool that runs several and puts a package's name before each line."""
    outputs: dict[str, list[str]] = {}
    for prefix, line in _PREFIXED_LINE.findall(text):
        outputs.setdefault(prefix, []).append(line)
    return ["\n".join(lines) for lines in outputs.values()]


def _total(reports: Iterable[Report | None]) -> Report | None:
    found = [report for report in reports if report]
    if not found:
        return None
    return reduce(operator.add, found)


def _find_all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _has_line(pattern: str, text: str) -> bool:
    return re.search(pattern, text, re.MULTILINE) is not None


def _counts(summaries: list[str]) -> Counter[str]:
    """Add up summaries such as "2 passed, 1 failed"."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) ([a-z]+)", " ".join(summaries)):
        counts[word] += int(number)
    return counts


def _pytest(text: str) -> Report | None:
    summary = r"^=* ?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in \d[\d.]*s(?: \([\d:]+\))? ?=*$"
    summaries = _find_all(summary, text)
    counts = _counts(summaries) if summaries else _pytest_progress(text)
    if counts is None:
        return None
    names = _pytest_names(r"FAILED|ERROR", text)
    files = frozenset(name for name in names if "::" not in name)
    failed = counts["failed"] + counts["error"] + counts["errors"]
    passed = counts["passed"] + counts["xpassed"]

    # The summary counts each failed subtest as a failure. Under unittest, the test that has it counts as passed.
    subtest = r"SUBFAILED(?:\[.*?\] ?)?(?:\(.*?\))?"
    only_in_subtests = _pytest_names(subtest, text) - names
    if summaries:
        failed -= len(_find_all(rf"^{subtest} ", text))
    return Report(
        "pytest",
        passed=max(0, passed - len(only_in_subtests)),
        failed=max(0, failed) + len(only_in_subtests),
        skipped=counts["skipped"] + counts["xfailed"],
        failing=(names | only_in_subtests) - files,
        unloadable=files,
        partial=_has_line(r"^!+ .*(?:Interrupt|stopping after|Exit).* !+$", text),
    )


def _pytest_progress(text: str) -> Counter[str] | None:
    """Count the signs of the progress lines, which are all that `-qq` prints. Return None if there are none."""
    # A run that stops early ends its last line without a percentage.
    signs = _find_all(r"^([.FEsxXRu,-]+)(?: +\[[ \d/%]+\]$|(?<=[FEu])\n=+ [A-Za-z ]+ =+$)", text)
    counts = Counter(_PYTEST_SIGNS[sign] for sign in "".join(signs) if sign in _PYTEST_SIGNS)
    if unloaded := _find_all(r"^!+ Interrupted: (\d+) errors? during collection !+$", text):
        counts["error"] += int(unloaded[0])
    return counts or None


def _pytest_names(label: str, text: str) -> frozenset[str]:
    """Return the ids in the lines of the short summary that begin with this label."""
    lines = _find_all(rf"^(?:{label}) ([^\s:(]+\.\w+(?:::.*| - .*)?)$", text)
    return frozenset(map(_without_message, lines))


def _without_message(line: str) -> str:
    """Cut `id - message` at the first dash that is not among the id's parameters, which stand in brackets."""
    dashes = [dash.start() for dash in re.finditer(" - ", line)]
    candidates = [line[:end] for end in (*dashes, len(line))]
    for candidate in candidates:
        if candidate.count("[") == candidate.count("]") and ("[" not in candidate or candidate.endswith("]")):
            return candidate
    # A parameter may hold a bracket of its own.
    return next((candidate for candidate in candidates if candidate.endswith("]")), candidates[0])


def _unittest(text: str) -> Report | None:
    runs = re.findall(r"^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", text, re.MULTILINE)
    if not runs:
        return None
    total = 0
    counts: Counter[str] = Counter()
    for ran, details in runs:
        total += int(ran)
        for word, number in re.findall(r"([a-z][a-z ]*)=(\d+)", details):
            counts[word] += int(number)

    failing, unloadable = _unittest_failures(text)
    # The summary counts each failed subtest as a failure, but not as a test, so the names are the better count.
    failed = len(failing | unloadable) or counts["failures"] + counts["errors"] + counts["unexpected successes"]
    skipped = counts["skipped"] + counts["expected failures"]
    passed = max(0, total - failed - skipped)
    return Report("unittest", passed, failed, skipped, failing, unloadable)


def _unittest_failures(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the tests that failed, and the modules and classes that did not load."""
    failing = set()
    unloadable = set()
    for name, place in re.findall(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([\w.]+)\)", text, re.MULTILINE):
        if place.startswith("unittest.loader."):
            unloadable.add(name)
        elif name in ("setUpClass", "setUpModule"):
            unloadable.add(place)
        elif place.endswith(f".{name}"):
            failing.add(place)
        else:
            failing.add(f"{place}.{name}")
    return frozenset(failing), frozenset(unloadable)


def _jest(text: str) -> Report | None:
    summaries = _find_all(r"^Tests: +(.*\d+ total)$", text)
    if not summaries:
        return None
    counts = _counts(summaries)
    failing, unloadable = _jest_failures(text)
    return Report(
        "jest",
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"] + counts["todo"],
        failing=failing,
        unloadable=unloadable,
        partial=_has_line(r"^Test Suites: (?!.*skipped).*\d+ of \d+", text),
    )


def _jest_failures(text: str) -> tuple[frozenset[str], frozenset[str]]:
    """Return the tests that failed, and the files that did not load. Each title stands under its file's line."""
    failing = set()
    unloadable = set()
    file = ""
    for suite, title in re.findall(r"^ ?(?:FAIL|PASS) +(.+?)(?: \([\d.]+ m?s.*\))?$|^  ● (.+)$", text, re.MULTILINE):
        if suite:
            file = suite
        elif title == "Test suite failed to run":
            unloadable.add(file)
        elif title != "Console":
            failing.add(f"{file} > {title.replace(' › ', ' > ')}")
    return frozenset(failing), frozenset(unloadable)


def _vitest(text: str) -> Report | None:
    summaries = _find_all(r"^ +Tests  (no tests|\d+ [a-z].*\(\d+\))$", text)
    if not summaries:
        return None
    counts = _counts(summaries)
    return Report(
        "vitest",
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["skipped"] + counts["todo"],
        failing=frozenset(_find_all(r"^ FAIL  (?:\|.*?\| +)?(\S+ > .+)$", text)),
        unloadable=frozenset(_find_all(r"^ FAIL  (?:\|.*?\| +)?(\S+) \[ .* \]$", text)),
    )


def _node(text: str) -> Report | None:
    """Read `node --test`, with its TAP reporter or its spec reporter."""
    counts: Counter[str] = Counter()
    for word, number in re.findall(r"^[#ℹ] (tests|pass|fail|cancelled|skipped|todo) (\d+)$", text, re.MULTILINE):
        counts[word] += int(number)
    if "cancelled" not in counts:
        return None

    in_tap = [name for name in _find_all(r"^ *not ok \d+ - (.+)$", text) if not re.search(r" # (TODO|SKIP)", name)]
    in_spec = _find_all(r"^ *✖ (.+) \([\d.]+ms\)$", text)
    names = frozenset([*in_tap, *in_spec])
    # A file that does not load is reported as one test, named by its path.
    files = {name for name in names if re.fullmatch(_SCRIPT_PATH, name)}
    # So is one that exits 0 before any of its tests has run.
    empty_files = _find_all(rf"^(?:ok \d+ - {_SCRIPT_PATH}|✔ {_SCRIPT_PATH} \([\d.]+ms\))$", text)
    return Report(
        "node",
        passed=max(0, counts["pass"] - len(empty_files)),
        failed=counts["fail"] + counts["cancelled"],
        skipped=counts["skipped"] + counts["todo"],
        failing=names - files,
        # Folders differ between jobs.
        unloadable=frozenset(name.rpartition("/")[2] for name in files),
    )


def _go(text: str) -> Report | None:
    packages = re.findall(r"^(ok  |FAIL)\t(\S+)[\t ](.*)$", text, re.MULTILINE)
    if not packages:
        return None
    if "=== RUN" in text:
        counts = Counter(_find_all(r"^ *--- (PASS|FAIL|SKIP): ", text))
    else:
        # Without -v, go counts nothing but packages.
        counts = Counter()
        for status, _, rest in packages:
            if status == "FAIL":
                counts["FAIL"] += 1
            elif "[no tests to run]" not in rest:
                counts["PASS"] += 1
    return Report(
        "go",
        passed=counts["PASS"],
        failed=counts["FAIL"],
        skipped=counts["SKIP"],
        failing=frozenset(_find_all(r"^ *--- FAIL: (\S+)", text)),
        unloadable=frozenset(name for _, name, rest in packages if "failed]" in rest),
        partial=_has_line(r"^panic: ", text),
    )


def _cargo(text: str) -> Report | None:
    summaries = _find_all(r"^test result: (?:ok|FAILED)\. (\d+ passed; .*)$", text)
    if not summaries:
        return None
    counts = _counts(summaries)
    return Report(
        "cargo",
        passed=counts["passed"],
        failed=counts["failed"],
        skipped=counts["ignored"],
        failing=frozenset(_find_all(r"^---- (.+?)(?: \(line \d+\))? stdout ----$", text)),
        # It stops at the first target that fails, unless told otherwise.
        partial=counts["failed"] > 0 and not _has_line(r"^error: \d+ targets? failed", text),
    )


def _mocha(text: str) -> Report | None:
    summaries = _find_all(r"^  \d+ passing \(\d+\w+\)(?:\n  \d+ (?:pending|failing))*$", text)
    if not summaries:
        return None
    counts = _counts(summaries)
    return Report("mocha", passed=counts["passing"], failed=counts["failing"], skipped=counts["pending"])


def _read_junit(folder: Path, pattern: str, started: float) -> Report | None:
    """Add up the JUnit XML files that match a glob."""
    names = glob.glob(pattern, root_dir=folder, recursive=True)
    return _total(_read_junit_file(folder / name, started) for name in names)


def _read_junit_file(file: Path, started: float) -> Report | None:
    """Read one file, unless it is malformed or older than the run. An earlier run says nothing about this one."""
    from junitparser import JUnitXml, JUnitXmlError

    with contextlib.suppress(OSError, SyntaxError, ValueError, JUnitXmlError):
        if file.stat().st_mtime < started - _CLOCK_TICK:
            return None
        cases = [case for suite in JUnitXml.fromfile(str(file)) for case in suite]
        ran = [case for case in cases if not case.is_skipped]
        failed = [_junit_name(case.classname, case.name) for case in ran if not case.is_passed]
        return Report(
            "junit",
            passed=len(ran) - len(failed),
            failed=len(failed),
            skipped=len(cases) - len(ran),
            failing=frozenset(failed),
        )
    return None


def _junit_name(class_name: str | None, name: str | None) -> str:
    if class_name:
        return f"{class_name}.{name}"
    return str(name)
