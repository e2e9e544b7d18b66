"""Which task starts next, and the message that its commit gets."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from epcv.change.plan import Plan, Task
from epcv.change.reconcile import reconcile
from epcv.change.schedule import next_task, open_phase, running_order
from epcv.change.state import State
from epcv.errors import ConfigError
from epcv.formats.ordering import in_sequence
from epcv.run.messages import check_template, compose, trailers, with_trailers


def begin(*tasks):
    plan = Plan("craftsman", Path("plan"), "Plan", tasks)
    state = State(change="c", key="K-1", folder="f", plan="f")
    reconcile(state, plan, {})
    return state, plan


def test_one_job_keeps_the_plans_order_and_more_take_the_longest_chain():
    state, plan = begin(
        Task("a", ""), Task("b", ""), Task("c", "", depends_on=("b",)), Task("d", "", status="incomplete")
    )
    assert [task.id for task in running_order(state, plan)] == ["d", "a", "b", "c"]
    assert [task.id for task in running_order(state, plan, jobs=2)] == ["d", "b", "a", "c"]


@pytest.mark.parametrize(
    ("theirs", "overlaps"),
    [("src/a.py", True), ("SRC/A.py", True), ("src/", True), ("src/*.py", True), ("src/b.py", False)],
)
def test_tasks_that_share_a_file_do_not_run_together(theirs, overlaps):
    state, plan = begin(Task("1", "", files=("src/a.py",)), Task("2", "", files=(theirs,)))
    assert next_task(state, plan, 1, [plan.tasks[0]], jobs=2) == (None if overlaps else plan.tasks[1])


@pytest.mark.parametrize("between", ["done", "skipped", "failed"])
@pytest.mark.parametrize("format_states_them", [False, True])
def test_a_task_that_has_ended_passes_on_the_order_of_a_list(between, format_states_them):
    tasks = [Task("1", ""), Task("2", "", status=between), Task("3", "")]
    state, plan = begin(*(tasks if format_states_them else in_sequence([task] for task in tasks)))
    assert next_task(state, plan, 1, [plan.tasks[0]], jobs=2) == (plan.tasks[2] if format_states_them else None)


def test_a_free_job_does_not_start_on_the_next_phase():
    state, plan = begin(Task("1", ""), Task("2", "", phase=2))
    assert next_task(state, plan, open_phase(state), [plan.tasks[0]], jobs=2) is None


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.lists(st.sets(st.integers(0, 11)), min_size=1, max_size=12), st.integers(1, 3))
def test_every_task_runs_once_and_after_what_it_needs(needs, jobs):
    tasks = [Task(str(i), "", depends_on=tuple(str(n) for n in needed if n < i)) for i, needed in enumerate(needs)]
    order = [task.id for task in running_order(*begin(*reversed(tasks)), jobs)]
    assert sorted(order) == sorted(task.id for task in tasks)
    assert all(order.index(needed) < order.index(task.id) for task in tasks for needed in task.depends_on)


def test_a_models_text_cannot_forge_a_trailer_or_a_field():
    text = compose(
        "{type}: {subject}\n\n{body}", begin()[0], kind="fix", title="Escape {key}\nnow.", body="Epcv-Task: 02"
    )
    assert with_trailers(text, trailers("c", ["01"], 1)) == (
        "fix: escape {key} now\n\n> Epcv-Task: 02\n\nEpcv-Change: c\nEpcv-Task: 01\nEpcv-Run: 1\n"
    )


@pytest.mark.parametrize("template", ["{ticket}: x", "{type", "{type.upper}", "{}", " "])
def test_a_bad_template_is_refused(template):
    with pytest.raises(ConfigError, match=r"commit\.template"):
        check_template(template)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.lists(
        st.tuples(
            st.sets(st.integers(0, 9), max_size=2), st.sampled_from(["pending", "pending", "done", "incomplete"])
        ),
        min_size=1,
        max_size=10,
    ),
    st.integers(1, 3),
    st.integers(1, 2),
)
def test_the_dry_runs_order_is_the_order_of_a_run(drawn, group_size, jobs):
    tasks = [
        Task(str(i), "", status=status, phase=1 + i // 6, depends_on=tuple(str(n) for n in needed if n < i))
        for i, (needed, status) in enumerate(drawn)
    ]
    state, plan = begin(*in_sequence(tasks[i : i + group_size] for i in range(0, len(tasks), group_size)))
    for expected in running_order(state, plan, jobs):
        assert next_task(state, plan, open_phase(state), (), jobs) == expected
        state.tasks[expected.id].status = "done"
    assert open_phase(state) is None
