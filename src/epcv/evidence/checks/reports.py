"""Reading a test runner's summary."""

import contextlib
import glob
import operator
import re
from collections import Counter
from collections.abc import Iterator
from functools import reduce
from pathlib import Path

from epcv.config.evidence import Check
from epcv.evidence.checks.outcome import Report
from epcv.text import plain

_JUNIT_OPTION = re.compile(r"--junit-?xml[= ]['\"]?([^\s'\";&|]+)|--junitfile[= ]['\"]?([^\s'\";&|]+)")
_SCRIPT = r"(?:/.*|\S+)\.[cm]?[jt]s"


def read_report(check: Check, output: str, folder: Path, started: float) -> Report | None:
    """From the JUnit XML that the check names or, failing that, from what it printed."""
    if check.junit:
        return _junit(folder, check.junit, started)
    option = _JUNIT_OPTION.search(check.run)
    return summarise(output) or (_junit(folder, option[1] or option[2], started) if option else None)


def summarise(output: str) -> Report | None:
    """The sum of every summary in `output`, since one command may start several runners."""
    text = plain(output)
    reports = [report for reader in _READERS for report in reader(text)]
    return reduce(operator.add, reports) if reports else None


def _all(pattern: str, text: str) -> list[str]:
    return re.findall(pattern, text, re.MULTILINE)


