"""The released functions, classes and attributes of `epcv.evidence` that have an adapter or a new name."""

import os

import pytest

from epcv.config.evidence import Check
from epcv.evidence.bench import Bench, CheckMemory
from epcv.evidence.disk import new_entry
from epcv.evidence.droppings import stamp_of, stamps
from epcv.evidence.flaky import second_chance
from epcv.evidence.kinds import kind_of
from epcv.evidence.phase_counts import phase_counts
from epcv.evidence.yardsticks import changed_yardsticks
from tests.evidence.lab import TEST_ADD, Lab


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Lab(tmp_path, {"tests/test_a.py": TEST_ADD})


def test_kinds_are_the_released_words():
    paths = ["test_a.py", "conftest.py", "tests/a.json", "a.snap", "app.py", "a.pyc"]
    assert [kind_of(path) for path in paths] == ["case", "setup", "support", "snapshot", None, None]


def test_an_attempt_has_its_released_attributes(project):
    attempt = project.attempt({"tests/test_a.py": None, "out.csv": "1\n"}, declared=["tests/test_a.py"])
    added, deleted = attempt.changes
    assert attempt.bench is project.check_runner
    assert (attempt.kind("tests/test_a.py"), attempt.kind("out.csv")) == ("case", None)
    assert attempt.is_case("tests/test_a.py")
    assert attempt.excused == {"tests/test_a.py"}
    assert "changed_tests" in attempt.how_to_excuse([])
    assert [one.kind for one in changed_yardsticks(attempt)] == ["case"]
    assert (new_entry(added), new_entry(deleted)) == (("100644", added.new_blob), None)
    with attempt.bench.disk.holding(attempt.after):
        assert stamps(attempt) == {"out.csv": stamp_of(attempt, "out.csv")}


def test_a_bench_takes_its_released_arguments(project):
    memory = CheckMemory()
    settings = project.check_runner.settings
    bench = Bench(project.workspace, project.runner, settings, memory=memory, hooks=project.check_runner.hooks)
    assert bench.memory is memory
    assert memory.litter == frozenset()
    assert phase_counts(bench, None, [], []) == []

    with bench.disk.holding(project.before):
        first = bench.run_afresh(Check(run="test -e ../warm || ! touch ../warm"), project.before)
        assert not first.ok
        assert second_chance(bench=bench, first=first, tree=project.before, suspects=()).flaky
