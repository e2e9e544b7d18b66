"""What a gate's form, a gate's page and a task's page hold, with no server."""

from dataclasses import replace

import pytest

from epcv.change.decisions import apply_answer, decisions_made
from epcv.change.spend import Spend
from epcv.change.state import Gate, State, TaskRecord, now
from epcv.errors import Refused
from epcv.flows.forms import VERSION_FIELD, answer_from, form_for
from epcv.flows.parameters import Parameters
from epcv.run.display import GateView
from epcv.run.gates.work import work_at
from epcv.run.job import failure
from epcv.run.options import Options
from epcv.run.review.task_page import TaskPage
from tests.run import bare
from tests.run.conftest import shop as shop

VIEW = GateView("plan", "Accept?", "# Plan", "0123456789ab")


def version_in(view, key):
    field = form_for(view, "http://server/", key).model_json_schema()["properties"][VERSION_FIELD]
    assert field["enum"] == [field["default"]]
    return field["default"]


def test_a_form_answers_only_its_own_gate_and_content():
    values = {"decision": "approve", VERSION_FIELD: version_in(VIEW, "plan-2")}
    assert answer_from(values, VIEW.digest, "plan-2").digest == VIEW.digest
    assert answer_from(values, VIEW.digest, "plan-3").digest != VIEW.digest
    assert answer_from(values, "edited", "plan-2").digest != "edited"
    assert version_in(replace(VIEW, digest="edited"), "plan-2") != values[VERSION_FIELD]


def test_an_answer_is_logged_with_the_time_at_which_it_was_given():
    state = State(change="rates", folder="f", plan="f")
    given_at = now().replace(year=2020, day=1)
    answer = answer_from({"decision": "reject", "name": "Reviewer"}, "", "direction-1", given_at)
    apply_answer(state, Gate(key="direction-1", kind="direction"), answer)
    assert [(entry.actor, entry.time) for entry in decisions_made(state)] == [("Reviewer", given_at)]


def test_a_gates_diff_is_its_phases_commits_or_its_tasks_stash(shop):
    shop.write_plan(3, phases={1: 1, 2: 1, 3: 1})
    shop.work(steps=2)
    shop.configure(top="fix_rounds = 0", checks=["true"])
    shop.work(ending="fail")
    with bare.opened(shop.root) as run:
        with run.store.update() as state:
            state.tasks["01"].phase = 0
        gates = [Gate(key="", kind="phase", subject="1"), Gate(key="", kind="escalation", subject="03")]
        phase, escalation = ({file.path for file in work_at(run, gate).files} for gate in gates)
    assert phase == {"epcv.toml", "shop/rate02.py", "tests/test_rate02.py"}
    assert escalation == {"shop/rate03.py", "tests/test_rate03.py"}


def test_a_tasks_page_is_bounded_and_keeps_text_as_text():
    failures = [failure("checks", "<b>red</b>", "```\n" + "x" * 1_000_000)] * 4
    page = TaskPage("01", TaskRecord(title="[a](b)"), failures, "Blocked.", Spend.of([]), "", "")
    patch = "+line\n" * 1_000_000
    markdown = page.markdown(patch)
    assert len(markdown) < 100_000 and sum(map(len, page.log_messages(patch))) < 10_000
    assert "\\[a\\](b)" in markdown and "\\<b>red" in markdown and markdown.count("\n````\n") == 8


@pytest.mark.parametrize("base", ["epcv/rates", "main~3", "--all", "a b", "HEAD"])
def test_a_base_that_is_no_branch_is_refused(base):
    with pytest.raises(Refused, match="base: "):
        _ = Parameters("shop", "Rates", Options("run"), base=base).base_branch