def _counts(text: str) -> Counter[str]:
    """From "2 passed, 1 failed"."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) ([a-z]+)", text):
        counts[word] += int(number)
    return counts


def _pytest(text: str) -> Iterator[Report]:
    lines = _all(r"^=* ?((?:\d+ [a-z]+(?: [a-z]+)?(?:, )?)+|no tests ran) in \d[\d.]*s(?: \([\d:]+\))? ?=*$", text)
    if not lines:
        return
    counts = _counts(" ".join(lines))
    names = set(_all(r"^(?:FAILED|ERROR) ([^\s:(]+\.\w+(?:::[^\s\[]+(?:\[.*?\])?)?)(?: - .*)?$", text))
    unloadable = frozenset(name for name in names if "::" not in name)
    yield Report(
        "pytest",
        counts["passed"] + counts["xpassed"],
        counts["failed"] + counts["error"] + counts["errors"],
        counts["skipped"] + counts["xfailed"],
        frozenset(names - unloadable),
        unloadable,
        partial=bool(_all(r"^!+ .*(?:Interrupt|stopping after|Exit).* !+$", text)),
    )


def _unittest(text: str) -> Iterator[Report]:
    runs = re.findall(r"^Ran (\d+) tests? in [\d.]+s\n+(?:OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$", text, re.MULTILINE)
    if not runs:
        return
    counts: Counter[str] = Counter()
    for word, number in re.findall(r"([a-z][a-z ]*)=(\d+)", ",".join(details for _, details in runs)):
        counts[word] += int(number)
    failing, unloadable = set(), set()
    for name, place in re.findall(r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\S+) \(([\w.]+)\)", text, re.MULTILINE):
        if place.startswith("unittest.loader."):
            unloadable.add(name)
        elif name in ("setUpClass", "setUpModule"):
            unloadable.add(place)
        else:
            failing.add(place if place.endswith(f".{name}") else f"{place}.{name}")
    # Each failed subtest is counted as a failure, but not as a test.
    failed = len(failing | unloadable) or counts["failures"] + counts["errors"] + counts["unexpected successes"]
    skipped = counts["skipped"] + counts["expected failures"]
    passed = max(0, sum(int(ran) for ran, _ in runs) - failed - skipped)
    yield Report("unittest", passed, failed, skipped, frozenset(failing), frozenset(unloadable))


def _jest(text: str) -> Iterator[Report]:
    if not (lines := _all(r"^Tests: +(.*\d+ total)$", text)):
        return
    counts, file = _counts(" ".join(lines)), ""
    failing, unloadable = set(), set()
    for suite, title in re.findall(r"^ ?(?:FAIL|PASS) +(.+?)(?: \([\d.]+ m?s.*\))?$|^  ● (.+)$", text, re.MULTILINE):
        file = suite or file
        if title == "Test suite failed to run":
            unloadable.add(file)
        elif title and title != "Console":
            failing.add(f"{file} > {title.replace(' › ', ' > ')}")
    skipped, partial = counts["skipped"] + counts["todo"], bool(_all(r"^Test Suites: (?!.*skipped).*\d+ of \d+", text))
    yield Report(
        "jest", counts["passed"], counts["failed"], skipped, frozenset(failing), frozenset(unloadable), partial
    )


def _vitest(text: str) -> Iterator[Report]:
    if not (lines := _all(r"^ +Tests  (no tests|\d+ [a-z].*\(\d+\))$", text)):
        return
    counts = _counts(" ".join(lines))
    failing = frozenset(_all(r"^ FAIL  (?:\|.*?\| +)?(\S+ > .+)$", text))
    unloadable = frozenset(_all(r"^ FAIL  (?:\|.*?\| +)?(\S+) \[ .* \]$", text))
    yield Report("vitest", counts["passed"], counts["failed"], counts["skipped"] + counts["todo"], failing, unloadable)


def _node(text: str) -> Iterator[Report]:
    counts: Counter[str] = Counter()
    for word, number in re.findall(r"^[#ℹ] (tests|pass|fail|cancelled|skipped|todo) (\d+)$", text, re.MULTILINE):
        counts[word] += int(number)
    if "cancelled" not in counts:
        return
    tap = [name for name in _all(r"^ *not ok \d+ - (.+)$", text) if not re.search(r" # (TODO|SKIP)", name)]
    names = {*tap, *_all(r"^ *✖ (.+) \([\d.]+ms\)$", text)}
    # A file that does not load is reported as one test, named by its path. Folders differ between jobs.
    files = {name for name in names if re.fullmatch(_SCRIPT, name)}
    # So is one that exits 0 before any of its tests has run.
    silent = len(_all(rf"^(?:ok \d+ - {_SCRIPT}|✔ {_SCRIPT} \([\d.]+ms\))$", text))
    unloadable = frozenset(name.rpartition("/")[2] for name in files)
    failed, skipped = counts["fail"] + counts["cancelled"], counts["skipped"] + counts["todo"]
    yield Report("node", max(0, counts["pass"] - silent), failed, skipped, frozenset(names - files), unloadable)


def _go(text: str) -> Iterator[Report]:
    packages = re.findall(r"^(ok  |FAIL)\t(\S+)[\t ](.*)$", text, re.MULTILINE)
    if not packages:
        return
    failing = frozenset(_all(r"^ *--- FAIL: (\S+)", text))
    unloadable = frozenset(name for _, name, rest in packages if "failed]" in rest)
    partial = bool(_all(r"^panic: ", text))
    if "=== RUN" in text:
        passed, failed, skipped = (len(_all(rf"^ *--- {word}: ", text)) for word in ("PASS", "FAIL", "SKIP"))
        yield Report("go", passed, failed, skipped, failing, unloadable, partial)
    else:
        # Without -v, go counts nothing but packages.
        passed = sum(word != "FAIL" and "[no tests to run]" not in rest for word, _, rest in packages)
        yield Report("go", passed, sum(word == "FAIL" for word, _, _ in packages), 0, failing, unloadable, partial)


def _cargo(text: str) -> Iterator[Report]:
    if lines := _all(r"^test result: (?:ok|FAILED)\. (\d+ passed; .*)$", text):
        counts = _counts(" ".join(lines))
        names = _all(r"^---- (.+?)(?: \(line \d+\))? stdout ----$", text)
        # It stops at the first target that fails, unless told otherwise.
        partial = bool(counts["failed"]) and not _all(r"^error: \d+ targets? failed", text)
        yield Report("cargo", counts["passed"], counts["failed"], counts["ignored"], frozenset(names), partial=partial)


def _mocha(text: str) -> Iterator[Report]:
    for summary in _all(r"^  \d+ passing \(\d+\w+\)(?:\n  \d+ (?:pending|failing))*$", text):
        counts = _counts(summary)
        yield Report("mocha", counts["passing"], counts["failing"], counts["pending"])


def _junit(folder: Path, pattern: str, started: float) -> Report | None:
    from junitparser import JUnitXml, JUnitXmlError

    reports = []
    for name in glob.glob(pattern, root_dir=folder, recursive=True):
        # An earlier run's file says nothing about this one. File times lag the clock by a tick.
        with contextlib.suppress(OSError, SyntaxError, ValueError, JUnitXmlError):
            if (folder / name).stat().st_mtime < started - 0.02:
                continue
            cases = [case for suite in JUnitXml.fromfile(str(folder / name)) for case in suite]
            skipped = sum(case.is_skipped for case in cases)
            failed = [case for case in cases if not case.is_passed and not case.is_skipped]
            names = frozenset(f"{case.classname}.{case.name}" if case.classname else str(case.name) for case in failed)
            reports.append(Report("junit", len(cases) - skipped - len(failed), len(failed), skipped, names))
    return reduce(operator.add, reports) if reports else None


_READERS = (_pytest, _unittest, _jest, _vitest, _node, _go, _cargo, _mocha)
